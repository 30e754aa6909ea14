// Loads rows by statements of many rows each.

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "db/exact.h"
#include "db/mysql/database.h"
#include "db/mysql/keys.h"
#include "db/mysql/types.h"
#include "db/mysql/write/masked_updates.h"
#include "db/mysql/write/upserts.h"
#include "model/row.h"

namespace tailrace::db::mysql {
namespace {

constexpr std::size_t kKeysPerCase = 100;

std::string encoded(std::span<const ColumnInfo> columns, Connection::Cells cells) {
  std::string row;
  for (std::size_t at = 0; at < columns.size(); ++at) {
    if (!cells[at]) {
      put_value(row, {});
    } else if (!put_from_text(row, columns[at], cells[at].value_or(""))) {
      throw changed_column(columns[at].name);
    }
  }
  return row;
}

std::vector<Literals> literals_for(const TableInfo& table, const Schema& schema) {
  std::vector<Literals> row;
  row.reserve(schema.columns.size());
  for (const Column& column : schema.columns) row.emplace_back(*table.column(column.name), column.type);
  for (const std::size_t position : schema.key) {
    if (mixes_kinds(schema, position)) row[position].refuse_conversions();
  }
  return row;
}

std::vector<Literals> key_among(const std::vector<Literals>& row, const Schema& schema) {
  std::vector<Literals> key;
  key.reserve(schema.key.size());
  for (const std::size_t position : schema.key) key.push_back(row[position]);
  return key;
}

class Writer final : public TableWriter {
 public:
  Writer(Mysql& database, const TableInfo& table, const Schema& schema)
      : database_(database),
        table_(table),
        target_(database.quote_table(table.name)),
        row_(literals_for(table, schema)),
        key_size_(schema.key.size()),
        key_(database.connection(), key_among(row_, schema)),
        upserts_(database, table, schema, row_),
        masked_(database, table_, row_, key_) {}

  // TRUNCATE would commit.
  void clear() override { database_.write("DELETE FROM " + target_); }

  // A scan reports the new spelling of a key before it deletes the old one, which must not hit the new.
  void remove(std::span<const Change> changes) override {
    std::vector<std::string_view> keys;
    keys.reserve(changes.size());
    for (const Change& change : changes) keys.push_back(change.key);
    key_.match(keys, Match::kExact, database_.room_beside(target_.size()), [&](const std::string& condition) {
      database_.write(fmt::format("DELETE t FROM {} t WHERE {}", target_, condition));
      return true;
    });
  }

  void upsert(std::span<const Change> changes, bool probably_new) override {
    if (!database_.queues_writes()) {
      upserts_.write(changes);
      return;
    }
    std::vector<Change> rest;
    if (masked_.queue(changes, rest)) changes = rest;
    upserts_.queue(changes, probably_new);
  }

  void stamp(std::span<const Change> changes, std::string_view condition) override {
    std::string kept;
    for (const ColumnInfo& column : table_.columns) {
      const auto is_it = [&](const Literals& each) { return each.column().name == column.name; };
      const bool is_set = std::ranges::any_of(std::span(row_).subspan(key_size_), is_it);
      if (may_record_updates(column) && !is_set)
        kept += fmt::format(", t.{0} = t.{0}", database_.quote(column.name));
    }
    set_columns(changes, kept, condition);
  }

  void update(std::span<const Change> changes) override { set_columns(changes, {}, "true"); }

  void take(std::span<const Change> changes, std::span<const ColumnInfo> columns, std::string_view or_alike,
            const VisitTaken& visit) override {
    std::string selection;
    for (const ColumnInfo& column : columns)
      selection += ", " + selected(column, "t." + database_.quote(column.name));
    const std::size_t room = database_.longest_statement() / 8;
    for (std::size_t at = 0; at < changes.size();) {
      std::string cases;
      std::vector<std::string> conditions;
      for (; at < changes.size() && conditions.size() < kKeysPerCase && cases.size() < room; ++at) {
        const auto add = [&](const std::string& condition) {
          cases += fmt::format(" WHEN {} THEN {}", conditions.emplace_back(condition), at);
        };
        match({&changes[at].key, 1}, add);
        if (or_alike.empty()) continue;
        match(
            {&changes[at].key, 1},
            [&](const std::string& alike) { add(fmt::format("{} AND {}", alike, or_alike)); },
            Match::kCollated);
      }
      if (conditions.empty()) continue;
      const std::string rows = fmt::format("FROM {} t WHERE {}", target_, join(conditions, " OR "));
      database_.connection().stream(fmt::format("SELECT CASE{} END{} {} FOR UPDATE", cases, selection, rows),
                                    [&](Connection::Cells cells) {
                                      visit(parse_number<std::size_t>(cells[0].value_or("")).value_or(0),
                                            encoded(columns, cells.subspan(1)));
                                      return true;
                                    });
      database_.execute("DELETE t " + rows);
    }
  }

 private:
  void match(std::span<const std::string_view> keys, const std::function<void(const std::string&)>& use,
             Match how = Match::kExact) {
    if (!key_.has_columns()) {
      use("TRUE");
      return;
    }
    key_.match(keys, how, database_.longest_statement() / 4, [&](const std::string& condition) {
      use(condition);
      return true;
    });
  }

  void set_columns(std::span<const Change> changes, std::string_view kept, std::string_view condition) {
    const std::size_t room = database_.longest_statement() / 4;
    std::vector<std::string_view> cells;
    split_row(changes.empty() ? "" : changes[0].key, cells);
    const std::size_t first = cells.size();
    while (!changes.empty()) {
      std::vector<std::string> cases(row_.size());
      std::vector<std::string_view> keys;
      for (std::size_t bytes = 0; !changes.empty() && keys.size() < kKeysPerCase && bytes < room;
           changes = changes.subspan(1)) {
        keys.push_back(changes[0].key);
        split_row(changes[0].row, cells);
        match({&keys.back(), 1}, [&](const std::string& is_this) {
          bytes = 0;
          for (std::size_t at = first; at < row_.size(); ++at) {
            row_[at].put(cases[at] += fmt::format(" WHEN {} THEN ", is_this), RowReader(cells[at]).next());
            bytes += cases[at].size();
          }
        });
      }
      std::vector<std::string> assignments;
      for (std::size_t at = first; at < row_.size(); ++at)
        assignments.push_back(
            fmt::format("t.{} = CASE{} END", database_.quote(row_[at].column().name), cases[at]));
      match(keys, [&](const std::string& is_any) {
        database_.write(fmt::format("UPDATE {} t SET {}{} WHERE ({}) AND {}", target_, join(assignments),
                                    kept, is_any, condition));
      });
    }
  }

  Mysql& database_;
  TableInfo table_;
  std::string target_;
  std::vector<Literals> row_;
  std::size_t key_size_;
  KeyMatcher key_;
  Upserts upserts_;
  MaskedUpdates masked_;
};

}  // namespace

std::string keeping_times(Mysql& database, const TableInfo& table, const std::string& except) {
  std::string assignments;
  for (const auto& row : database.query(
           fmt::format("SELECT COLUMN_NAME FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = {} AND "
                       "TABLE_NAME = {} AND LOWER(EXTRA) LIKE '%on update%'",
                       database.literal(table.name.space), database.literal(table.name.table)))) {
    if (row[0] != except && table.column(row[0]) != nullptr)
      assignments += fmt::format(", {0} = {0}", database.quote(row[0]));
  }
  return assignments;
}

std::unique_ptr<TableWriter> Mysql::writer(const TableInfo& table, const Schema& schema) {
  return std::make_unique<Writer>(*this, table, schema);
}

}  // namespace tailrace::db::mysql
