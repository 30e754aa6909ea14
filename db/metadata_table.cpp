#include "db/metadata_table.h"

#include <fmt/core.h>

#include "base/text.h"
#include "model/format.h"

namespace tailrace::db {

MetadataRows::MetadataRows(Database& database, const std::string& owner)
    : database_(database), owner_(database.literal(owner)) {}

TableName MetadataRows::table() { return {.table = std::string(kOwnPrefix) + "notes"}; }

std::map<std::string, std::string> MetadataRows::read() {
  std::map<std::string, std::string> entries;
  if (!database_.cache().find(table())) return entries;
  const std::string ours = fmt::format("{} WHERE owner = {}", table().table, owner_);
  for (const auto& row : database_.query("SELECT name, hex FROM " + ours)) {
    std::optional<std::string> value = from_hex(row[1]);
    if (!value) {
      throw Error(Fault::kOperatorAction, fmt::format("the note {} in {} is damaged", row[0], table().table),
                  "restore the database; or drop this sink's targets, and run: DELETE FROM " + ours);
    }
    entries[row[0]] = std::move(*value);
  }
  check_metadata_format(table().table, entries);
  return entries;
}

void MetadataRows::create() {
  if (database_.cache().find(table())) return;
  const auto text = [](const char* name, int length) {
    return Column{.name = name, .type = standard_type(Kind::kText, length)};
  };
  database_.cache().forget(table());
  database_.ddl().create_table(
      table(), {.columns = {text("owner", 200), text("name", 64), text("hex", 0)}, .key = {0, 1}});
}

std::vector<std::string> MetadataRows::writing(const std::map<std::string, std::string>& entries) const {
  constexpr std::size_t kMostRows = 400;
  constexpr std::size_t kMostBytes = std::size_t{32} * 1024;
  std::vector<std::string> statements;
  for (auto entry = entries.begin(); entry != entries.end();) {
    std::vector<std::string> names;
    std::vector<std::string> rows;
    for (std::size_t bytes = 0; entry != entries.end() && names.size() < kMostRows && bytes < kMostBytes;
         ++entry) {
      const std::string& name = names.emplace_back(database_.literal(entry->first));
      if (entry->second.empty()) continue;
      bytes += rows.emplace_back(fmt::format("({}, {}, '{}')", owner_, name, to_hex(entry->second))).size();
    }
    statements.push_back(
        fmt::format("DELETE FROM {} WHERE owner = {} AND name IN ({})", table().table, owner_, join(names)));
    if (!rows.empty())
      statements.push_back(fmt::format("INSERT INTO {} VALUES {}", table().table, join(rows)));
  }
  return statements;
}

void MetadataRows::clear() {
  read();  // Those of a later format must stay.
  database_.execute(fmt::format("DELETE FROM {} WHERE owner = {}", table().table, owner_));
}

}  // namespace tailrace::db
