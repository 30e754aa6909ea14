// Loads rows by statements of many rows each.

#include <fmt/core.h>

#include <algorithm>

#include "db/mysql/database.h"
#include "db/mysql/errors.h"
#include "db/mysql/literals.h"
#include "model/row.h"
#include "model/text.h"

namespace tailrace::db::mysql {
namespace {

constexpr std::size_t kStatementBytes = std::size_t{1} << 20U;
constexpr unsigned kOutOfRange = 1690;

// ON DUPLICATE KEY acts on any row that any unique index finds equal: also on one under another key, or
// under a key that only the target's collation equates. Overwriting that row would lose it, so the first
// assignment then overflows on purpose.
std::string on_duplicate(const Mysql& database, const TableInfo& table, const Schema& schema) {
  if (schema.key.empty()) return {};
  std::vector<std::string> same;
  for (const std::size_t position : schema.key) {
    const Column& column = schema.columns[position];
    const std::string name = database.quote(column.name);
    const ColumnInfo& target = *table.column(column.name);
    const bool collates_alike =
        target.collation.empty() || column.type.declared.ends_with(" COLLATE " + target.collation);
    same.push_back(collates_alike
                       ? fmt::format("{0} = VALUES({0})", name)
                       : fmt::format("{} = {}", spelling(name), spelling(fmt::format("VALUES({})", name))));
  }
  const std::string& first = schema.columns[schema.key[0]].name;
  std::vector<std::string> assignments = {
      fmt::format("{0} = IF(~0 + (({1}) IS NOT TRUE) > 0, VALUES({0}), {0})", database.quote(first),
                  join(same, " AND "))};
  for (const Column& column : schema.columns) {
    if (column.name != first)
      assignments.push_back(fmt::format("{0} = VALUES({0})", database.quote(column.name)));
  }
  return " ON DUPLICATE KEY UPDATE " + join(assignments);
}

class Writer final : public TableWriter {
 public:
  Writer(Mysql& database, const TableInfo& table, const Schema& schema)
      : database_(database),
        target_(database.quote_table(table.name)),
        insert_(
            fmt::format("INSERT INTO {} ({}) VALUES ", target_, database.quote_all(schema.column_names()))),
        on_duplicate_(on_duplicate(database, table, schema)) {
    for (const Column& column : schema.columns) row_.emplace_back(*table.column(column.name), column.type);
    for (const std::size_t position : schema.key) key_.push_back(row_[position]);
  }

  // TRUNCATE would commit.
  void clear() override { database_.execute("DELETE FROM " + target_); }

  // A scan reports the new spelling of a key before it deletes the old one, which must not hit the new.
  void remove(std::span<const Change> changes) override {
    std::vector<std::string_view> keys;
    std::size_t bytes = 0;
    for (const Change& change : changes) {
      keys.push_back(change.key);
      bytes += change.key.size();
      if (keys.size() < keys_per_match(key_) && bytes < kStatementBytes / 8 && &change != &changes.back())
        continue;
      database_.execute(
          fmt::format("DELETE t FROM {} t WHERE {}", target_, match_keys(key_, keys, Match::kExact)));
      keys.clear();
      bytes = 0;
    }
  }

  void upsert(std::span<const Change> changes, bool /*probably_new*/) override {
    const std::size_t room = database_.longest_statement() - insert_.size() - on_duplicate_.size();
    std::string rows;
    std::string row;
    for (const Change& change : changes) {
      row.clear();
      RowReader values(change.row);
      for (const Literals& column : row_) {
        row += row.empty() ? '(' : ',';
        column.put(row, values.next());
      }
      row += "),";
      if (row.size() > room) {
        throw Error(Fault::kRejected,
                    fmt::format("the row takes {} bytes, which is more than max_allowed_packet", row.size()),
                    "SET GLOBAL max_allowed_packet = 1073741824 in the target; nothing was skipped");
      }
      if (rows.size() + row.size() > std::min(room, kStatementBytes)) send(rows);
      rows += row;
    }
    send(rows);
  }

 private:
  void send(std::string& rows) {
    if (rows.empty()) return;
    rows.pop_back();
    try {
      database_.connection().execute(insert_ + rows + on_duplicate_);
    } catch (const Error& error) {
      if (!has_code(error, kOutOfRange)) throw;
      throw Error(Fault::kRejected, "a unique index of the target takes this row for one under another key",
                  "drop that index, or give the key a collation that tells them apart; nothing was skipped");
    }
    rows.clear();
  }

  Mysql& database_;
  std::string target_;
  std::string insert_;
  std::string on_duplicate_;
  std::vector<Literals> row_;
  std::vector<Literals> key_;
};

}  // namespace

std::unique_ptr<TableWriter> Mysql::writer(const TableInfo& table, const Schema& schema) {
  return std::make_unique<Writer>(*this, table, schema);
}

}  // namespace tailrace::db::mysql
