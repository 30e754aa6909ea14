#include "capture/scan/scanner.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/log.h"
#include "capture/keyless/keyless_scan.h"
#include "capture/scan/inferred_deletes.h"
#include "model/row_id.h"

namespace tailrace::capture {
namespace {

// No further read begins while the others may hold this much.
constexpr std::size_t kReadAheadBytes = std::size_t{14} << 20U;
constexpr std::size_t kMostTablesAtOnce = 32;

bool can_scan(const Table& table) { return table.progress.is_scanning() && table.is_ready(); }

void show_progress(const Context& context, const Table& table) {
  const std::uint64_t estimate = table.plan.info.estimated_rows;
  log::show_progress(fmt::format("{}: scanning {}: {} rows{}", context.source.name, table.plan.name.text(),
                                 table.scan.rows,
                                 estimate > table.scan.rows ? fmt::format(" of about {}", estimate) : ""));
}

// Deletes the rows that were not reported since the scan began.
void report_scan_end(const Context& context, Table& table, Deletes deletes) {
  if (!table.progress.partitions.empty()) {  // One may have gone since the catalog was read.
    const std::optional<db::TableInfo> now = context.database.find_table(table.plan.name);
    if (now && now->id == table.plan.info.id)
      notice_dropped_partitions(table, now->partitions, context.builder);
  }
  context.builder.batch().origin({.time = wall_clock(), .scan = true});
  context.builder.batch().scan_end(
      table.schema->id, deletes == Deletes::kTrusted ? DeleteLimit() : scan_limit(table, context.stream));
  finish_scan(context.builder, table);
}

// Comes once the end of the scan is durable.
void conclude_scan(const Context& context, Table& table) {
  table.begin_rest();
  if (table.has_fresh_scan()) table.whole_at = table.scan.began_at;
  const stream::TableState state = context.stream.catalog().table(table.schema->table_id);
  if (state.held_deletes == 0) {
    accept_selection(table, context.builder);
  } else {
    table.trouble = stream::DeletesHeld("the scan found", state.held_deletes, state.rows_before_scan);
  }
  if (state.scans_begun == (is_numbered(*table.stored) ? 2U : 1U)) {  // Without a key, each begins twice.
    log::info(fmt::format("source \"{}\": table {}: first load read, {} rows", context.source.name,
                          table.plan.name.text(), state.rows()));
  }
}

std::shared_ptr<TableScan> open_scan(ScanContext& context, Strategy& strategy, Table& table) {
  if (strategy.replaces_rows()) return reload_scan(context, strategy, table);
  return is_numbered(*table.stored) ? keyless_scan(context, strategy, table)
                                    : chunked_scan(context, strategy, table);
}

}  // namespace

Scanner::Scanner(const Context& context, Tables& tables, const Strategies& strategies)
    : context_(context),
      tables_(tables),
      strategies_(strategies),
      rate_limiter_(context.source.options),
      workers_(context),
      shared_{.capture = context, .rate_limiter = rate_limiter_, .workers = workers_} {}

bool Scanner::has_scans() const {
  return std::ranges::any_of(tables_, [](const auto& each) { return can_scan(each.second); });
}

// The next reads begin before the finished ones are reported, which may have to wait for the merge stage.
Scanner::Turn Scanner::take_turn() {
  const std::vector<Table*> tables = due_tables();
  if (workers_.are_lacking()) workers_.read_here();
  std::set<std::string> to_pass;
  for (const Table* table : tables) {
    if (table->scan.reads && table->scan.reads->collect()) to_pass.insert(table->plan.strategy());
  }
  prepare(tables);
  begin_reads(tables);
  workers_.tend();
  for (const std::string& name : to_pass) strategies_.at(name)->pass_reads();

  Turn turn;
  std::vector<Ending> endings;
  for (Table* table : tables) turn.has_more = report(*table, endings) || turn.has_more;
  if (turn.has_more) context_.builder.flush();
  turn.has_more = turn.has_more || workers_.are_lacking();
  turn.has_ended_scan = !endings.empty();
  if (turn.has_ended_scan) end_scans(std::move(endings));
  context_.pending.forget_ended();
  return turn;
}

std::vector<Table*> Scanner::due_tables() {
  std::vector<Table*> due;
  for (auto& [name, table] : tables_) {
    if (can_scan(table)) {
      due.push_back(&table);
    } else {
      table.scan.reads.reset();
    }
  }
  // Tables take turns, so that a large one holds up no small one.
  std::ranges::rotate(
      due, std::ranges::find_if(due, [&](const Table* table) { return last_begun_ < table->plan.name; }));
  return due;
}

void Scanner::prepare(const std::vector<Table*>& tables) {
  std::map<std::string, std::vector<Table*>> unprepared;
  for (Table* table : tables) {
    // A scan that has read nothing yet can serve a rescan that was requested since it began. It must begin
    // again for that, so that the keys which were reported meanwhile do not count as seen.
    if (table->progress.owes_scan() && table->is_scan_ahead() && !table->puts_off_read()) {
      const bool is_locked = table->scan.is_locked;
      table->begin_scan(context_.builder);
      table->scan.is_locked = is_locked;
    }
    if (!table->scan.prepared) unprepared[table->plan.strategy()].push_back(table);
    table->scan.prepared = true;
  }
  for (const auto& [name, users] : unprepared) strategies_.at(name)->prepare_scans(users);
}

void Scanner::begin_reads(const std::vector<Table*>& tables) {
  std::size_t bytes = 0;
  std::size_t reading = 0;
  for (const Table* table : tables) {
    if (!table->scan.reads) continue;
    bytes += table->scan.reads->bytes();
    ++reading;
  }
  for (Table* table : tables) {
    // Waiting for all that a reload has spent since our last read could take for as long as that lasts.
    if (Clock::now() < std::min(next_read_at_, rate_limiter_.ready_at())) return;
    const bool is_new = table->scan.reads == nullptr;
    if (bytes >= kReadAheadBytes && (is_new || !table->scan.reads->is_awaited())) continue;
    const std::size_t before = is_new ? 0 : table->scan.reads->bytes();
    if ((is_new && reading >= kMostTablesAtOnce) || !begin_read(*table)) continue;
    bytes += std::max(before, table->scan.reads->bytes()) - before;
    if (is_new) ++reading;
    last_begun_ = table->plan.name;
    next_read_at_ = rate_limiter_.ready_at();
  }
}

bool Scanner::begin_read(Table& table) {
  const std::shared_ptr<TableScan> under_way = table.scan.reads;
  const auto may_read = [&] {
    return can_scan(table) && table.scan.prepared && table.scan.reads == under_way;
  };
  if (!may_read() || (under_way ? !under_way->wants_read() : table.puts_off_read())) return false;
  Strategy& strategy = strategy_of(table);
  std::optional<ReadTerms> terms = strategy.begin_read(table);
  if (!terms || !may_read()) return false;  // It may have read its log.
  if (!under_way) table.scan.reads = open_scan(shared_, strategy, table);
  workers_.submit(table.scan.reads->begin_read(std::move(*terms)));
  return true;
}

bool Scanner::report(Table& table, std::vector<Ending>& endings) {
  const std::shared_ptr<TableScan> scan = table.scan.reads;
  if (!scan) return false;
  const std::uint64_t rows_before = table.scan.rows;
  scan->count_progress();
  const ScanStep step = can_scan(table) ? scan->report() : ScanStep::kDiscarded;
  if (table.scan.rows != rows_before) show_progress(context_, table);
  if (step >= ScanStep::kDiscarded) table.scan.reads.reset();
  if (step > ScanStep::kDiscarded) endings.push_back({&table, step});
  return step != ScanStep::kWaits;
}

void Scanner::end_scans(std::vector<Ending> endings) {
  // Its transform may have stopped a table at one of its last rows.
  std::erase_if(
      endings, [](const Ending& each) { return each.step != ScanStep::kReplaced && !each.table->is_live(); });
  for (const auto& [table, step] : endings) {
    if (step == ScanStep::kReplaced) continue;
    report_scan_end(context_, *table, step == ScanStep::kEndsTrusted ? Deletes::kTrusted : Deletes::kGuarded);
  }
  context_.builder.sync();
  log::show_progress({});
  for (const Ending& each : endings) {
    conclude_scan(context_, *each.table);
    strategy_of(*each.table).after_scan(*each.table);
  }
}

}  // namespace tailrace::capture
