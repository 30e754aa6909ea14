#include "db/offset_table.h"

#include <fmt/core.h>

#include "base/text.h"

namespace tailrace::db {

OffsetRow::OffsetRow(Database& database, const std::string& owner)
    : database_(database), table_(table().table), owner_(database.literal(owner)) {}

TableName OffsetRow::table(const std::string& space) { return {space, std::string(kOwnPrefix) + "marks"}; }

std::optional<StreamOffset> OffsetRow::read() {
  if (!database_.cache().find(table())) return std::nullopt;
  const TextRows rows =
      database_.query(fmt::format("SELECT stream, epoch, seq FROM {} WHERE owner = {}", table_, owner_));
  if (rows.empty()) return std::nullopt;
  return StreamOffset{
      .stream = rows[0][0], .epoch = rows[0][1], .seq = parse_number<Seq>(rows[0][2]).value_or(UINT64_MAX)};
}

StreamOffset OffsetRow::read_or_create(const StreamOffset& initial) {
  if (std::optional<StreamOffset> stored = read()) return std::move(*stored);
  if (!database_.cache().find(table())) {
    database_.cache().forget(table());
    database_.ddl().define(definition());
  }
  database_.execute(fmt::format("INSERT INTO {} VALUES ({}, {}, {}, {})", table_, owner_,
                                database_.literal(initial.stream), database_.literal(initial.epoch),
                                initial.seq));
  return initial;
}

void OffsetRow::move(const StreamOffset& from, const StreamOffset& to) {
  if (database_.execute(moving(from, to)) != 1) throw moved_by_another();
}

std::string OffsetRow::moving(const StreamOffset& from, const StreamOffset& to) const {
  return fmt::format(
      "UPDATE {} SET stream = {}, epoch = {}, seq = {} WHERE owner = {} AND stream = {} AND "
      "epoch = {} AND seq = {}",
      table_, database_.literal(to.stream), database_.literal(to.epoch), to.seq, owner_,
      database_.literal(from.stream), database_.literal(from.epoch), from.seq);
}

Error OffsetRow::moved_by_another() const {
  return {Fault::kTransient, fmt::format("another process changed the row {} in {}", owner_, table_),
          "if this repeats, stop the other Tailrace that uses the same names"};
}

void OffsetRow::remove() {
  if (read()) database_.execute(removal());
}

std::string OffsetRow::definition(const std::string& space) const {
  return fmt::format(
      "CREATE TABLE IF NOT EXISTS {} (owner varchar(200) NOT NULL PRIMARY KEY, stream varchar(32) NOT NULL, "
      "epoch varchar(32) NOT NULL, seq bigint NOT NULL){}",
      database_.quote_table(table(space)), database_.dialect().traits().table_options);
}

std::string OffsetRow::removal(const std::string& space) const {
  return fmt::format("DELETE FROM {} WHERE owner = {}", database_.quote_table(table(space)), owner_);
}

bool OffsetRow::is_readable() {
  const std::optional<TableInfo> found = database_.find_table(table());
  return found && database_.activity()->grant_to_read(found->name, found->column_names()).empty();
}

bool OffsetRow::is_alone() {
  return database_.query(fmt::format("SELECT 1 FROM {} WHERE owner <> {}", table_, owner_)).empty();
}

}  // namespace tailrace::db
