#include "db/roles/ddl.h"

#include <fmt/core.h>

#include "base/text.h"
#include "model/widening.h"

namespace tailrace::db {

void Ddl::create_tables(std::span<const NewTable> tables) {
  for (const NewTable& table : tables) {
    try {
      create_table(table.name, table.schema);
    } catch (const Error& error) {
      if (error.fault() == Fault::kTransient) throw;
    }
  }
}

bool should_widen(const Type& present, const Type& wanted) {
  const bool collates_alike = present.collation.empty() || wanted.collation == present.collation;
  return holds_all_of(wanted, present) && (!holds_all_of(present, wanted) || !collates_alike);
}

Error cannot_follow(std::string_view object, std::string_view reason, std::string_view drop_sql,
                    std::string_view create_sql) {
  // A message has one line, and servers indent definitions over several.
  std::vector<std::string> lines;
  for (const std::string_view line : split(create_sql, '\n')) lines.emplace_back(trimmed(line));
  return {Fault::kOperatorAction, fmt::format("{} cannot follow the change: {}", object, reason),
          fmt::format("run `{}`, and the table goes on. Then make it again to fit the new columns: {}",
                      drop_sql, join(lines, " "))};
}

Error inexact_conversion(const Replacement& replacement) {
  return {Fault::kRejected,
          fmt::format(R"(column "{}" has values that {} cannot hold)", replacement.name, replacement.type),
          "give the column a type that holds both the old values and the new ones"};
}

}  // namespace tailrace::db
