#include "db/inheritance.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "config/values.h"

namespace tailrace::db {
namespace {

using HeirsByParent = std::multimap<std::uint32_t, Heir>;

HeirsByParent read_heirs(Database& database) {
  HeirsByParent heirs;
  for (const Heir& heir : database.activity()->heirs()) heirs.emplace(heir.parent_id, heir);
  return heirs;
}

std::vector<std::uint32_t> descendants_of(std::uint32_t root, const HeirsByParent& heirs,
                                          const std::function<bool(const Heir&)>& is_left_out) {
  std::set<std::uint32_t> found;
  for (std::vector<std::uint32_t> parents = {root}; !parents.empty();) {
    const auto [first, last] = heirs.equal_range(parents.back());
    parents.pop_back();
    for (auto each = first; each != last; ++each) {
      const Heir& heir = each->second;
      if (!is_left_out(heir) && found.insert(heir.id).second) parents.push_back(heir.id);
    }
  }
  return {found.begin(), found.end()};
}

bool is_selected_heir(const config::Config& config, const config::Endpoint& source, Database& database,
                      const Heir& heir) {
  std::optional<config::Options> options;
  try {
    options = config.table_options(source.name, heir.name, heir.in_default_space);
  } catch (const Error&) {  // Its entries contradict each other, which is reported as its own problem.
    return heir.ordinary;
  }
  if (!options || !config::is_wildcard(options->text("name"))) return options.has_value();
  if (!heir.ordinary || options->text("without_key") != "skip") return heir.ordinary;
  const std::optional<TableInfo> table = database.find_table(heir.name);
  const auto is_usable = [&](const UniqueKey& key) {
    return key.primary || !table->any_nullable(key.columns);
  };
  return options->has("key") || (table && std::ranges::any_of(table->keys, is_usable));
}

}  // namespace

void adopt_heirs(const config::Config& config, const config::Endpoint& source, Database& database,
                 const std::vector<TableInfo*>& tables) {
  const HeirsByParent heirs = read_heirs(database);
  for (TableInfo* table : tables) {
    table->heir_ids = descendants_of(
        table->id, heirs, [&](const Heir& heir) { return is_selected_heir(config, source, database, heir); });
  }
}

void adopt_all_heirs(Database& database, TableInfo& table) {
  table.heir_ids = descendants_of(table.id, read_heirs(database), [](const Heir&) { return false; });
}

}  // namespace tailrace::db
