// Alters a target in one transaction.

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "db/sqlite/alter/views.h"
#include "db/sqlite/table_sql.h"
#include "db/sqlite/unsigned.h"

namespace tailrace::db::sqlite {
namespace {

// A STRICT table knows only a few names.
std::string strict_type(const std::string& type) {
  if (lower_case(type) == "blob") return type;
  const Affinity affinity = affinity_of(type);
  if (affinity == Affinity::kInteger) return "INTEGER";
  if (affinity == Affinity::kReal) return "REAL";
  return affinity == Affinity::kText ? "TEXT" : "ANY";
}

// SQL for the value as a column of this type stores it, or for NULL if that would be another value.
std::string exactly_as(const std::string& value, const std::string& type) {
  const Affinity affinity = affinity_of(type);
  if (lower_case(type) == "blob") return fmt::format("CAST({} AS BLOB)", value);
  if (affinity == Affinity::kText) return fmt::format("CASE WHEN typeof({0}) <> 'blob' THEN {0} END", value);
  if (affinity == Affinity::kNone || affinity == Affinity::kNumeric) return value;
  // Beside a number with an affinity, a text counts as a number only if all of it is one.
  return fmt::format("CASE WHEN CAST({0} AS {1}) = {0} THEN CAST({0} AS {1}) END", value,
                     affinity == Affinity::kInteger ? "INTEGER" : "REAL");
}

// ALTER TABLE cannot change a type, a constraint or the key. So the rows move into a new table that takes the
// old one's name, indexes and triggers.
class Rebuild {
 public:
  // The table has its new names and its new columns.
  Rebuild(Sqlite& database, TableInfo table, const Alteration& change,
          std::map<std::string, std::string> types)
      : database_(database),
        table_(std::move(table)),
        change_(change),
        types_(std::move(types)),
        before_(database
                    .query("SELECT sql FROM sqlite_master WHERE type = 'table' AND name = " +
                           database.literal(table_.name.table) + " COLLATE NOCASE")
                    .at(0)[0]),
        sql_(before_) {}

  void run(const std::vector<std::string>& key) {
    const bool moves_key = !table_.keys.empty() && table_.keys[0].primary &&
                           std::ranges::any_of(table_.keys[0].columns,
                                               [&](const std::string& name) { return is_dropped(name); });
    const bool sets_key = change_.has_new_key || moves_key;
    for (std::size_t at = table_.columns.size(); at-- > 0;) {
      const bool is_key = std::ranges::count(key, table_.columns[at].name) > 0;
      if (sets_key && is_key) sql_.forbid_null(at);
      edit(at, is_key);
    }
    if (sets_key) sql_.set_key(database_.quote_all(key));
    if (sql_.text() != before_.text() || !change_.replaced.empty()) copy_rows();
  }

 private:
  [[nodiscard]] bool is_dropped(const std::string& name) const {
    const Move* const move = change_.move_of(name);
    return move != nullptr && move->drops;
  }

  [[nodiscard]] bool has_row(const std::string& condition) const {
    return !database_
                .query(fmt::format("SELECT 1 FROM {} WHERE {} LIMIT 1", database_.from(table_), condition))
                .empty();
  }

  void edit(std::size_t at, bool is_key) {
    const ColumnInfo& column = table_.columns[at];
    if (std::ranges::count(change_.relaxed, column.name) > 0) sql_.allow_null(at);
    // Only a column that turns text into numbers can be too narrow.
    const Affinity present = affinity_of(column.type.declared);
    const std::string wider =
        std::ranges::count(change_.widened, column.name) > 0 ? types_.at(column.name) : "";
    if ((affinity_of(wider) == Affinity::kText || wider == kUnsignedType) && present != Affinity::kText &&
        present != Affinity::kNone)
      sql_.set_type(at, wider == kUnsignedType ? wider : "TEXT");
    if (const Replacement* const replacement = change_.replacement(column.name))
      replace(at, *replacement, is_key);
    if (is_dropped(column.name)) sql_.remove_column(at);
  }

  void replace(std::size_t at, const Replacement& each, bool is_key) {
    const std::string old = database_.quote(each.name);
    const std::string value = each.value(each.twin, exactly_as(old, each.type));
    const bool loses = has_row(fmt::format("{} IS NULL AND {} NOT NULL", value, old));
    // An INTEGER PRIMARY KEY would make up a number for NULL.
    if (is_key ? has_row(value + " IS NULL") : loses && each.must_convert) throw inexact_conversion(each);
    if (loses) sql_.allow_null(at);
    sql_.stop_computing(at);
    sql_.set_type(at, database_.is_strict(table_.name) ? strict_type(each.type) : each.type);
    values_[each.name] = value;
    if (!each.copy.empty())
      values_[each.copy] = fmt::format("CASE WHEN {} THEN {} END", each.copied_rows, old);
  }

  void copy_rows() {
    const TextRows attached = database_.query(
        "SELECT sql FROM sqlite_master WHERE type <> 'table' AND sql NOT NULL AND tbl_name = " +
        database_.literal(table_.name.table) + " COLLATE NOCASE");
    std::vector<std::string> stored;
    std::vector<std::string> values;
    for (const ColumnInfo& column : table_.columns) {
      if ((column.generated && !values_.contains(column.name)) || is_dropped(column.name)) continue;
      stored.push_back(database_.quote(column.name));
      values.push_back(values_.contains(column.name) ? values_.at(column.name) : stored.back());
    }
    // Without the pragma, the rename fails on a view of the table.
    database_.execute(fmt::format(
        "CREATE TABLE {0}draft {1}; INSERT OR ABORT INTO {0}draft ({2}) SELECT {3} FROM {4}; DROP TABLE {4}; "
        "PRAGMA legacy_alter_table = ON; ALTER TABLE {0}draft RENAME TO {4}; PRAGMA legacy_alter_table = OFF",
        kOwnPrefix, redirected(database_, sql_.text(), change_), join(stored), join(values),
        database_.quote(table_.name.table)));
    for (const auto& row : attached) database_.execute(row[0]);
  }

  Sqlite& database_;
  TableInfo table_;
  const Alteration& change_;
  std::map<std::string, std::string> types_;
  TableSql before_;
  TableSql sql_;
  std::map<std::string, std::string> values_;  // SQL, for the columns that do not keep theirs.
};

}  // namespace

void Sqlite::alter_table(const TableInfo& table, const Schema& schema, const Alteration& change) {
  const std::vector<std::string> usual = types_for(schema);
  const bool strict = is_strict(table.name);
  std::map<std::string, std::string> types;
  for (std::size_t at = 0; at < usual.size(); ++at)
    types[schema.columns[at].name] = strict ? strict_type(usual[at]) : usual[at];
  const std::string alter = "ALTER TABLE " + quote_table(table.name);
  Transaction transaction(*this);
  for (const auto& [from, to] : change.renamed) {
    const Move* const move = change.move_of(to);
    if (move == nullptr || move->drops) keep_view_columns(*this, from);
  }
  rename_under_views(*this, dialect().rename_columns(table.name, change));
  for (const std::string& name : change.added)
    execute(fmt::format("{} ADD {} {}", alter, quote(name), types.at(name)));
  for (const ColumnInfo& column : table.columns) {
    const Replacement* const each = change.replacement(change.new_name(column.name));
    if (each == nullptr || each->copy.empty()) continue;
    const std::string& type = column.type.declared;
    execute(
        fmt::format("{} ADD {} {}", alter, quote(each->copy), strict || type.empty() ? type : quote(type)));
  }
  redirect_all(*this, change);
  Rebuild(*this, find_table(table.name).value_or(table), change, types).run(schema.key_names());
  for (const Move& move : change.moved) {
    if (!move.drops) execute(fmt::format("{} RENAME COLUMN {} TO {}", alter, move.parked, quote(move.from)));
  }
  transaction.commit();
}

// The change is tried on a copy of the database's definitions, which has no rows.
void Sqlite::check_alteration(const TableInfo& table, const Schema& schema, const Alteration& change) {
  if (change.renamed.empty()) return;
  Sqlite copy({}, Purpose::kTarget, stop_);
  try {
    for (const auto& row : query("SELECT sql FROM sqlite_master WHERE sql NOT NULL AND name NOT GLOB "
                                 "'sqlite_*' ORDER BY type <> 'table', type = 'trigger'"))
      copy.execute(row[0]);
  } catch (const Error&) {  // It needs an extension, or has a virtual table.
    return;
  }
  copy.alter_table(table, schema, change);
}

// With the column in it, the planner prefers the index to the primary key even without statistics. The name
// is random because a table that was renamed keeps its index.
void Sqlite::index_nulls(const TableInfo& table, const std::vector<std::string>& key,
                         const std::string& column) {
  const TextRows known =
      query(fmt::format("SELECT 1 FROM pragma_index_list({}) l, pragma_index_info(l.name) i WHERE "
                        "instr(l.name, '{}') = 1 AND i.name = {}",
                        literal(table.name.table), kNullsIndexPrefix, literal(key.back())));
  if (known.empty()) {
    execute(fmt::format("CREATE INDEX {0}{1} ON {2} ({3}, {4}) WHERE {4} IS NULL", kNullsIndexPrefix,
                        random_id(), quote_table(table.name), quote_all(key), quote(column)));
  }
}

}  // namespace tailrace::db::sqlite
