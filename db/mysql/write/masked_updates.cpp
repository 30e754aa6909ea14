#include "db/mysql/write/masked_updates.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/row.h"

namespace tailrace::db::mysql {
namespace {

// The server's work, counted in the bytes of a value that cost it as much.
constexpr std::size_t kWorkPerValue = 100;
constexpr std::size_t kWorkPerStatement = 8000;
constexpr std::size_t kWorkToFindTriggers = 80'000;

}  // namespace

bool may_record_updates(const ColumnInfo& column) {
  return !column.generated && (column.cast == "timestamp" || column.cast == "datetime");
}

MaskedUpdates::MaskedUpdates(Mysql& database, const TableInfo& table, const std::vector<Literals>& columns,
                             KeyMatcher& key)
    : database_(database), table_(table), columns_(columns), key_(key) {
  for (std::size_t at = 0; at < columns.size(); ++at) {
    if (may_record_updates(columns[at].column())) time_positions_.push_back(at);
  }
}

// A BEFORE UPDATE trigger would be handed its own earlier output for the columns that are left out. The
// updates lock the table's definition, so a look that follows them cannot miss a trigger that they fired.
bool MaskedUpdates::queue(std::span<const Change> changes, std::vector<Change>& rest) {
  if (*has_trigger_) return false;
  std::size_t saved = 0;
  for (const Change& change : changes) saved += saved_work(change);
  if (saved < kWorkToFindTriggers || !database_.sees_triggers_of(table_.name)) return false;
  Connection& connection = database_.connection();
  for (const Change& change : changes) {
    std::string sql = saved_work(change) > 0 ? statement_for(change) : "";
    if (sql.empty() || sql.size() > database_.longest_statement()) {
      rest.push_back(change);
    } else {
      connection.queue(std::move(sql), {.rows = 1});
    }
  }
  const TableName name = database_.resolve(table_.name);
  connection.queue(
      fmt::format("SELECT 1 FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = {} AND "
                  "EVENT_OBJECT_TABLE = {} AND EVENT_MANIPULATION = 'UPDATE' AND ACTION_TIMING = 'BEFORE' "
                  "LIMIT 1",
                  database_.literal(name.space), database_.literal(name.table)),
      {.rows = 0, .has_failed = has_trigger_});
  return true;
}

std::size_t MaskedUpdates::saved_work(const Change& change) {
  if (change.mask.empty()) return 0;
  std::size_t work = ((columns_.size() - change.mask.size()) * kWorkPerValue) + change.row.size();
  if (work <= kWorkPerStatement) return 0;
  split_row(change.row, cells_);
  for (const std::size_t position : change.mask) work -= cells_[position].size();
  return work - std::min(work, kWorkPerStatement);
}

// Empty if the row needs an upsert. It follows saved_work(), which has split the row.
std::string MaskedUpdates::statement_for(const Change& change) {
  std::string sql = fmt::format("UPDATE {} t SET ", database_.quote_table(table_.name));
  for (const std::size_t position : change.mask) {
    const Literals& column = columns_[position];
    const Value value = RowReader(cells_[position]).next();
    if (column.takes_empty_enum() && value == Value::text("")) return {};
    sql += fmt::format("t.{} = ", database_.quote(column.column().name));
    column.put(sql, value);
    sql += ',';
  }
  for (const std::size_t position : time_positions_) {
    if (!std::ranges::binary_search(change.mask, position))
      sql += fmt::format("t.{0} = t.{0},", database_.quote(columns_[position].column().name));
  }
  sql.pop_back();
  bool has_condition = false;
  key_.match({&change.key, 1}, Match::kExact, database_.longest_statement(), [&](const std::string& is_this) {
    sql += " WHERE " + is_this;
    has_condition = true;
    return true;
  });
  return has_condition ? sql : "";
}

}  // namespace tailrace::db::mysql
