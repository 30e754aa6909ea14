#include "capture/keyless/keyless_scan.h"

#include <algorithm>
#include <memory>

#include "capture/keyless/pending_rows.h"
#include "capture/scan/inferred_deletes.h"
#include "capture/scan/scanner.h"
#include "model/row_id.h"

namespace tailrace::capture {
namespace {

class KeylessScan {
 public:
  KeylessScan(const Context& context, Strategy& strategy, Table& table)
      : context_(context),
        strategy_(strategy),
        table_(table),
        version_(table.stored),
        rows_(std::make_shared<PendingRows>(context.config.state_dir)) {}

  bool run() {
    constexpr int kRestPerFailure = 10;
    const Clock::time_point began = Clock::now();
    try {
      if (!count_rows()) return false;
    } catch (const Error& error) {
      if (is_in_strategy_) throw;
      table_.scan.prepared = false;
      table_.fail(error);
      // Each try reads the whole table again.
      table_.retry_at = std::max(table_.retry_at, Clock::now() + (kRestPerFailure * (Clock::now() - began)));
      return false;
    }
    table_.trouble.reset();
    table_.retry_at = {};
    table_.record_first_chunk();
    context_.builder.sync();
    const stream::TableState before = context_.stream.catalog().table(version_->table_id);
    const std::uint64_t rows = report_rows();
    end_scan(context_, table_, has_kept_enough(before, rows) ? Deletes::kTrusted : Deletes::kGuarded);
    return true;
  }

 private:
  // Returns false if the table was emptied or altered meanwhile, or if its strategy is not ready.
  bool count_rows() {
    constexpr int kMostReads = 5;
    if (!table_.scan.prepared) strategy_.prepare_scan(table_);
    table_.scan.prepared = true;
    table_.scan.pending_rows = rows_;
    for (int reads = 0; reads == 0 || rows_->has_doubts(); ++reads) {
      if (reads == kMostReads) {
        throw Error(Fault::kOperatorAction,
                    "it has no key, and equal rows changed during each try to tie its read to the log",
                    R"(it is tried again; or give it a key, or use capture = "compare")");
      }
      Chunk none;
      is_in_strategy_ = true;
      const bool is_kept = strategy_.read_chunk(table_, none, [&] { read_at_snapshot(); });
      context_.builder.flush();
      is_in_strategy_ = false;
      if (!is_kept || table_.phase != Phase::kFollowing || table_.stored != version_ ||
          table_.scan.pending_rows.expired())
        return false;
      rows_->end_read();
    }
    return true;
  }

  void read_at_snapshot() {
    context_.builder.flush();  // What the log has reported so far is heard before this read begins.
    is_in_strategy_ = false;
    rows_->begin_read();
    LogTie tie = strategy_.read_at_snapshot(table_, [&] { read(); });
    rows_->tie(std::move(tie), static_cast<std::int64_t>(table_.scan.rows));
    confirm_hiding(context_.database, table_.plan);
    is_in_strategy_ = true;
  }

  void read() {
    constexpr std::size_t kRowsPerPause = 50'000;
    const std::size_t burst = std::min(context_.rate_limiter.burst(), kRowsPerPause);
    transform::Evaluator& evaluator = *table_.evaluator;
    const Instant now = wall_clock();
    Clock::time_point began = Clock::now();
    KeylessRow counted;
    std::string no_key;
    table_.scan.rows = 0;
    context_.database.reader(table_.plan.info, *table_.schema)->read_where({}, [&](std::string_view row) {
      table_.key_of(row, no_key);  // It refuses a row that is too large.
      const transform::Outcome& outcome = evaluator.apply(row, now);
      if (outcome.disposition == transform::RowDisposition::kStops) throw evaluator.stop_error({});
      counted.assign(evaluator.transform()->output, outcome);
      if (!counted.key.empty()) rows_->add(counted);
      if (++table_.scan.rows % burst == 0) {
        show_progress(context_, table_);
        context_.rate_limiter.spend(burst, began);
        pause_for(context_.rate_limiter.ready_at() - Clock::now(), context_.stop);
        began = Clock::now();
      }
      return true;
    });
    context_.rate_limiter.spend(table_.scan.rows % burst, began);
  }

  // Returns how many of the rows go on. The log is not read meanwhile, since they are counted as of its
  // place.
  std::uint64_t report_rows() {
    BatchBuilder& builder = context_.builder;
    const Origin origin{.time = wall_clock(), .scan = true};
    // The scan begins anew for the merge stage, so that no number counts as seen because the log has used it.
    builder.batch().origin(origin);
    builder.batch().scan_begin(version_->id);
    builder.flush();
    builder.batch().origin(origin);
    std::uint64_t rows = 0;
    rows_->each([&](KeylessRow& row, std::int64_t count) {
      for (RowNumber number = 1; std::cmp_less_equal(number, count); ++number) {
        set_row_number(row.key, number);
        set_row_number(*version_, row.row, number);
        row.report(version_->id, builder.batch());
        if (!is_of_held_row(row.key)) ++rows;
        if (builder.batch().weight() < BatchBuilder::kSendWeight) continue;
        builder.flush();
        check_stop(context_.stop);
        builder.batch().origin(origin);
      }
    });
    builder.flush();
    return rows;
  }

  // A row that was updated is a deleted one and a new one, so max_deletes counts only how many fewer there
  // are. New rows excuse nothing if the source is another database, or if deletes are held already.
  [[nodiscard]] bool has_kept_enough(const stream::TableState& before, std::uint64_t rows) const {
    const DeleteLimit limit = scan_limit(table_, context_.stream);
    const std::uint64_t had = std::min(before.rows_before_scan, before.rows());
    return limit.has_floor && before.held_deletes == 0 && limit.allows(had - std::min(had, rows), had);
  }

  const Context& context_;
  Strategy& strategy_;
  Table& table_;
  SchemaPtr version_;
  std::shared_ptr<PendingRows> rows_;
  bool is_in_strategy_ = false;  // Faults of the strategy are the source's, not this table's.
};

}  // namespace

bool scan_keyless(const Context& context, Strategy& strategy, Table& table) {
  if (must_wait_for_lock(context, table)) return false;
  if (table.progress.owes_scan()) table.begin_scan(context.builder);
  return KeylessScan(context, strategy, table).run();
}

}  // namespace tailrace::capture
