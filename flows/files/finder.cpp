#include "flows/files/finder.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/text.h"

namespace tailrace::flows {
namespace {

namespace fs = std::filesystem;

// Office programs leave their locks and drafts beside a file.
bool is_hidden(const fs::path& path) {
  return path.filename().string().starts_with('.') || path.filename().string().starts_with("~$");
}

void add_matches(const fs::path& folder, const std::string& pattern, std::vector<fs::path>& found) {
  const fs::path start = folder.empty() ? "." : folder;
  if (!fs::is_directory(start)) return;
  if (pattern == "**") found.push_back(folder);
  for (auto each = fs::recursive_directory_iterator(start); each != fs::recursive_directory_iterator();
       ++each) {
    const fs::path& path = each->path();
    if (pattern != "**" || is_hidden(path)) each.disable_recursion_pending();
    const bool fits = pattern == "**"
                          ? each->is_directory()
                          : config::matches(lower_case(pattern), lower_case(path.filename().string()));
    if (fits && !is_hidden(path)) found.push_back(folder / path.lexically_relative(start));
  }
}

}  // namespace

std::vector<fs::path> matching_files(const fs::path& pattern) {
  std::vector<fs::path> found = {{}};
  for (const fs::path& part : pattern) {
    for (const fs::path& folder : std::exchange(found, {})) {
      if (config::is_wildcard(part.string())) {
        add_matches(folder, part, found);
      } else {
        found.push_back(folder / part);
      }
    }
  }
  std::erase_if(found, [](const fs::path& path) { return !fs::is_regular_file(path); });
  std::ranges::sort(found, [](const fs::path& one, const fs::path& other) {
    return strverscmp(one.c_str(), other.c_str()) < 0;
  });
  return found;
}

std::vector<fs::path> find_files(const Setup& setup) {
  std::vector<fs::path> all;
  std::set<fs::path> seen;
  for (const std::string& text : setup.options.names("path")) {
    const fs::path pattern = config::resolve_path(text, setup.definition.script->folder);
    const std::vector<fs::path> found = matching_files(pattern);
    if (found.empty())
      throw Error(Fault::kOperatorAction, fmt::format("there is no file {}", pattern.string()),
                  "a relative path starts at the flow's folder");
    std::ranges::copy_if(found, std::back_inserter(all),
                         [&](const fs::path& each) { return seen.insert(each).second; });
  }
  if (all.empty()) throw setup.options.error("path", "path is empty", "name a file");
  return all;
}

}  // namespace tailrace::flows
