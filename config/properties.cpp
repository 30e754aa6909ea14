#include "config/properties.h"

#include <fmt/core.h>

#include <cstdlib>

#include "base/text.h"

namespace tailrace::config {
namespace {

std::string_view unquoted(std::string_view value) {
  const bool is_quoted =
      value.size() > 1 && (value[0] == '"' || value[0] == '\'') && value.back() == value[0];
  return is_quoted ? value.substr(1, value.size() - 2) : value;
}

}  // namespace

Variables read_properties(const std::filesystem::path& file) {
  constexpr std::size_t kMostBytes = std::size_t{256} << 10U;
  std::string text = read_file(file, kMostBytes);
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  Variables found;
  std::size_t number = 0;
  for (std::string_view line : split(text, text.find('\n') == std::string::npos ? '\r' : '\n')) {
    const auto refuse = [&, at = ++number](const std::string& problem, const char* hint) {
      return Error(Fault::kConfig, fmt::format("{}:{}: {}", file.string(), at, problem), hint);
    };
    if (!is_utf8(line) || line.find('\0') != std::string_view::npos)
      throw refuse("this is no UTF-8 text", "save the file as UTF-8");
    line = trimmed(line);
    if (line.empty() || line[0] == '#' || line[0] == '!') continue;
    if (line.starts_with("export ")) line.remove_prefix(line.find(' '));
    const std::size_t sign = line.find_first_of("=:");
    const std::string_view name = trimmed(line.substr(0, sign));
    if (sign == std::string_view::npos || !is_variable_name(name))
      throw refuse("this is no line NAME=VALUE",
                   "a name has letters, digits, _, - and dots; a comment starts with #");
    const std::string_view value = unquoted(trimmed(line.substr(sign + 1)));
    if (found.emplace(name, value).first->second != value)
      throw refuse(fmt::format("{} has another value further up", name), "keep one of them");
  }
  return found;
}

// NOLINTBEGIN(concurrency-mt-unsafe): there is no other thread.
AddedVariables::AddedVariables(const Variables& variables) {
  for (const auto& [name, value] : variables) {
    if (!has_variable(name)) setenv(names_.emplace_back(name).c_str(), value.c_str(), 0);
  }
}

AddedVariables::~AddedVariables() {
  for (const std::string& name : names_) unsetenv(name.c_str());
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace tailrace::config
