#include "sinks/delivery/row_census.h"

#include <algorithm>

#include "base/tagged.h"
#include "base/text.h"
#include "sinks/quarantine/quarantine.h"

namespace tailrace::sinks {
namespace {

constexpr std::chrono::seconds kCountEvery(10);
// A count past this many rows would slow the loading of a backlog, so it comes less often.
constexpr std::uint64_t kLongCount = 10'000;
constexpr std::chrono::seconds kLongCountEvery(60);

std::uint64_t rows_written(const stream::TableState& state) {
  return state.counts[Label::kNew] + state.counts[Label::kChanged] + state.counts[Label::kDeleted];
}

std::uint64_t surplus(std::uint64_t some, std::uint64_t over) { return some - std::min(some, over); }

}  // namespace

// Where a table stood when its target was last counted.
struct RowCensus::Baseline {
  Seq seq = 0;
  std::uint64_t written = 0;
  bool had_rows = false;
  std::uint64_t left_out = 0;  // At most this many of the table's rows are rightly missing from the target.

  static std::string name_for(const TargetSpec& spec) {
    return "count/" + digest(TargetState::name_for(spec));
  }

  static Baseline of(const Sink& sink, const TargetSpec& spec) {
    auto [lineage, baseline] = decode_record<std::pair<std::string, Baseline>>(sink.metadata(name_for(spec)));
    return lineage == spec.lineage ? baseline : Baseline{};
  }

  // Returns whether that is a change.
  bool save(Sink& sink, const TargetSpec& spec) const {
    const std::string record = encode_record(std::pair(spec.lineage, *this));
    if (sink.metadata(name_for(spec)) == record) return false;
    sink.set_metadata(name_for(spec), record);
    return true;
  }

  static void fields(auto& self, auto& field) {
    field(1, self.seq);
    field(2, self.written);
    field(3, self.had_rows);
    field(4, self.left_out);
  }
};

RowCensus::RowCensus(const Route& route, Sink& sink, const stream::Stream& stream,
                     const std::map<TableId, AssessedTable>& tables)
    : route_(route),
      sink_(sink),
      reader_(sink.keeps_events() ? nullptr : capability<ReadBack>(sink)),
      stream_(stream),
      tables_(tables),
      next_long_count_at_(Clock::now() + kLongCountEvery) {}

void RowCensus::watch(const AssessedTable& assessed) {
  if (reader_ == nullptr) return;
  const TableId table = assessed.spec.schema->table_id;
  if (!Baseline::of(sink_, assessed.spec).had_rows) without_rows_.insert(table);
  if (!assessed.has_rows) found_empty_.insert(table);
}

// A checkpoint publishes the states before the head, so a state that does not pass `whole` is the one there.
void RowCensus::plan(Seq whole) {
  planned_.clear();
  if (reader_ == nullptr) return;
  if (Clock::now() >= next_at_) is_due_ = true;
  const auto consider = [&](TableId table) {
    stream::TableState state = stream_.catalog().table(table);
    if (state.last_seq <= whole && (is_due_ || state.rows() > 0)) planned_.emplace(table, std::move(state));
  };
  if (is_due_) {
    for (const auto& [table, assessed] : tables_) consider(table);
  } else {
    for (const TableId table : without_rows_) consider(table);
  }
}

RowCensus::Result RowCensus::count() {
  const Clock::time_point began = Clock::now();
  Result result;
  for (const auto& [table, state] : std::exchange(planned_, {})) {
    without_rows_.erase(table);
    const auto assessed = tables_.find(table);
    if (assessed == tables_.end() || assessed->second.state.phase() != TargetPhase::kStreaming ||
        stream_.catalog().is_retired(table))
      continue;
    try {
      count_table(assessed->second, state, result);
    } catch (const Error& error) {
      if (error.fault() == Fault::kTransient) throw;
      result.unreadable.push_back(table);
    }
  }
  if (!is_due_) return result;
  is_due_ = false;
  // With very many tables, counting still takes a small share of the sink's time.
  next_at_ = Clock::now() + std::max<Clock::duration>(kCountEvery, 20 * (Clock::now() - began));
  if (began >= next_long_count_at_) next_long_count_at_ = began + kLongCountEvery;
  return result;
}

void RowCensus::count_table(const AssessedTable& assessed, const stream::TableState& state, Result& result) {
  const TableId table = assessed.spec.schema->table_id;
  Baseline baseline = Baseline::of(sink_, assessed.spec);
  const bool is_long = baseline.had_rows && surplus(rows_written(state), baseline.written) > kLongCount;
  const bool may_take_long = found_empty_.contains(table) || Clock::now() >= next_long_count_at_ ||
                             state.last_seq <= assessed.prepared_at;
  if ((is_long && !may_take_long) || (state.rows() > 0 && reader_->is_locked(assessed.spec))) return;
  found_empty_.erase(table);
  // A target that was never counted may come from an earlier release, which kept no tally of rejected rows.
  if (baseline.seq == 0 && state.rows() > 0)
    baseline.left_out = std::max(baseline.left_out, count_quarantined(stream_, route_.sink.name, table));
  if (is_emptied(assessed, state, baseline)) {
    result.emptied.push_back(table);
    return;
  }
  baseline.seq = std::max(state.last_seq, assessed.state.backfilled_at);
  baseline.written = rows_written(state);
  baseline.had_rows = state.rows() > baseline.left_out;
  if (state.rows() == 0) without_rows_.insert(table);
  if (state.last_seq > 0 && baseline.save(sink_, assessed.spec)) result.has_metadata = true;
}

bool RowCensus::is_emptied(const AssessedTable& assessed, const stream::TableState& state,
                           Baseline& baseline) {
  const std::uint64_t rows = state.rows();
  if (rows == 0) return false;
  const auto has_fewer = [&](const RowCount& query) {
    return reader_->count_rows(assessed.spec, query).value_or(query.limit) < query.limit;
  };
  // Rows that were rejected may have been loaded since.
  if (!assessed.holds_events && baseline.left_out >= (rows + 1) / 2) {
    const std::uint64_t found =
        reader_->count_rows(assessed.spec, {.limit = rows, .only_current = true}).value_or(rows);
    baseline.left_out = std::min(baseline.left_out, rows - found);
  }
  const std::uint64_t wanted = surplus(rows, baseline.left_out);
  if (wanted == 0) return false;
  if (!baseline.had_rows) return has_fewer({.limit = 1});
  if (assessed.holds_events) return has_fewer({.limit = 1, .last_seq = baseline.seq});
  const std::uint64_t written = surplus(rows_written(state), baseline.written);
  return has_fewer({.limit = written + 1}) && has_fewer({.limit = wanted, .only_current = true});
}

// Whatever keeps rows out of the target now, such as a trigger of the user's, would do so after another
// backfill.
void RowCensus::record_backfill(const AssessedTable& assessed, const stream::TableState& state, Seq seq) {
  if (reader_ == nullptr) return;
  const std::uint64_t rows = state.rows();
  const std::uint64_t found =
      reader_->count_rows(assessed.spec, {.limit = rows, .only_current = true}).value_or(rows);
  Baseline{.seq = seq, .written = rows_written(state), .had_rows = found > 0, .left_out = rows - found}.save(
      sink_, assessed.spec);
  found_empty_.erase(assessed.spec.schema->table_id);
}

void RowCensus::count_rejection(Sink& sink, const TargetSpec& spec) {
  if (sink.keeps_events()) return;
  Baseline baseline = Baseline::of(sink, spec);
  ++baseline.left_out;
  baseline.save(sink, spec);
}

}  // namespace tailrace::sinks
