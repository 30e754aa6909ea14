#include "db/postgres/write/table_facts.h"

#include <fmt/core.h>

#include "db/postgres/write/foreign_keys.h"

namespace tailrace::db::postgres {
namespace {

std::string select_write_facts(TableSpan tables) {
  constexpr int kBeforeEachUpdate = 19;
  return fmt::format(R"(
      SELECT place, {0},
             EXISTS (SELECT FROM pg_index WHERE indrelid = ANY (parts) AND (indisunique OR indisexclusion)
                     GROUP BY indrelid HAVING count(*) > 1),
             EXISTS (SELECT FROM pg_index WHERE indrelid = id AND indisunique AND indisexclusion OFFSET 0),
             EXISTS (SELECT FROM pg_trigger WHERE tgrelid = ANY (parts) AND tgtype & {2} = {2}),
             attname
      FROM {1} LEFT JOIN pg_attribute ON attrelid = id AND attidentity = 'a')",
                     foreign_keys_would_act("parts"), wanted_tables(tables), kBeforeEachUpdate);
}

}  // namespace

WriteFacts write_facts(Postgres& database, const TableInfo& table) {
  const TextRows rows = database.cache().ask_all(table, "write facts", select_write_facts);
  const std::vector<std::string>& flags = rows.at(0);
  WriteFacts facts{.has_acting_foreign_keys = flags[0] == "t",
                   .has_further_index = flags[1] == "t",
                   .has_temporal_key = flags[2] == "t",
                   .has_update_trigger = flags[3] == "t"};
  for (const auto& row : rows) {
    if (!row.back().empty()) facts.identity_columns.push_back(row.back());
  }
  return facts;
}

}  // namespace tailrace::db::postgres
