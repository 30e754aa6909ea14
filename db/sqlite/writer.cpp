// Writes rows into SQLite, one prepared statement per row: in the same process there is no round trip to
// save.

#include <fmt/core.h>
#include <sqlite3.h>

#include <algorithm>

#include "base/text.h"
#include "db/exact.h"
#include "db/sqlite/database.h"
#include "db/sqlite/unsigned.h"
#include "model/row.h"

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

// SQLite converts whatever else to U+FFFD.
bool survives_in_utf16(std::string_view text) {
  return is_utf8(text) && text.find("\xef\xbf\xbe") == std::string_view::npos &&
         text.find("\xef\xbf\xbf") == std::string_view::npos;
}

// Outside a STRICT table, ANY is a name like any other.
Affinity affinity_in(const ColumnInfo& column, bool is_strict) {
  return is_strict && lower_case(column.type.declared) == "any" ? Affinity::kNone
                                                                : affinity_of(column.type.declared);
}

// What follows INSERT. A row under a key that only a collation equates, as NOCASE does "a" and "A", is left
// unchanged.
std::string upsert_sql(const Sqlite& database, const TableInfo& table, const Schema& schema) {
  std::vector<std::string> assignments;
  std::vector<std::string> same;
  for (std::size_t at = 0; at < schema.columns.size(); ++at) {
    const std::string name = database.quote(schema.columns[at].name);
    // Keys other than integers are set too, because the key 1.0 replaces 1.
    if (schema.is_key(at) && schema.columns[at].type.kind == Kind::kInt) continue;
    assignments.push_back(fmt::format("{0} = excluded.{0}", name));
    if (schema.is_key(at)) same.push_back(assignments.back() + " COLLATE BINARY");
  }
  // Without the alias, a table named "excluded" would keep its old values.
  std::string insert =
      fmt::format("INTO {} AS t ({}) VALUES ({})", database.quote_table(table.name),
                  database.quote_all(schema.column_names()), placeholders(schema.columns.size()));
  if (schema.key.empty()) return insert;
  return fmt::format("{} ON CONFLICT ({}) DO {}{}", insert, database.quote_all(schema.key_names()),
                     assignments.empty() ? "NOTHING" : "UPDATE SET " + join(assignments),
                     same.empty() ? "" : " WHERE " + join(same, " AND "));
}

class Writer final : public TableWriter {
 public:
  Writer(Sqlite& database, const TableInfo& table, const Schema& schema)
      : database_(database),
        target_(database.quote_table(table.name)),
        upsert_(upsert_sql(database, table, schema)),
        name_(table.name),
        is_utf16_(!database.has_utf8()) {
    const bool is_strict = database.is_strict(table.name);
    for (const Column& column : schema.columns) {
      const ColumnInfo& info = *table.column(column.name);
      row_.push_back({info, affinity_in(info, is_strict), info.type.declared == kUnsignedType});
    }
    for (const std::size_t position : schema.key) {
      const Target& column = key_.emplace_back(row_[position]);
      const std::string name = "t." + database.quote(column.info.name);
      alike_ += fmt::format(" AND {} = ?{}", name, key_.size());
      exact_ += fmt::format(" AND {} = ?{} COLLATE BINARY", name, key_.size());
      if (column.affinity == Affinity::kNone)
        exact_ += fmt::format(" AND typeof({}) = typeof(?{})", name, key_.size());
    }
  }

  void clear() override { database_.execute("DELETE FROM " + target_); }

  void remove(std::span<const Change> changes) override {
    Statement statement(database_,
                        fmt::format("DELETE FROM {} AS t WHERE {} AND {}", target_, alike_, exact_));
    for (const Change& change : changes) run(statement, key_, change.key);
  }

  void upsert(std::span<const Change> changes, bool /*probably_new*/) override {
    Statement statement(database_, fmt::format("INSERT {}{}", conflict_override(), upsert_));
    std::optional<Statement> find_folded;
    for (std::size_t at = 0; at < changes.size(); ++at) {
      try {
        run(statement, row_, changes[at].row);
      } catch (const Error& error) {
        if (error.fault() != Fault::kRejected ||
            !std::string_view(sqlite3_errmsg(database_.handle())).starts_with("UNIQUE constraint"))
          throw;
        throw Collision(error, at);
      }
      if (key_.empty() || sqlite3_changes(database_.handle()) > 0) continue;
      if (!find_folded)
        find_folded.emplace(database_,
                            fmt::format("SELECT 1 FROM {} t WHERE {} AND NOT ({})", target_, alike_, exact_));
      run(*find_folded, key_, changes[at].key, [&]() -> bool {
        throw Collision({Fault::kRejected, "the target's key takes this row for one under another key",
                         "give its columns a collation that tells the rows apart; nothing was skipped"},
                        at);
      });
    }
  }

  void stamp(std::span<const Change> changes, std::string_view condition) override {
    std::vector<std::string> assignments;
    for (std::size_t at = key_.size(); at < row_.size(); ++at)
      assignments.push_back(fmt::format("{} = ?{}", database_.quote(row_[at].info.name), at + 1));
    Statement statement(
        database_, fmt::format("UPDATE {}{} AS t SET {} WHERE {} AND {} AND {}", conflict_override(), target_,
                               join(assignments), alike_, exact_, condition));
    for (const Change& change : changes) run(statement, row_, change.row);
  }

  void take(std::span<const Change> changes, std::span<const ColumnInfo> columns, std::string_view or_alike,
            const VisitTaken& visit) override {
    std::string sql = fmt::format("DELETE FROM {} AS t WHERE {} AND ({} OR {}) RETURNING 1", target_, alike_,
                                  exact_, or_alike.empty() ? "0" : or_alike);
    for (const ColumnInfo& column : columns) sql += ", " + database_.quote(column.name);
    Statement statement(database_, sql);
    std::string values;
    for (std::size_t at = 0; at < changes.size(); ++at) {
      run(statement, key_, changes[at].key, [&] {
        statement.encode(values, 1);
        visit(at, values);
        return true;
      });
    }
  }

  // Throws if the first column would refuse the value. It does not use the connection.
  void check(const Value& value) { storable(row_[0], value); }

 private:
  struct Target {
    ColumnInfo info;
    Affinity affinity;
    bool is_unsigned;
  };

  // OR ABORT overrides a table's own ON CONFLICT IGNORE or REPLACE, which would lose rows. It also overrides
  // the OR IGNORE and OR REPLACE in its triggers, so other tables go without. A table may be made anew
  // between two batches.
  std::string_view conflict_override() { return database_.resolves_conflicts(name_) ? "OR ABORT " : ""; }

  void run(Statement& statement, const std::vector<Target>& targets, std::string_view row,
           const std::function<bool()>& visit = nullptr) {
    RowReader reader(row);
    int parameter = 0;
    for (const Target& target : targets) statement.bind(++parameter, storable(target, reader.next()));
    try {
      statement.run(visit);
    } catch (const Error& error) {
      // The caller could not go back to a savepoint, and what it wrote next would be committed at once.
      if (error.fault() != Fault::kRejected || sqlite3_get_autocommit(database_.handle()) == 0) throw;
      throw Error(
          Fault::kOperatorAction, fmt::format("{}, and a trigger rolled back the transaction", error.what()),
          "let the trigger use ABORT in place of ROLLBACK, and the row is named; nothing was skipped");
    }
  }

  // The value as one of SQLite's five kinds, such that the column's affinity loses nothing of it.
  Value storable(const Target& target, const Value& value) {
    // An INTEGER PRIMARY KEY would make up a number.
    if (value.is_null() && !target.info.nullable) throw unfit_value(target.info, "NULL");
    if (value.is_null() || value.kind == Kind::kBytes) return value;
    if (value.kind == Kind::kBool || value.kind == Kind::kInt) {
      if (target.affinity == Affinity::kReal && std::abs(static_cast<double>(value.number)) >= 0x1p53) {
        throw unfit_value(target.info, "this value without rounding it");
      }
      return value;
    }
    // SQLite would turn NaN into NULL, and print a float for a text column with only 15 digits.
    if (value.is_float() && !std::isnan(value.real()) && target.affinity != Affinity::kText) return value;
    if (target.is_unsigned && value.kind == Kind::kUnsigned) return storable_unsigned(value, text_);
    if (target.affinity == Affinity::kInteger || target.affinity == Affinity::kNumeric) {
      if (const std::optional<std::int64_t> whole = exact_integer(value)) return Value::integer(*whole);
    }
    text_.clear();
    put_sql_text(text_, value);
    if (target.affinity != Affinity::kText && target.affinity != Affinity::kNone && looks_numeric(text_) &&
        (value.kind != Kind::kDecimal || !survives_as_float(text_))) {
      throw unfit_value(target.info, "this value without turning it into another number");
    }
    if (is_utf16_ && !survives_in_utf16(text_)) throw unfit_value(target.info, "this text in UTF-16");
    return Value::text(text_);
  }

  Sqlite& database_;
  std::string target_;
  std::string upsert_;
  TableName name_;
  bool is_utf16_;
  std::string alike_ = "1";  // Holds for the rows that the target finds under a key.
  std::string exact_ = "1";  // Spares those under another, such as "A" for "a" or 1.0 for 1.
  std::vector<Target> row_;
  std::vector<Target> key_;
  std::string text_;
};

}  // namespace

std::vector<std::string> Sqlite::required_columns(const TableInfo& table) {
  std::vector<std::string> names;
  // A primary key without an index is the row id, which fills itself.
  for (const auto& row : query(fmt::format(
           "SELECT name FROM pragma_table_info({0}) WHERE \"notnull\" AND dflt_value IS NULL AND (NOT pk OR "
           "EXISTS (SELECT 1 FROM pragma_index_list({0}) WHERE origin = 'pk'))",
           literal(table.name.table)))) {
    names.push_back(row[0]);
  }
  return names;
}

// Each check has a writer of its own, whose scratch text no other thread then uses.
std::vector<ValueCheck> Sqlite::value_checks(const TableInfo& table, const Schema& rows) {
  std::vector<ValueCheck> checks;
  checks.reserve(rows.columns.size());
  for (const Column& column : rows.columns) {
    checks.emplace_back([one = Writer(*this, table, {.columns = {column}})](const Value& value) mutable {
      one.check(value);
    });
  }
  return checks;
}

std::unique_ptr<TableWriter> Sqlite::writer(const TableInfo& table, const Schema& schema) {
  return std::make_unique<Writer>(*this, table, schema);
}

}  // namespace tailrace::db::sqlite
