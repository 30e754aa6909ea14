#include "capture/scan/verify_key.h"

#include <fmt/core.h>

#include <string>
#include <vector>

#include "base/text.h"

namespace tailrace::capture {

// Reading "past the last key" would skip a key's twin, and in some engines a NULL key, without a trace.
void verify_key(db::Database& database, const Table& table) {
  const std::vector<std::string> names = table.schema->key_names();
  if (names.empty()) return;
  const std::string from = database.from(table.plan.info) + " t";
  if (table.plan.info.any_nullable(names)) {
    std::vector<std::string> tests;
    tests.reserve(names.size());
    for (const std::string& name : names) tests.push_back(fmt::format("t.{} IS NULL", database.quote(name)));
    if (!database.query_first(1, fmt::format("SELECT 1 FROM {} WHERE {}", from, join(tests, " OR ")))
             .empty()) {
      throw table.null_key();
    }
  }
  if (table.plan.info.is_unique(names, false)) return;
  const db::TextRows twins =
      database.query_first(1, fmt::format("SELECT {0} FROM {1} GROUP BY {0} HAVING count(*) > 1",
                                          database.quote_all(names, "t."), from));
  if (!twins.empty()) throw table.repeated_key(fmt::format("({})", join(twins[0])));
}

}  // namespace tailrace::capture
