#include "model/array_text.h"

#include <algorithm>

#include "base/text.h"

namespace tailrace {
namespace {

// `rest` starts with the opening quote.
std::string take_quoted_element(std::string_view& rest) {
  std::string element;
  std::size_t at = 1;
  for (; at < rest.size() && rest[at] != '"'; ++at) {
    if (rest[at] == '\\' && at + 1 < rest.size()) ++at;
    element += rest[at];
  }
  rest.remove_prefix(std::min(at + 1, rest.size()));
  return element;
}

void put_array_element(std::string& out, std::string_view element) {
  const bool needs_quotes = element.empty() || lower_case(element) == "null" ||
                            element.find_first_of("{},\"\\ \t\n\r\v\f") != std::string_view::npos;
  if (needs_quotes) out += '"';
  for (const char each : element) {
    if (each == '"' || each == '\\') out += '\\';
    out += each;
  }
  if (needs_quotes) out += '"';
}

}  // namespace

std::string map_elements(std::string_view array, const std::function<std::string(std::string_view)>& change) {
  std::string out(array.substr(0, array.find('{')));  // Its bounds, unless they start at 1.
  for (array.remove_prefix(out.size()); !array.empty();) {
    if (array.starts_with('"')) {
      put_array_element(out, change(take_quoted_element(array)));
      continue;
    }
    const std::size_t length = std::min(array.find_first_of("{},"), array.size());
    const std::string_view part = array.substr(0, std::max<std::size_t>(length, 1));
    if (length == 0 || part == "NULL") {
      out += part;
    } else {
      put_array_element(out, change(part));
    }
    array.remove_prefix(part.size());
  }
  return out;
}

}  // namespace tailrace
