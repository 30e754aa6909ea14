// Loads rows by statements of many rows each.

#include <fmt/core.h>

#include <algorithm>

#include "db/exact.h"
#include "db/mysql/database.h"
#include "db/mysql/errors.h"
#include "db/mysql/literals.h"
#include "db/mysql/types.h"
#include "model/row.h"
#include "model/text.h"

namespace tailrace::db::mysql {
namespace {

constexpr unsigned kDuplicate = 1062;
constexpr unsigned kOutOfRange = 1690;
constexpr std::size_t kKeysPerCase = 100;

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

Error collision(const TableInfo& table) {
  std::vector<std::string> indexes;
  indexes.reserve(table.keys.size());
  for (const UniqueKey& key : table.keys) indexes.push_back(fmt::format("({})", join(key.columns)));
  return {Fault::kRejected,
          fmt::format("the target's unique index on {} takes this row for one under another key",
                      join(indexes, " or ")),
          "drop that index, or give its columns a type that tells the rows apart; nothing was skipped"};
}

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

class Writer final : public TableWriter {
 public:
  Writer(Mysql& database, const TableInfo& table, const Schema& schema)
      : database_(database),
        target_(database.quote_table(table.name)),
        insert_(
            fmt::format("INSERT INTO {} ({}) VALUES ", target_, database.quote_all(schema.column_names()))),
        on_duplicate_(on_duplicate(database, table, schema)),
        collision_(collision(table)) {
    for (const Column& column : schema.columns) row_.emplace_back(*table.column(column.name), column.type);
    for (const std::size_t position : schema.key) {
      if (mixes_kinds(schema, position)) row_[position].refuse_conversions();
      key_.push_back(row_[position]);
    }
  }

  // TRUNCATE would commit.
  void clear() override { database_.execute("DELETE FROM " + target_); }

  // A scan reports the new spelling of a key before it deletes the old one, which must not hit the new.
  void remove(std::span<const Change> changes) override {
    std::vector<std::string_view> keys;
    keys.reserve(changes.size());
    for (const Change& change : changes) keys.push_back(change.key);
    match_keys(key_, keys, Match::kExact, database_.room_beside(target_.size()),
               [&](const std::string& condition) {
                 database_.execute(fmt::format("DELETE t FROM {} t WHERE {}", target_, condition));
                 return true;
               });
  }

  void upsert(std::span<const Change> changes, bool /*probably_new*/) override {
    const std::size_t frame = insert_.size() + on_duplicate_.size();
    const std::size_t room = database_.room_beside(frame);
    std::string rows;
    std::string row;
    std::size_t written = 0;
    for (std::size_t at = 0; at < changes.size(); ++at) {
      const Change& change = changes[at];
      row.clear();
      RowReader values(change.row);
      for (const Literals& column : row_) {
        row += row.empty() ? '(' : ',';
        column.put(row, values.next());
      }
      row += "),";
      if (frame + row.size() > database_.longest_statement()) throw too_large(change.row, frame + row.size());
      if (rows.size() + row.size() > room) send(rows, std::exchange(written, at));
      rows += row;
    }
    send(rows, written);
  }

  void stamp(std::span<const Change> changes, std::string_view condition) override {
    const std::size_t room = database_.longest_statement() / 4;
    while (!changes.empty()) {
      std::string cases;
      std::vector<std::string_view> keys;
      std::vector<std::string_view> cells;
      for (; !changes.empty() && keys.size() < kKeysPerCase && cases.size() < room;
           changes = changes.subspan(1)) {
        keys.push_back(changes[0].key);
        split_row(changes[0].row, cells);
        match({&keys.back(), 1}, [&](const std::string& is_this) {
          cases += fmt::format(" WHEN {} THEN ", is_this);
          row_.back().put(cases, RowReader(cells.back()).next());
        });
      }
      match(keys, [&](const std::string& is_any) {
        database_.execute(fmt::format("UPDATE {} t SET t.{} = CASE{} END WHERE ({}) AND {}", target_,
                                      database_.quote(row_.back().column().name), cases, is_any, condition));
      });
    }
  }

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
             Match how = Match::kExact) const {
    if (key_.empty()) {
      use("TRUE");
      return;
    }
    match_keys(key_, keys, how, database_.longest_statement() / 4, [&](const std::string& condition) {
      use(condition);
      return true;
    });
  }

  [[nodiscard]] Error too_large(std::string_view row, std::size_t statement_bytes) const {
    std::vector<std::size_t> sizes;
    for (RowReader values(row); !values.done();) sizes.push_back(values.next().bytes.size());
    const Literals& largest = row_[static_cast<std::size_t>(std::ranges::max_element(sizes) - sizes.begin())];
    return {Fault::kRejected,
            fmt::format("column \"{}\" makes a statement of {} bytes, which is more than max_allowed_packet",
                        largest.column().name, statement_bytes),
            "nothing was skipped; in the target, run: SET GLOBAL max_allowed_packet = 1073741824"};
  }

  // A statement that fails undoes only itself.
  void send(std::string& rows, std::size_t written) {
    if (rows.empty()) return;
    rows.pop_back();
    try {
      database_.connection().execute(insert_ + rows + on_duplicate_);
    } catch (const Error& error) {
      if (has_code(error, kDuplicate)) throw Collision(error, written);
      if (!has_code(error, kOutOfRange) || key_.empty()) throw;
      throw Collision(collision_, written);
    }
    rows.clear();
  }

  Mysql& database_;
  std::string target_;
  std::string insert_;
  std::string on_duplicate_;
  Error collision_;
  std::vector<Literals> row_;
  std::vector<Literals> key_;
};

}  // namespace

// An ENUM without a default takes its first label.
std::vector<std::string> Mysql::required_columns(const TableInfo& table) {
  std::vector<std::string> names;
  for (const auto& row : query(fmt::format(
           "SELECT COLUMN_NAME FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = {0} AND TABLE_NAME = {1} "
           "AND "
           "IS_NULLABLE = 'NO' AND COLUMN_DEFAULT IS NULL AND DATA_TYPE <> 'enum' AND "
           "EXTRA NOT LIKE '%auto_increment%' AND COALESCE(GENERATION_EXPRESSION, '') = '' AND NOT EXISTS "
           "(SELECT 1 FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = {0} AND "
           "EVENT_OBJECT_TABLE = "
           "{1} AND EVENT_MANIPULATION = 'INSERT' AND ACTION_TIMING = 'BEFORE') ORDER BY ORDINAL_POSITION",
           literal(table.name.space), literal(table.name.table)))) {
    names.push_back(row[0]);
  }
  return names;
}

std::unique_ptr<TableWriter> Mysql::writer(const TableInfo& table, const Schema& schema) {
  return std::make_unique<Writer>(*this, table, schema);
}

}  // namespace tailrace::db::mysql
