#include "db/mysql/write/upserts.h"

#include <fmt/core.h>

#include <algorithm>
#include <future>

#include "base/text.h"
#include "db/mysql/client/errors.h"
#include "model/row.h"

namespace tailrace::db::mysql {
namespace {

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
      empty_enums_(database, columns_) {
  for (const Literals& column : columns_) {
    if (std::optional<Literals> unquoted = column.unquoted()) unquoted_.push_back(std::move(*unquoted));
    is_binary_.push_back(column.column().type.kind == Kind::kBytes);
  }
  if (unquoted_.size() < columns_.size()) unquoted_.clear();
}

// A statement that fails undoes only itself.
void Upserts::write(std::span<const Change> changes) {
  constexpr unsigned kDuplicate = 1062;
  constexpr unsigned kTooManyPrepared = 1461;
  constexpr unsigned kNeedsPreparingAgain = 1615;
  constexpr unsigned kOutOfRange = 1690;
  database_.await();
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
  constexpr std::size_t kValuesPerPrepared = 7000;
  constexpr std::size_t kRunsWorthPreparing = 3;
  const std::size_t rows = std::min<std::size_t>(kValuesPerPrepared / columns_.size(), 1000);
  const Form form =
      form_for(on_duplicate_, changes.size() - written >= kRunsWorthPreparing * rows ? rows : 0);
  if (form.prepared_rows > 0) {
    run_prepared([&](Connection& connection) {
      connection.queue_prepare(form.sql_to_prepare, rows * columns_.size());
    });
  }
  const auto statement_from = [&](std::size_t first) { return statement_for(changes.subspan(first), form); };
  for (std::future<Statement> next; written < changes.size();) {
    Statement statement = next.valid() ? next.get() : statement_from(written);
    const std::size_t end = written + statement.rows;
    if (end < changes.size()) next = std::async(std::launch::async, statement_from, end);
    if (statement.is_prepared) {
      run_prepared([&](Connection& connection) { connection.queue_execute(std::move(statement.bytes), {}); });
    } else {
      database_.connection().execute(std::move(statement.bytes));
    }
    written = end;
  }
}

void Upserts::run_prepared(const std::function<void(Connection&)>& queue) {
  try {
    queue(database_.connection());
    database_.await();
  } catch (const PipelineFailure& failure) {
    if (const std::optional<Error>& error = failure.statements()[0].error) throw Error(*error);
    throw;
  }
}

void Upserts::write_with_empty_enums(std::span<const Change> changes, std::size_t& written) {
  const std::size_t most_rows = empty_enums_.make_room_for_warnings();
  while (written < changes.size()) {
    Statement statement =
        spell_some(changes.subspan(written, std::min(most_rows, changes.size() - written)), on_duplicate_);
    if (database_.queues_writes()) {
      empty_enums_.queue(std::move(statement.bytes));
    } else {
      empty_enums_.execute(std::move(statement.bytes));
    }
    written += statement.rows;
  }
}

// A plain INSERT costs the server a sixth less, until one meets an old row.
void Upserts::queue(std::span<const Change> changes, bool probably_new) {
  if (empty_enums_.occur_in(changes)) {
    std::size_t written = 0;
    write_with_empty_enums(changes, written);
    return;
  }
  const bool inserts = probably_new && !on_duplicate_.empty() && !*database_.has_failed_insert();
  const Expectation expectation{.has_failed = inserts ? database_.has_failed_insert() : nullptr};
  const Form form = form_for(inserts ? "" : std::string_view(on_duplicate_), rows_to_prepare_ahead(changes));
  Connection& connection = database_.connection();
  if (form.prepared_rows > 0) {
    connection.send_ahead();
    connection.queue_prepare(form.sql_to_prepare, form.prepared_rows * columns_.size());
  }
  while (!changes.empty()) {
    Statement statement = statement_for(changes, form);
    if (statement.is_prepared) {
      connection.queue_execute(std::move(statement.bytes), expectation);
    } else {
      connection.queue(std::move(statement.bytes), expectation);
    }
    changes = changes.subspan(statement.rows);
  }
}

// Sent ahead, a run costs no round trip. Short ones stay in the server's processor cache, and the reply to
// their preparation stays small.
std::size_t Upserts::rows_to_prepare_ahead(std::span<const Change> changes) const {
  constexpr std::size_t kValuesPerRun = 1000;
  constexpr std::size_t kBytesPerRun = std::size_t{256} << 10U;
  constexpr std::size_t kFewestRuns = 16;
  constexpr std::size_t kValuesWorthPreparing = 4000;
  constexpr std::size_t kRowsOfWideRun = 8;
  std::size_t bytes = 0;
  for (const Change& change : changes) bytes += change.row.size();
  if (changes.size() * columns_.size() < kValuesWorthPreparing && bytes < kBytesPerRun) return 0;
  const std::size_t rows = std::min({std::max(kValuesPerRun / columns_.size(), kRowsOfWideRun),
                                     changes.size() / kFewestRuns, kBytesPerRun * changes.size() / bytes});
  return std::max<std::size_t>(rows, 1);
}

Upserts::Form Upserts::form_for(std::string_view ending, std::size_t prepared_rows) const {
  if (unquoted_.empty() || prepared_rows == 0 || !database_.connection().can_prepare())
    return {.ending = ending};
  const std::string row = "(" + join(std::vector<std::string>(columns_.size(), "?"), ",") + ")";
  std::string sql = fmt::format("{}{}{}", insert_, join(std::vector(prepared_rows, row), ","), ending);
  if (sql.size() > database_.longest_statement()) return {.ending = ending};
  return {.ending = ending, .sql_to_prepare = std::move(sql), .prepared_rows = prepared_rows};
}

Upserts::Statement Upserts::statement_for(std::span<const Change> changes, const Form& form) const {
  if (Statement bound = bind_some(changes, form.prepared_rows); bound.rows > 0) return bound;
  return spell_some(changes, form.ending);
}

Upserts::Statement Upserts::bind_some(std::span<const Change> changes, std::size_t rows) const {
  if (rows == 0 || changes.size() < rows) return {};
  const std::size_t room = database_.room_beside(0);
  Parameters parameters(is_binary_, rows);
  for (const Change& change : changes.first(rows)) {
    if (parameters.size() + change.row.size() > room) return {};
    RowReader reader(change.row);
    for (const Literals& column : unquoted_) {
      const Value value = reader.next();
      if (value.is_null() && column.column().nullable) {
        parameters.add_null();
        continue;
      }
      column.put(parameters.begin_value(), value);
      parameters.end_value();
    }
  }
  if (parameters.size() > room) return {};
  return {.bytes = parameters.take(), .rows = rows, .is_prepared = true};
}

Upserts::Statement Upserts::spell_some(std::span<const Change> changes, std::string_view ending) const {
  // A row that only a plain INSERT has room for could not be updated later.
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
  sql += ending;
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
