#include "transform/row_scope.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace tailrace::transform {
namespace {

// Without quotes, a name may be in another case, as long as only one fits.
std::optional<std::size_t> find_name(const std::vector<std::string>& names, const std::string& wanted,
                                     bool is_quoted) {
  auto found = std::ranges::find(names, wanted);
  if (found == names.end() && !is_quoted && std::ranges::count(names, lower_case(wanted), lower_case) == 1)
    found = std::ranges::find(names, lower_case(wanted), lower_case);
  return found == names.end() ? std::nullopt : std::optional(static_cast<std::size_t>(found - names.begin()));
}

template <typename Map>
std::vector<std::string> keys_of(const Map& map) {
  std::vector<std::string> keys;
  keys.reserve(map.size());
  for (const auto& [key, value] : map) keys.push_back(key);
  return keys;
}

Mistake unknown_column(const Term& name, const std::vector<std::string>& known) {
  return {name.at, fmt::format(R"(there is no column "{}")", name.text),
          config::suggest(name.text, known) + (name.is_quoted ? "; text goes in single quotes" : "")};
}

}  // namespace

std::optional<std::size_t> RowScope::copied_by(const Term& term) const {
  const bool is_ours =
      term.qualifier.empty() ||
      (!lookups_.contains(term.qualifier) && lower_case(term.qualifier) == lower_case(table_.name.table));
  if (term.form != Term::Form::kName || !is_ours) return std::nullopt;
  return find_name(table_.column_names(), term.text, term.is_quoted);
}

Expression RowScope::source_column(std::size_t position) {
  used_.insert(position);
  dependencies_.slots.insert(position);
  return read_column(position, table_.columns[position].type, is_enforced_);
}

Expression RowScope::reference_column(Lookup& lookup, const db::ColumnInfo& column) {
  std::vector<Column>& read = lookup.read.columns;
  const auto at =
      static_cast<std::size_t>(std::ranges::find(read, column.name, &Column::name) - read.begin());
  if (at == read.size()) {
    read.push_back({.name = column.name, .type = column.type});
    lookup.slots.push_back(new_slot());
  }
  dependencies_.slots.insert(lookup.slots[at]);
  return read_column(lookup.slots[at], column.type, is_enforced_);
}

Expression RowScope::resolve(const Term& name) {
  if (const std::optional<std::size_t> position = copied_by(name)) return source_column(*position);
  if (name.qualifier.empty()) {
    std::vector<std::string> known = keys_of(derived_);
    if (const std::optional<std::size_t> found = find_name(known, name.text, name.is_quoted)) {
      const auto& [reader, dependencies] = derived_.at(known[*found]);
      dependencies_.slots.insert(dependencies.slots.begin(), dependencies.slots.end());
      dependencies_.formula += dependencies.formula;
      return reader;
    }
    std::ranges::copy(table_.column_names(), std::back_inserter(known));
    throw unknown_column(name, known);
  }
  const std::vector<std::string> names = keys_of(lookups_);
  const std::optional<std::size_t> found = find_name(names, name.qualifier, false);
  if (!found && lower_case(name.qualifier) == lower_case(table_.name.table))
    throw unknown_column(name, table_.column_names());
  if (!found)
    throw Mistake(name.at, fmt::format(R"(there is no lookup "{}")", name.qualifier),
                  config::suggest(name.qualifier, names));
  Lookup& lookup = *lookups_.at(names[*found]);
  const std::optional<std::size_t> position =
      find_name(lookup.table.column_names(), name.text, name.is_quoted);
  if (!position) throw unknown_column(name, lookup.table.column_names());
  return reference_column(lookup, lookup.table.columns[*position]);
}

}  // namespace tailrace::transform
