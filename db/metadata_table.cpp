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
  if (!database_.find_table(table())) return entries;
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
  if (database_.find_table(table())) return;
  const auto text = [](const char* name, int length) {
    return Column{.name = name, .type = standard_type(Kind::kText, length)};
  };
  database_.ddl().create_table(
      table(), {.columns = {text("owner", 200), text("name", 64), text("hex", 0)}, .key = {0, 1}});
}

void MetadataRows::write(const std::string& name, const std::string& value) {
  database_.execute(fmt::format("DELETE FROM {} WHERE owner = {} AND name = {}", table().table, owner_,
                                database_.literal(name)));
  if (value.empty()) return;
  database_.execute(fmt::format("INSERT INTO {} VALUES ({}, {}, '{}')", table().table, owner_,
                                database_.literal(name), to_hex(value)));
}

void MetadataRows::clear() {
  read();  // Those of a later format must stay.
  database_.execute(fmt::format("DELETE FROM {} WHERE owner = {}", table().table, owner_));
}

}  // namespace tailrace::db
