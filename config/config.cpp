#include "config/config.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "config/values.h"

namespace tailrace::config {
namespace {

bool pattern_names(std::string_view pattern, const TableName& table, bool in_default_space) {
  // Each table is tried on each entry, so most calls end here.
  if (!pattern.ends_with(table.table) && !is_wildcard(pattern)) return false;
  if (in_default_space && matches(pattern, table.table)) return true;
  // So "*.*" also takes a table of an engine without schemas.
  return pattern.find('.') != std::string_view::npos && matches(pattern, table.space + "." + table.table);
}

// Entries of a higher rank override those of a lower one.
int rank(const TableEntry* entry) {
  if (is_wildcard(entry->name)) return 0;
  return is_wildcard(entry->source) ? 1 : 2;
}

// Sets the list `name` to those of `earlier` that are not `lifted`, followed by `more`.
void extend(Options& options, std::string_view name, std::vector<std::string> earlier,
            const std::vector<std::string>& lifted, const std::vector<std::string>& more) {
  if (earlier.empty() && more.empty()) return;
  std::erase_if(earlier, [&](const std::string& each) {
    return std::ranges::count(more, each) > 0 || std::ranges::count(lifted, lower_case(each), lower_case) > 0;
  });
  earlier.insert(earlier.end(), more.begin(), more.end());
  options.set(name, {.place = options.place(name),
                     .names = std::move(earlier),
                     .origin = options.has(name) ? options.find(name)->origin : Origin()});
}

void apply_entry(Options& options, const TableEntry& entry) {
  const Options& own = entry.options;
  const std::vector<std::string> lifted = own.names("include");
  const std::vector<std::string> excluded = options.names("exclude");
  const std::vector<std::string> included = options.names("include");
  // A table whose own entry chooses a strategy gets that one or none.
  if (own.has("capture")) options.erase("fallback");
  options.override_with(own);
  extend(options, "exclude", excluded, lifted, own.names("exclude"));
  extend(options, "include", included, {}, lifted);
  if (!own.has("derive")) extend(options, "derive", options.names("derive"), lifted, {});
  const Options inherited = entry.is_wildcard() ? own : Options();
  extend(options, kWildcardExclude, options.names(kWildcardExclude), lifted, inherited.names("exclude"));
  extend(options, kWildcardDerive, options.names(kWildcardDerive), lifted, inherited.names("derive"));
  for (const std::string& name : inherited.names("derive")) {
    if (const Setting* const expression = own.find("derive." + name))
      options.set(fmt::format("{}.{}", kWildcardDerive, name), *expression);
  }
}

}  // namespace

bool TableEntry::is_wildcard() const { return config::is_wildcard(name) || config::is_wildcard(source); }

bool TableEntry::names(const TableName& table, bool in_default_space) const {
  const auto skips = [&](const std::string& pattern) {
    return matches(pattern, table.table) || pattern_names(pattern, table, false);
  };
  return pattern_names(name, table, in_default_space) && std::ranges::none_of(options.names("skip"), skips);
}

std::vector<const TableEntry*> Config::entries(std::string_view source) const {
  std::vector<const TableEntry*> found;
  for (const TableEntry& entry : tables) {
    if (matches(entry.source, source)) found.push_back(&entry);
  }
  return found;
}

std::optional<Options> Config::table_options(std::string_view source, const TableName& table,
                                             bool in_default_space) const {
  std::vector<const TableEntry*> found;
  for (const TableEntry& entry : tables) {
    if (entry.names(table, in_default_space) && matches(entry.source, source)) found.push_back(&entry);
  }
  if (found.empty()) return std::nullopt;
  std::ranges::stable_sort(found, {}, rank);
  if (const auto rival = std::ranges::adjacent_find(found, {}, rank); rival != found.end()) {
    throw rival[1]->options.error(
        "name", fmt::format("table {} is also selected at {}", table.text(), rival[0]->options.place("name")),
        "remove one of the entries, or leave the table out of one wildcard with skip");
  }
  Options options = table_defaults;
  for (const TableEntry* entry : found) apply_entry(options, *entry);
  return options;
}

std::vector<std::string> names_of(const std::vector<Endpoint>& endpoints) {
  std::vector<std::string> names;
  names.reserve(endpoints.size());
  for (const Endpoint& endpoint : endpoints) names.push_back(endpoint.name);
  return names;
}

FileError missing_option(const Options& table, std::string_view strategy, std::string_view option) {
  return table.error("capture", fmt::format("capture = \"{}\" needs {}", strategy, option),
                     "add it to the table's entry; docs/strategies.md has examples");
}

bool goes_to(const Options& table, const Endpoint& sink) {
  return !table.has("sinks") || std::ranges::count(table.names("sinks"), sink.name) > 0;
}

}  // namespace tailrace::config
