#include "capture/keyless/keyless_scan.h"

#include <algorithm>
#include <memory>

#include "base/bytes.h"
#include "capture/keyless/pending_rows.h"
#include "capture/scan/inferred_deletes.h"
#include "model/row_id.h"

namespace tailrace::capture {
namespace {

class KeylessScan final : public TableScan {
 public:
  KeylessScan(ScanContext& context, Strategy& strategy, Table& table)
      : TableScan(context, strategy, table),
        version_(table.stored),
        rows_(std::make_shared<PendingRows>(context.capture.config.state_dir)),
        changes_(context.capture.pending.watch(*table.schema)) {
    table.scan.pending_rows = rows_;
  }

  [[nodiscard]] bool is_awaited() const override { return turn_ != nullptr; }
  void count_progress() override { table().scan.rows = read_->row_count(); }

 private:
  std::shared_ptr<Read> make_read(ReadTerms terms) override {
    builder().flush();  // What the log has reported so far is heard before this read begins.
    rows_->begin_read();
    ++reads_;
    read_ = std::make_shared<WholeRead>(table(), std::move(terms), context().rate_limiter,
                                        context().capture.config.state_dir);
    return read_;
  }

  // The rows are counted a block at a time, and the log goes on in between.
  ScanStep report_read(Read& read, ChangedKeys& /*changes*/) override {
    constexpr int kMostReads = 5;
    if (changes_->has_all()) return ScanStep::kDiscarded;
    if (!take_turn_to_count()) return ScanStep::kWaits;
    try {
      count_rows(read_->rows().take_block());
    } catch (const Error& error) {
      return fail(read, error);
    }
    if (!read_->rows().empty()) return ScanStep::kGoesOn;
    builder().flush();
    rows_->tie(read_->tie(), static_cast<std::int64_t>(read_->row_count()));
    rows_->end_read();
    drop_first_read();
    if (!rows_->has_doubts()) return end();
    if (reads_ < kMostReads) return ScanStep::kGoesOn;
    return fail(read, {Fault::kOperatorAction,
                       "it has no key, and equal rows changed during each try to tie its read to the log",
                       R"(it is tried again; or give it a key, or use capture = "compare")"});
  }

  // Counting takes much memory, so large tables do it one after another.
  bool take_turn_to_count() {
    if (!read_->rows().has_spilled() || turn_) return true;
    if (!context().counting.expired()) return false;
    turn_ = std::make_shared<bool>();
    context().counting = turn_;
    return true;
  }

  void count_rows(const std::string& block) {
    transform::Evaluator& evaluator = *table().evaluator;
    KeylessRow counted;
    std::string no_key;
    for (ByteReader in(block); !in.done();) {
      const std::string_view row = in.string();
      table().key_of(row, no_key);  // It refuses a row that is too large.
      const transform::Outcome& outcome = evaluator.apply(row, began_at_);
      if (outcome.disposition == transform::RowDisposition::kStops) throw evaluator.stop_error({});
      counted.assign(evaluator.transform()->output, outcome);
      if (!counted.key.empty()) rows_->add(counted);
    }
  }

  ScanStep end() {
    recover();
    builder().sync();
    const stream::TableState before = context().capture.stream.catalog().table(version_->table_id);
    const std::uint64_t rows = report_rows();
    return has_kept_enough(before, rows) ? ScanStep::kEndsTrusted : ScanStep::kEndsGuarded;
  }

  // Returns how many of the rows go on. The log is not read meanwhile, since they are counted as of its
  // place.
  std::uint64_t report_rows() {
    BatchBuilder& out = builder();
    const Origin origin{.time = wall_clock(), .scan = true};
    // The scan begins anew for the merge stage, so that no number counts as seen because the log has used it.
    out.batch().origin(origin);
    out.batch().scan_begin(version_->id);
    out.flush();
    out.batch().origin(origin);
    std::uint64_t rows = 0;
    rows_->each([&](KeylessRow& row, std::int64_t count) {
      for (RowNumber number = 1; std::cmp_less_equal(number, count); ++number) {
        set_row_number(row.key, number);
        set_row_number(*version_, row.row, number);
        row.report(version_->id, out.batch());
        if (!is_of_held_row(row.key)) ++rows;
        if (out.batch().weight() < BatchBuilder::kSendWeight) continue;
        out.flush();
        check_stop(context().capture.stop);
        out.batch().origin(origin);
      }
    });
    out.flush();
    return rows;
  }

  // A row that was updated is a deleted one and a new one, so max_deletes counts only how many fewer there
  // are. New rows excuse nothing if the source is another database, or if deletes are held already.
  [[nodiscard]] bool has_kept_enough(const stream::TableState& before, std::uint64_t rows) const {
    const DeleteLimit limit = scan_limit(table(), context().capture.stream);
    const std::uint64_t had = std::min(before.rows_before_scan, before.rows());
    return limit.has_floor && before.held_deletes == 0 && limit.allows(had - std::min(had, rows), had);
  }

  SchemaPtr version_;
  Instant began_at_ = wall_clock();
  std::shared_ptr<PendingRows> rows_;
  std::shared_ptr<ChangedKeys> changes_;  // Since the first read.
  std::shared_ptr<WholeRead> read_;
  int reads_ = 0;
  std::shared_ptr<void> turn_;
};

}  // namespace

std::shared_ptr<TableScan> keyless_scan(ScanContext& context, Strategy& strategy, Table& table) {
  return std::make_shared<KeylessScan>(context, strategy, table);
}

}  // namespace tailrace::capture
