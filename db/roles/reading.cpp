#include "db/roles/reading.h"

#include <fmt/core.h>

#include "base/text.h"

namespace tailrace::db {

std::string TableReader::skip_clause(const Page& page) {
  return page.skip == 0 ? "" : fmt::format(" OFFSET {}", page.skip);
}

std::string TableReader::page_clauses(const Page& page, const std::string& past, std::string_view order) {
  std::vector<std::string> conditions;
  if (!page.after.empty()) conditions.push_back(fmt::format("({})", past));
  if (!page.filter.empty()) conditions.push_back(fmt::format("({})", page.filter));
  return fmt::format("{}{} ORDER BY {}", conditions.empty() ? "" : "WHERE ", join(conditions, " AND "),
                     order);
}

std::vector<bool> Reading::are_locked(TableSpan tables) {
  std::vector<bool> locked;
  locked.reserve(tables.size());
  for (const TableInfo* table : tables) locked.push_back(is_locked(*table));
  return locked;
}

Error changed_column(std::string_view name) {
  return {Fault::kOperatorAction, fmt::format("column \"{}\" was changed while it was being read", name),
          "run again: the table is then read in its new shape"};
}

}  // namespace tailrace::db
