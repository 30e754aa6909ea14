#include "config/target.h"

#include <fmt/core.h>

#include "config/options.h"

namespace tailrace::config {
namespace {

constexpr std::string_view kQualified = "{qualified}";

std::string fill(std::string_view pattern, std::string_view source, const TableName& table) {
  std::string filled;
  for (std::size_t start = pattern.find('{'); start != std::string_view::npos; start = pattern.find('{')) {
    filled += pattern.substr(0, start);
    pattern.remove_prefix(start);
    const std::size_t end = pattern.find('}');
    const std::string_view placeholder = end == std::string_view::npos ? pattern : pattern.substr(0, end + 1);
    if (placeholder == "{source}") {
      filled += source;
    } else if (placeholder == "{schema}") {
      filled += table.space.empty() ? "main" : table.space;
    } else if (placeholder == "{table}") {
      filled += table.table;
    } else if (placeholder == kQualified) {
      filled += table.space + "_" + table.table;
    } else {
      throw Error(Fault::kConfig, fmt::format("target has no placeholder {}", placeholder),
                  suggest(placeholder, {"{source}", "{schema}", "{table}", std::string(kQualified)}));
    }
    pattern.remove_prefix(placeholder.size());
  }
  return filled.append(pattern);
}

}  // namespace

std::string fit_to_space(std::string pattern, bool in_default_space) {
  if (!in_default_space) return pattern;
  for (std::size_t at = pattern.find(kQualified); at != std::string::npos; at = pattern.find(kQualified, at))
    pattern.replace(at, kQualified.size(), "{table}");
  return pattern;
}

TableName fill_target(std::string_view pattern, std::string_view source, const TableName& table,
                      bool has_spaces) {
  const std::size_t dot = has_spaces ? pattern.find('.') : std::string_view::npos;
  if (dot == std::string_view::npos) return {.table = fill(pattern, source, table)};
  return {.space = fill(pattern.substr(0, dot), source, table),
          .table = fill(pattern.substr(dot + 1), source, table)};
}

}  // namespace tailrace::config
