#include "sinks/hiding/traced_column.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace tailrace::sinks {
namespace {

std::string shell_word(const std::string& text) {
  const auto is_plain = [](unsigned char each) {
    return std::isalnum(each) != 0 || each == '_' || each == '.';
  };
  if (std::ranges::all_of(text, is_plain)) return text;
  std::string word = "'";
  for (const char each : text) word += each == '\'' ? std::string(R"('\'')") : std::string(1, each);
  return word + "'";
}

void add_ids(TracedColumn& traced, const std::vector<SchemaPtr>& versions, const Schema& newest) {
  const auto each_column = [&](const std::function<void(const Column&)>& visit) {
    for (const SchemaPtr& version : versions) std::ranges::for_each(version->columns, visit);
    std::ranges::for_each(newest.columns, visit);
  };
  each_column([&](const Column& column) {
    const Column* const now = newest.column(column.id);
    if ((column.name == traced.name || source_name(column) == traced.name) &&
        (now == nullptr || is_mask(*now)))
      traced.ids.insert(column.id);
  });
  each_column([&](const Column& column) {
    if (traced.ids.contains(column.id)) traced.names.insert(column.name);
  });
}

std::vector<SchemaPtr> versions_in(const stream::Stream* stream, const Schema& newest) {
  return stream == nullptr ? std::vector<SchemaPtr>() : stream->hidden().versions(newest.table_id);
}

}  // namespace

// A long name is cut to make room for the suffix.
bool TracedColumn::has_copy(const std::string& target_column) const {
  constexpr std::size_t kShortestCut = 45;
  const std::string original = lower_case(original_of_copy(target_column));
  return !original.empty() && std::ranges::any_of(names, [&](const std::string& each) {
    return original.size() >= kShortestCut ? lower_case(each).starts_with(original)
                                           : lower_case(each) == original;
  });
}

bool TracedColumn::is_clear_in(const Schema& version) const {
  return std::ranges::any_of(
      version.columns, [&](const Column& column) { return ids.contains(column.id) && !is_mask(column); });
}

bool is_mask(const Column& column) { return !column.formula.empty() && !column.replaces.empty(); }

const std::string& source_name(const Column& column) {
  return column.replaces.empty() ? column.name : column.replaces;
}

std::string original_of_copy(const std::string& name) {
  constexpr std::string_view kInfix = "_dropped_";
  const std::size_t at = name.rfind(kInfix);
  const bool is_copy =
      at != std::string::npos && parse_number<unsigned>(std::string_view(name).substr(at + kInfix.size()));
  return is_copy ? name.substr(0, at) : "";
}

TracedColumn trace_column(const stream::Stream* stream, const Schema& newest, const std::string& name) {
  TracedColumn traced{.name = name, .names = {name}};
  // Its earlier values may have been stored under another name and id.
  for (const TracedColumn& hidden : trace_hidden_columns(stream, newest, {})) {
    if (hidden.name == name) traced.ids = hidden.ids;
  }
  add_ids(traced, versions_in(stream, newest), newest);
  return traced;
}

std::vector<TracedColumn> trace_hidden_columns(const stream::Stream* stream, const Schema& newest,
                                               const std::vector<std::string>& more) {
  std::map<std::string, std::set<std::uint32_t>> ids;
  for (const std::string& name : more) ids[name];
  for (const Column& column : newest.columns) {
    if (is_mask(column)) ids[column.replaces].insert(column.id);
  }
  if (stream != nullptr) {
    for (const stream::HiddenColumn& column : stream->hidden().of(newest.table_id)) {
      const Column* const now = newest.column(column.id);
      if (column.was_clear && column.is_confirmed && (now == nullptr || is_mask(*now)))
        ids[now == nullptr ? column.name : now->replaces].insert(column.id);
    }
  }
  std::vector<TracedColumn> traced;
  if (ids.empty()) return traced;
  const std::vector<SchemaPtr> versions = versions_in(stream, newest);
  for (const auto& [name, known] : ids)
    add_ids(traced.emplace_back(TracedColumn{name, known, {name}}), versions, newest);
  return traced;
}

std::string purge_command(const Route& route, const Schema& table, const std::string& column,
                          std::string_view flags) {
  return fmt::format(
      "tailrace purge {}--table {} --column {} {}",
      route.config.sources.size() == 1 ? "" : "--source " + shell_word(route.source.name) + " ",
      shell_word(table.in_default_space ? table.name.table : table.name.text()), shell_word(column), flags);
}

}  // namespace tailrace::sinks
