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

struct RowCensus::Count {
  const AssessedTable* assessed = nullptr;
  stream::TableState state;
  Baseline baseline;
  bool is_emptied = false;
  bool is_unreadable = false;

  [[nodiscard]] TableId table() const { return assessed->spec.schema->table_id; }
  [[nodiscard]] std::uint64_t wanted() const { return surplus(state.rows(), baseline.left_out); }
  [[nodiscard]] std::uint64_t written() const { return surplus(rows_written(state), baseline.written); }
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
  std::vector<Count> counts = take_planned();
  leave_out_locked(counts);
  for (Count& each : counts) {
    found_empty_.erase(each.table());
    // A target that was never counted may come from an earlier release, which kept no tally of rejected rows.
    if (each.baseline.seq != 0 || each.state.rows() == 0) continue;
    each.baseline.left_out =
        std::max(each.baseline.left_out, count_quarantined(stream_, route_.sink.name, each.table()));
  }
  find_emptied(counts);
  for (Count& each : counts) {
    if (each.is_unreadable) {
      result.unreadable.push_back(each.table());
    } else if (each.is_emptied) {
      result.emptied.push_back(each.table());
    } else if (record(each)) {
      result.has_metadata = true;
    }
  }
  if (!is_due_) return result;
  is_due_ = false;
  // With very many tables, counting still takes a small share of the sink's time.
  next_at_ = Clock::now() + std::max<Clock::duration>(kCountEvery, 20 * (Clock::now() - began));
  if (began >= next_long_count_at_) next_long_count_at_ = began + kLongCountEvery;
  return result;
}

std::vector<RowCensus::Count> RowCensus::take_planned() {
  std::vector<Count> counts;
  for (auto& [table, state] : std::exchange(planned_, {})) {
    without_rows_.erase(table);
    const auto found = tables_.find(table);
    if (found == tables_.end() || found->second.state.phase() != TargetPhase::kStreaming ||
        stream_.catalog().is_retired(table))
      continue;
    const AssessedTable& assessed = found->second;
    Count each{
        .assessed = &assessed, .state = std::move(state), .baseline = Baseline::of(sink_, assessed.spec)};
    const bool is_long = each.baseline.had_rows && each.written() > kLongCount;
    const bool may_take_long = found_empty_.contains(table) || Clock::now() >= next_long_count_at_ ||
                               each.state.last_seq <= assessed.prepared_at;
    if (!is_long || may_take_long) counts.push_back(std::move(each));
  }
  return counts;
}

void RowCensus::leave_out_locked(std::vector<Count>& counts) {
  std::vector<const TargetSpec*> specs;
  for (const Count& each : counts) {
    if (each.state.rows() > 0) specs.push_back(&each.assessed->spec);
  }
  if (specs.empty()) return;
  const std::set<TableId> locked = reader_->find_locked(specs);
  std::erase_if(counts, [&](const Count& each) { return locked.contains(each.table()); });
}

void RowCensus::ask(std::vector<Count>& counts,
                    const std::function<std::optional<RowCount>(const Count&)>& query,
                    const std::function<void(Count&, std::uint64_t, const RowCount&)>& use) {
  std::vector<Count*> asked;
  std::vector<TargetCount> queries;
  for (Count& each : counts) {
    const std::optional<RowCount> rows = each.is_unreadable ? std::nullopt : query(each);
    if (!rows) continue;
    asked.push_back(&each);
    queries.push_back({&each.assessed->spec, *rows});
  }
  const std::vector<std::optional<std::uint64_t>> answers = reader_->count_each(queries);
  for (std::size_t at = 0; at < asked.size(); ++at) {
    const RowCount& rows = queries[at].rows;
    try {
      const std::optional<std::uint64_t> found =
          answers[at] ? answers[at] : reader_->count_rows(*queries[at].spec, rows);
      use(*asked[at], found.value_or(rows.limit), rows);
    } catch (const Error& error) {
      if (error.fault() == Fault::kTransient) throw;
      asked[at]->is_unreadable = true;
    }
  }
}

void RowCensus::find_emptied(std::vector<Count>& counts) {
  // Rows that were rejected may have been loaded since.
  const auto all_rows = [](const Count& each) -> std::optional<RowCount> {
    const std::uint64_t rows = each.state.rows();
    if (rows == 0 || each.assessed->holds_events || each.baseline.left_out < (rows + 1) / 2)
      return std::nullopt;
    return RowCount{.limit = rows, .only_current = true};
  };
  const auto older_rows = [](const Count& each) -> std::optional<RowCount> {
    if (each.wanted() == 0) return std::nullopt;
    if (!each.baseline.had_rows) return RowCount{.limit = 1};
    if (each.assessed->holds_events) return RowCount{.limit = 1, .last_seq = each.baseline.seq};
    return RowCount{.limit = each.written() + 1};
  };
  const auto wanted_rows = [](const Count& each) -> std::optional<RowCount> {
    if (!each.is_emptied || !each.baseline.had_rows || each.assessed->holds_events) return std::nullopt;
    return RowCount{.limit = each.wanted(), .only_current = true};
  };
  const auto judge = [](Count& each, std::uint64_t found, const RowCount& rows) {
    each.is_emptied = found < rows.limit;
  };
  ask(counts, all_rows, [](Count& each, std::uint64_t found, const RowCount& rows) {
    each.baseline.left_out = std::min(each.baseline.left_out, rows.limit - found);
  });
  ask(counts, older_rows, judge);
  ask(counts, wanted_rows, judge);
}

bool RowCensus::record(Count& count) {
  const stream::TableState& state = count.state;
  Baseline& baseline = count.baseline;
  baseline.seq = std::max(state.last_seq, count.assessed->state.backfilled_at);
  baseline.written = rows_written(state);
  baseline.had_rows = state.rows() > baseline.left_out;
  if (state.rows() == 0) without_rows_.insert(count.table());
  return state.last_seq > 0 && baseline.save(sink_, count.assessed->spec);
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
