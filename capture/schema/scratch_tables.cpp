#include "capture/schema/scratch_tables.h"

#include <algorithm>
#include <set>
#include <string_view>

#include "base/text.h"

namespace tailrace::capture {
namespace {

bool is_number(std::string_view text) { return parse_number<std::uint64_t>(text).has_value(); }

// The names of the tables that this one could be a scratch table for.
std::vector<std::string_view> originals_of(std::string_view name) {
  std::vector<std::string_view> originals;
  for (const std::string_view prefix : {"_alembic_tmp_", "new__"}) {  // Alembic and Django.
    if (name.starts_with(prefix)) originals.push_back(name.substr(prefix.size()));
  }
  // pt-online-schema-change, which puts more underscores in front if a name is taken, and gh-ost.
  for (const std::string_view suffix : {"_new", "_old", "_gho", "_ghc", "_ghk", "_del"}) {
    if (!name.ends_with(suffix)) continue;
    for (std::string_view stem = name.substr(0, name.size() - suffix.size()); stem.starts_with('_');) {
      stem.remove_prefix(1);
      originals.push_back(stem);
      const std::size_t time = stem.rfind('_');
      if (suffix == "_del" && time != std::string_view::npos && is_number(stem.substr(time + 1)))
        originals.push_back(stem.substr(0, time));
    }
  }
  return originals;
}

bool is_of_pg_repack(const TableName& name) {
  return name.space == "repack" && (name.table.starts_with("log_") || name.table.starts_with("table_")) &&
         is_number(name.table.substr(name.table.find('_') + 1));
}

}  // namespace

void hide_scratch_tables(std::vector<db::ListedTable>& tables) {
  std::set<TableName> names;
  for (const db::ListedTable& table : tables) names.insert(table.name);
  for (db::ListedTable& table : tables) {
    const auto exists = [&](std::string_view name) {
      return names.contains({table.name.space, std::string(name)});
    };
    if (is_of_pg_repack(table.name) || std::ranges::any_of(originals_of(table.name.table), exists))
      table.ordinary = false;
  }
}

}  // namespace tailrace::capture
