// Writes rows into SQLite, one prepared statement per row: in the same process there is no round trip to
// save.

#include <fmt/core.h>

#include <algorithm>

#include "db/sqlite/database.h"
#include "model/calendar.h"
#include "model/row.h"
#include "model/text.h"

namespace tailrace::db::sqlite {
namespace {

// Whether a column with numeric affinity would store this text as a number.
bool looks_numeric(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\n\v\f\r";
  text = text.substr(0, text.find_last_not_of(kSpaces) + 1);
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  if (text.starts_with('+') || text.starts_with('-')) text.remove_prefix(1);
  double ignored = 0;
  return !text.empty() && text.find_first_of("0123456789.") == 0 &&
         std::from_chars(text.begin(), text.end(), ignored).ptr == text.end();
}

// A float keeps any 15 digits, within its range.
bool survives_as_float(std::string_view decimal) {
  const std::size_t first = decimal.find_first_of("123456789");
  if (first == std::string_view::npos) return true;
  const std::string_view digits = decimal.substr(first, decimal.find_last_of("123456789") + 1 - first);
  return std::ssize(digits) - std::ranges::count(digits, '.') <= 15 && decimal.size() < 300;
}

std::string upsert_sql(const Sqlite& database, const TableInfo& table, const Schema& schema) {
  std::vector<std::string> assignments;
  for (std::size_t at = 0; at < schema.columns.size(); ++at) {
    // Keys other than integers are set too, because under NOCASE the key "a" replaces "A".
    if (schema.is_key(at) && schema.columns[at].type.kind == Kind::kInt) continue;
    assignments.push_back(fmt::format("{0} = excluded.{0}", database.quote(schema.columns[at].name)));
  }
  // OR ABORT overrides a table's own ON CONFLICT IGNORE or REPLACE, which would lose rows.
  std::string insert =
      fmt::format("INSERT OR ABORT INTO {} ({}) VALUES ({})", database.quote_table(table.name),
                  database.quote_all(schema.column_names()), placeholders(schema.columns.size()));
  if (schema.key.empty()) return insert;
  return fmt::format("{} ON CONFLICT ({}) DO {}", insert, database.quote_all(schema.key_names()),
                     assignments.empty() ? "NOTHING" : "UPDATE SET " + join(assignments));
}

// The further comparisons spare a key that only the target finds equal, such as "A" to "a" or 1.0 to 1.
std::string key_condition(const Sqlite& database, const TableInfo& table, const Schema& schema) {
  std::vector<std::string> matches;
  for (const std::string& name : schema.key_names()) {
    matches.push_back(fmt::format("t.{0} = ?{1} AND t.{0} = ?{1} COLLATE BINARY", database.quote(name),
                                  matches.size() + 1));
    if (affinity_of(table.column(name)->type.declared) != Affinity::kNone) continue;
    matches.back() += fmt::format(" AND typeof(t.{}) = typeof(?{})", database.quote(name), matches.size());
  }
  return matches.empty() ? "true" : join(matches, " AND ");
}

class Writer final : public TableWriter {
 public:
  Writer(Sqlite& database, const TableInfo& table, const Schema& schema)
      : database_(database),
        target_(database.quote_table(table.name)),
        upsert_(upsert_sql(database, table, schema)),
        has_key_(key_condition(database, table, schema)) {
    for (const Column& column : schema.columns) {
      const ColumnInfo& info = *table.column(column.name);
      row_.push_back({info, affinity_of(info.type.declared)});
    }
    for (const std::size_t position : schema.key) key_.push_back(row_[position]);
  }

  void clear() override { database_.execute("DELETE FROM " + target_); }

  void remove(std::span<const Change> changes) override {
    Statement statement(database_, fmt::format("DELETE FROM {} AS t WHERE {}", target_, has_key_));
    for (const Change& change : changes) run(statement, key_, change.key);
  }

  void upsert(std::span<const Change> changes, bool /*probably_new*/) override {
    Statement statement(database_, upsert_);
    for (const Change& change : changes) run(statement, row_, change.row);
  }

  void stamp(std::span<const Change> changes, std::string_view condition) override {
    Statement statement(
        database_, fmt::format("UPDATE OR ABORT {} AS t SET {} = ?{} WHERE {} AND {}", target_,
                               database_.quote(row_.back().info.name), row_.size(), has_key_, condition));
    for (const Change& change : changes) run(statement, row_, change.row);
  }

 private:
  struct Target {
    ColumnInfo info;
    Affinity affinity;
  };

  void run(Statement& statement, const std::vector<Target>& targets, std::string_view row) {
    RowReader reader(row);
    int parameter = 0;
    for (const Target& target : targets) statement.bind(++parameter, storable(target, reader.next()));
    statement.run();
  }

  // The value as one of SQLite's five kinds, such that the column's affinity loses nothing of it.
  Value storable(const Target& target, const Value& value) {
    if (value.is_null() || value.kind == Kind::kBytes) return value;
    if (value.kind == Kind::kBool || value.kind == Kind::kInt) {
      if (target.affinity == Affinity::kReal && std::abs(static_cast<double>(value.number)) >= 0x1p53) {
        throw unfit_value(target.info, "this value without rounding it");
      }
      return value;
    }
    // SQLite would turn NaN into NULL, and print a float for a text column with only 15 digits.
    if (value.is_float() && !std::isnan(value.real()) && target.affinity != Affinity::kText) return value;
    text_.clear();
    if (value.kind == Kind::kTimestamp || value.kind == Kind::kTimestampTz) {
      put_temporal(text_, value, ' ');  // As SQLite's own functions spell it.
    } else {
      put_text(text_, value);
    }
    if (target.affinity != Affinity::kText && target.affinity != Affinity::kNone && looks_numeric(text_) &&
        (value.kind != Kind::kDecimal || !survives_as_float(text_))) {
      throw unfit_value(target.info, "this value without turning it into another number");
    }
    return Value::text(text_);
  }

  Sqlite& database_;
  std::string target_;
  std::string upsert_;
  std::string has_key_;
  std::vector<Target> row_;
  std::vector<Target> key_;
  std::string text_;
};

}  // namespace

std::unique_ptr<TableWriter> Sqlite::writer(const TableInfo& table, const Schema& schema) {
  return std::make_unique<Writer>(*this, table, schema);
}

}  // namespace tailrace::db::sqlite
