#include "api/http/page.h"

#ifdef TAILRACE_PAGE

// Each file becomes a text that ends in a zero byte.
#define TAILRACE_EMBED(name, file)                                                                  \
  asm(".pushsection .rodata\n" #name ": .incbin \"" TAILRACE_PAGE file "\"\n.byte 0\n.popsection"); \
  extern "C" __attribute__((visibility("hidden"))) const char name[]  // NOLINT

// NOLINTBEGIN(modernize-avoid-c-arrays)
TAILRACE_EMBED(tailrace_page_html, "index.html");
TAILRACE_EMBED(tailrace_page_script, "app.js");
TAILRACE_EMBED(tailrace_page_style, "app.css");
// NOLINTEND(modernize-avoid-c-arrays)

#endif

namespace tailrace::api {

HttpResponse page_file(const std::string& path) {
#ifdef TAILRACE_PAGE
  if (path == "/") return {200, tailrace_page_html, "text/html; charset=utf-8"};
  if (path == "/app.js") return {200, tailrace_page_script, "text/javascript; charset=utf-8"};
  if (path == "/app.css") return {200, tailrace_page_style, "text/css; charset=utf-8"};
#else
  if (path == "/") return {404, "This build has the API, but no page. `./dev build` adds that.\n"};
#endif
  return {404, "There is no such page.\n"};
}

}  // namespace tailrace::api
