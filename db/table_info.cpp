#include "db/table_info.h"

#include <algorithm>

namespace tailrace::db {

const ColumnInfo* TableInfo::column(std::string_view wanted) const {
  const auto found = std::ranges::find(columns, wanted, &ColumnInfo::name);
  return found == columns.end() ? nullptr : &*found;
}

std::vector<std::string> TableInfo::column_names() const {
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const ColumnInfo& each : columns) names.push_back(each.name);
  return names;
}

Schema TableInfo::schema_of(const std::vector<std::string>& names) const {
  Schema schema{.name = name};
  for (const std::string& each : names) {
    schema.key.push_back(schema.columns.size());
    schema.columns.push_back({.name = each, .type = column(each)->type});
  }
  return schema;
}

bool TableInfo::any_nullable(const std::vector<std::string>& names) const {
  return std::ranges::any_of(columns, [&](const ColumnInfo& each) {
    return each.nullable && std::ranges::count(names, each.name) > 0;
  });
}

bool TableInfo::is_unique(const std::vector<std::string>& names, bool at_once) const {
  if (!heir_ids.empty()) return false;  // No index reaches across tables.
  const auto is_named = [&](const std::string& column_name) {
    return std::ranges::count(names, column_name) > 0;
  };
  return std::ranges::any_of(keys, [&](const UniqueKey& key) {
    return !(at_once && key.deferrable) && std::ranges::all_of(key.columns, is_named);
  });
}

}  // namespace tailrace::db
