#include "db/postgres/write/queued_writes.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "db/postgres/write/updates.h"

namespace tailrace::db::postgres {
namespace {

// The server runs one statement while the next is encoded.
constexpr std::size_t kStatementRows = 2000;
constexpr std::size_t kStatementBytes = std::size_t{1} << 20U;

// Fewer rows are upserted, so that a quiet table needs one prepared statement and never a second try.
constexpr std::size_t kRowsWorthAShortcut = 16;

std::size_t rows_for_one_statement(std::span<const Change> changes) {
  std::size_t rows = 0;
  for (std::size_t bytes = 0; rows < std::min(changes.size(), kStatementRows) && bytes < kStatementBytes;
       ++rows)
    bytes += changes[rows].row.size();
  return rows;
}

}  // namespace

QueuedWrites::QueuedWrites(Postgres& database, std::uint32_t table_id, WritePlan& plan,
                           const ForeignKeys& foreign_keys)
    : database_(database),
      pipeline_(database.connection().pipeline()),
      table_id_(table_id),
      plan_(plan),
      foreign_keys_(foreign_keys),
      new_rows_(database.new_rows(table_id)) {}

void QueuedWrites::clear() {
  foreign_keys_.queue_bypass();
  pipeline_.queue(plan_.clear, {}, {});
  foreign_keys_.queue_check();
}

void QueuedWrites::remove(const std::vector<std::string>& keys) {
  foreign_keys_.queue_bypass();
  queue(plan_.remove, keys);
  foreign_keys_.queue_check();
}

void QueuedWrites::stamp(std::span<const Change> changes, const std::string& sql) {
  foreign_keys_.queue_bypass();
  queue_variant(sql, arrays(plan_.row, changes, &Change::row));
}

void QueuedWrites::upsert(std::span<const Change> changes, bool probably_new) {
  foreign_keys_.queue_bypass();
  row_counts_->next_turn();
  while (!changes.empty()) {
    // A deferrable constraint lets the rows of one statement trade their values.
    const std::size_t rows = plan_.deferred.empty() ? rows_for_one_statement(changes) : changes.size();
    upsert_some(changes.first(rows), probably_new);
    changes = changes.subspan(rows);
  }
}

void QueuedWrites::upsert_some(std::span<const Change> changes, bool probably_new) {
  const bool is_many = changes.size() >= kRowsWorthAShortcut;
  const bool only_updates = !probably_new && !only_inserts() && !plan_.update.empty() &&
                            !row_counts_->is_active() && (is_many || has_wide_row(changes));
  std::vector<std::string> columns;
  if (!only_updates || !plan_.deferred.empty()) columns = arrays(plan_.row, changes, &Change::row);
  for (const WritePlan::Lossy& each : plan_.lossy)
    queue(each.find_loss, arrays_at(plan_.row, {&each.position, 1}, changes), {.rows = 0});
  if (only_updates) {
    for (const Update& update : updates_for(plan_, changes))
      queue_variant(update.sql, update.columns, {.rows = update.rows, .shortcut = row_counts_});
  } else if (only_inserts()) {
    pipeline_.queue(plan_.insert, columns, {.generation = 0});
  } else if (probably_new && is_many && !plan_.lacks_arbiter && !pipeline_.plain_inserts()->is_active()) {
    pipeline_.queue(plan_.insert, columns, {.generation = 0, .shortcut = pipeline_.plain_inserts()});
  } else {
    queue_upsert(columns, changes.size());
  }
  for (const WritePlan::Deferred& each : plan_.deferred) queue(each.find_twin, columns, {.rows = 0});
}

void QueuedWrites::queue_upsert(const std::vector<std::string>& columns, std::size_t rows) {
  const bool may_fold = !plan_.find_folded.empty();
  const bool counts = may_fold && !plan_.lacks_arbiter && !row_counts_->is_active();
  if (plan_.lacks_arbiter) {
    if (!plan_.update.empty()) queue(plan_.update, columns);
    queue(plan_.upsert, columns);
  } else if (counts) {
    pipeline_.queue(plan_.upsert, columns, {.rows = rows, .generation = 0, .shortcut = row_counts_});
  } else {
    pipeline_.queue(plan_.upsert, columns, {.generation = 0});
  }
  if (may_fold && !counts) queue(plan_.find_folded, columns, {.rows = 0});
}

// For a statement that looks rows up. A plan that was made for a tiny table may read all of it for each key,
// and only ANALYZE would replace it. So it is made anew as the table grows, and now and then in case others
// fill it, which the tables do not all do at once.
void QueuedWrites::queue(const std::string& sql, std::span<const std::string> columns, QueueOptions options) {
  constexpr std::uint64_t kRowsPerPlan = 2000;
  options.generation = (new_rows_ / kRowsPerPlan) + plan_period();
  pipeline_.queue(sql, columns, options);
}

// Masks and conditions give a table any number of statements, and the plan of each has a part for every
// partition. So only the first few of each period are prepared.
void QueuedWrites::queue_variant(const std::string& sql, std::span<const std::string> columns,
                                 QueueOptions options) {
  constexpr std::size_t kMostPreparedVariants = 12;
  if (const std::uint64_t period = plan_period(); period != variants_period_) {
    variants_period_ = period;
    prepared_variants_.clear();
  }
  if (prepared_variants_.size() < kMostPreparedVariants) prepared_variants_.insert(sql);
  if (prepared_variants_.contains(sql)) {
    queue(sql, columns, std::move(options));
  } else {
    pipeline_.queue(sql, columns, options);
  }
}

std::uint64_t QueuedWrites::plan_period() const {
  constexpr std::uint64_t kSecondsPerPlan = 120;
  const auto seconds = static_cast<std::uint64_t>(
      std::chrono::duration_cast<std::chrono::seconds>(Clock::now().time_since_epoch()).count());
  return (seconds + table_id_) / kSecondsPerPlan;
}

bool QueuedWrites::only_inserts() const {
  return plan_.key.empty() || database_.tables_without_key().contains(table_id_);
}

bool QueuedWrites::is_worth_copying(std::span<const Change> changes) const {
  constexpr std::chrono::microseconds kOverhead(500);
  constexpr std::chrono::nanoseconds kSavedPerRow(700);
  constexpr std::chrono::nanoseconds kSavedPerByte(2);
  if (plan_.copy.empty()) return false;
  std::int64_t bytes = 0;
  for (const Change& change : changes) bytes += std::ssize(change.row);
  // One to empty the queue and two for COPY, and two each to set and undo a savepoint or a role.
  const int trips = 3 + (plan_.may_collide ? 2 : 0) + (foreign_keys_.are_known() ? 2 : 0);
  return (kSavedPerRow * std::ssize(changes)) + (kSavedPerByte * bytes) >
         kOverhead + (database_.connection().round_trip() * trips);
}

}  // namespace tailrace::db::postgres
