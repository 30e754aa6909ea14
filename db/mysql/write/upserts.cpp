#include "db/mysql/write/upserts.h"

#include <fmt/core.h>

#include <algorithm>
#include <future>

#include "base/text.h"
#include "db/mysql/client/errors.h"
#include "model/row.h"

namespace tailrace::db::mysql {
namespace {

constexpr std::size_t kValuesPerPrepared = 7000;
constexpr std::size_t kRunsWorthPreparing = 3;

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
    const bool collates_alike = target.collation.empty() || column.type.collation == target.collation;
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

}  // namespace

// MySQL converts a parameter by rules of its own, and not as it does a literal.
Upserts::Upserts(Mysql& database, const TableInfo& table, const Schema& schema, std::vector<Literals> columns)
    : database_(database),
      insert_(fmt::format("INSERT INTO {} ({}) VALUES ", database.quote_table(table.name),
                          database.quote_all(schema.column_names()))),
      on_duplicate_(on_duplicate(database, table, schema)),
      collision_(collision(table)),
      columns_(std::move(columns)),
      prepared_rows_(std::min<std::size_t>(kValuesPerPrepared / columns_.size(), 1000)),
      empty_enums_(database, columns_) {
  for (const Literals& column : columns_) {
    if (std::optional<Literals> unquoted = column.unquoted()) unquoted_.push_back(std::move(*unquoted));
  }
  if (!database.is_mariadb() || unquoted_.size() < columns_.size()) unquoted_.clear();
}

// A statement that fails undoes only itself.
void Upserts::write(std::span<const Change> changes) {
  constexpr unsigned kDuplicate = 1062;
  constexpr unsigned kTooManyPrepared = 1461;
  constexpr unsigned kNeedsPreparingAgain = 1615;
  constexpr unsigned kOutOfRange = 1690;
  const bool has_empty_enums = empty_enums_.occur_in(changes);
  for (std::size_t written = 0; written < changes.size();) {
    try {
      has_empty_enums ? write_with_empty_enums(changes, written) : write_rest(changes, written);
    } catch (const Error& error) {
      if (has_code(error, kDuplicate)) throw Collision(error, written);
      if (has_code(error, kOutOfRange) && !on_duplicate_.empty()) throw Collision(collision_, written);
      const bool cannot_prepare = has_code(error, kTooManyPrepared) || has_code(error, kNeedsPreparingAgain);
      if (!cannot_prepare || unquoted_.empty()) throw;
      unquoted_.clear();
    }
  }
}

// Parsing takes a third of the server's time, so a large write prepares its statement. Each statement is made
// while the server runs the one before.
void Upserts::write_rest(std::span<const Change> changes, std::size_t& written) {
  Connection& connection = database_.connection();
  bool binds = !unquoted_.empty() && changes.size() - written >= kRunsWorthPreparing * prepared_rows_;
  if (binds) {
    std::string sql = sql_to_prepare();
    binds = sql.size() <= database_.longest_statement();
    if (binds) connection.prepare(std::move(sql));
  }
  const auto statement_from = [&](std::size_t first) {
    if (Statement bound = binds ? bind_some(changes.subspan(first)) : Statement(); bound.rows > 0)
      return bound;
    return spell_some(changes.subspan(first));
  };
  for (std::future<Statement> next; written < changes.size();) {
    Statement statement = next.valid() ? next.get() : statement_from(written);
    const std::size_t end = written + statement.rows;
    if (end < changes.size()) next = std::async(std::launch::async, statement_from, end);
    if (statement.is_prepared) {
      connection.execute_prepared(std::move(statement.bytes));
    } else {
      connection.execute(std::move(statement.bytes));
    }
    written = end;
  }
}

void Upserts::write_with_empty_enums(std::span<const Change> changes, std::size_t& written) {
  const std::size_t most_rows = empty_enums_.make_room_for_warnings();
  while (written < changes.size()) {
    Statement statement = spell_some(changes.subspan(written, std::min(most_rows, changes.size() - written)));
    empty_enums_.execute(std::move(statement.bytes));
    written += statement.rows;
  }
}

std::string Upserts::sql_to_prepare() const {
  const std::string row = "(" + join(std::vector<std::string>(columns_.size(), "?"), ",") + ")";
  return insert_ + join(std::vector(prepared_rows_, row), ",") + on_duplicate_;
}

Upserts::Statement Upserts::bind_some(std::span<const Change> changes) const {
  using Bound = Connection::Bound;
  if (changes.size() < prepared_rows_) return {};
  const std::size_t room = database_.room_beside(0) / 2;  // The protocol spells a length in up to 9 bytes.
  std::string values;
  for (const Change& change : changes.first(prepared_rows_)) {
    RowReader reader(change.row);
    for (const Literals& column : unquoted_) {
      const Value value = reader.next();
      const Bound form = column.column().type.kind == Kind::kBytes ? Bound::kBytes : Bound::kText;
      put_byte(values, static_cast<unsigned>(value.is_null() ? Bound::kNull : form));
      put_fixed(values, std::uint32_t{0});
      const std::size_t start = values.size();
      column.put(values, value);
      store_fixed(&values[start - 4], static_cast<std::uint32_t>(values.size() - start));
    }
    if (values.size() > room) return {};
  }
  return {.bytes = std::move(values), .rows = prepared_rows_, .is_prepared = true};
}

Upserts::Statement Upserts::spell_some(std::span<const Change> changes) const {
  const std::size_t frame = insert_.size() + on_duplicate_.size();
  const std::size_t full = insert_.size() + database_.room_beside(frame);
  Statement statement{.bytes = insert_};
  std::string& sql = statement.bytes;
  for (const Change& change : changes) {
    const std::size_t start = sql.size();
    RowReader values(change.row);
    for (const Literals& column : columns_) {
      sql += sql.size() == start ? '(' : ',';
      column.put(sql, values.next());
    }
    sql += "),";
    const std::size_t alone = frame + sql.size() - start;
    if (alone > database_.longest_statement()) throw too_large(change.row, alone);
    if (sql.size() > full && statement.rows > 0) {
      sql.resize(start);
      break;
    }
    ++statement.rows;
  }
  sql.pop_back();
  sql += on_duplicate_;
  return statement;
}

Error Upserts::too_large(std::string_view row, std::size_t statement_bytes) const {
  std::vector<std::size_t> sizes;
  for (RowReader values(row); !values.done();) sizes.push_back(values.next().bytes.size());
  const Literals& largest =
      columns_[static_cast<std::size_t>(std::ranges::max_element(sizes) - sizes.begin())];
  return {Fault::kRejected,
          fmt::format("column \"{}\" makes a statement of {} bytes, which is more than max_allowed_packet",
                      largest.column().name, statement_bytes),
          "nothing was skipped; in the target, run: SET GLOBAL max_allowed_packet = 1073741824"};
}

}  // namespace tailrace::db::mysql
