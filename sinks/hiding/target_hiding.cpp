#include "sinks/hiding/target_hiding.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "sinks/delivery/rewind.h"
#include "sinks/hiding/out_of_reach.h"

namespace tailrace::sinks {

using Stage = HidingProgress::Stage;

TargetHiding::TargetHiding(const Route& route, Sink& sink, const AssessedTable& assessed,
                           const config::Options& table, const stream::Stream* stream, Seq offset)
    : route_(route),
      sink_(sink),
      sql_(capability<SqlSink>(sink)),
      assessed_(assessed),
      newest_(*assessed.spec.schema),
      table_(table),
      stream_(stream),
      offset_(furthest(sink, offset)),
      keeps_past_(table.flag("keep_hidden_past")),
      stored_(TargetState::of(sink, assessed.spec)),
      prepared_(prepared_version(stored_, assessed.spec, stream)),
      hiding_(sink, assessed.spec) {}

TargetHiding::Progress TargetHiding::carry_out(const std::function<void()>& commit) {
  commit_ = commit;
  // A new state folder does not know what an earlier one has copied.
  const std::vector<TracedColumn> hidden = hidden_columns(
      assessed_.spec.is_ours && !prepared_ ? table_.names("exclude") : std::vector<std::string>());
  hiding_.forget_lifted(newest_, hidden);
  Progress progress = Progress::kDone;
  std::vector<std::string> waiting;
  for (const TracedColumn& traced : hidden) {
    if (!assessed_.spec.is_ours) {
      hiding_.set(traced, {});
    } else if (sql_ == nullptr) {
      if (is_newly_hidden(traced)) hiding_.set(traced, {Stage::kInOtherRows, std::to_string(offset_)});
    } else if (is_due(traced)) {
      progress = std::max(progress, clear(traced, waiting));
    }
  }
  if (hiding_.has_changed()) commit();
  if (!waiting.empty()) throw must_choose(waiting);
  if (progress == Progress::kBeforeLoad && stream_->catalog().table(newest_.table_id).held_deletes > 0) {
    throw Error(
        Fault::kOperatorAction,
        fmt::format("target {} keeps its clear values, and gets no masked ones, while max_deletes holds "
                    "the table",
                    assessed_.spec.target.text()),
        "mend what makes the rows go missing; if they are really gone, run `tailrace resync "
        "--allow-deletes` with --table and this table");
  }
  return progress;
}

std::vector<TracedColumn> TargetHiding::hidden_columns(std::vector<std::string> more) const {
  for (const std::string& name : hiding_.open_columns()) {
    const auto is_copied = [&](const Column& column) {
      return source_name(column) == name && !is_mask(column);
    };
    if (std::ranges::none_of(newest_.columns, is_copied)) more.push_back(name);
  }
  return trace_hidden_columns(stream_, newest_, more);
}

bool TargetHiding::is_newly_hidden(const TracedColumn& traced) const {
  return prepared_ && traced.is_clear_in(*prepared_);
}

// What an earlier release has left is not touched unasked: `check` names it.
bool TargetHiding::is_due(const TracedColumn& traced) const {
  if (is_newly_hidden(traced)) return true;
  const HidingProgress::Entry* const recorded = hiding_.find(traced);
  if (recorded == nullptr) return !prepared_;
  return recorded->stage == Stage::kInCurrentRows || (recorded->stage == Stage::kInOtherRows && !keeps_past_);
}

// A column that leaves the key is cleared once the target has its new one, so that the rows can stay.
std::optional<TargetHiding::Progress> TargetHiding::put_off(const TracedColumn& traced,
                                                            const Columns& current, bool is_rewritten) {
  const bool awaits_backfill = !is_rewritten && (assessed_.state.ownership() == Ownership::kTakenOver ||
                                                 std::ranges::any_of(current, &ClearColumn::is_key));
  if (!awaits_backfill && is_scanned(traced)) return std::nullopt;
  if (is_rewritten) return Progress::kBeforeLoad;
  hiding_.set(traced, {Stage::kInCurrentRows, {}});
  return Progress::kLater;
}

TargetHiding::Progress TargetHiding::clear(const TracedColumn& traced, std::vector<std::string>& waiting) {
  const Columns columns = with_values(traced, false);
  Columns current = columns;
  std::erase_if(current, [](const ClearColumn& column) { return !column.is_current; });
  const bool is_rewritten = std::ranges::any_of(current, &ClearColumn::is_rewritten);
  const bool has_others = this->has_others(columns);
  const bool waits = has_others && !keeps_past_;
  // All that a history holds is its past from now on, so the choice is for its current versions too.
  const bool spares_current = stored_.load >= Load::kHistory && (has_others || keeps_past_);
  if (waits) waiting.push_back(traced.name);
  if (waits && (spares_current || has_ending_events(is_rewritten))) return Progress::kDone;

  bool has_rest = has_others || (spares_current && !columns.empty());
  if (!current.empty() && !spares_current) {
    if (const std::optional<Progress> later = put_off(traced, current, is_rewritten)) return *later;
    has_rest = !erase_current(current) || has_rest;
    if (has_rest && !waits && !keeps_past_) waiting.push_back(traced.name);
  }
  if (!has_rest) {
    hiding_.set(traced, {});
  } else if (is_newly_hidden(traced) || !current.empty()) {
    hiding_.set(traced, {Stage::kInOtherRows, values().last_row()});
  }
  commit_();
  return Progress::kDone;
}

// Returns false if values stay in rows that we may have written, and that the source no longer has.
bool TargetHiding::erase_current(const Columns& columns) {
  const bool spares_rows = may_have_foreign_rows(route_, assessed_.spec);
  const bool has_keys =
      std::ranges::all_of(columns, [&](const ClearColumn& each) { return values().can_find_by_key(each); });
  if (spares_rows && !has_keys) return false;
  for (const ClearColumn& column : columns) values().allow_null(column);
  // A row whose delete is yet to be loaded belongs to the past that is kept.
  if (keeps_past_ && has_keys && stored_.load == Load::kSoftDelete)
    values().mark_deleted_rows(cursor(), route_.stop);
  for (const ClearColumn& column : columns) {
    spares_rows ? values().erase_indexed(column, route_.stop) : values().erase(column, Extent::kCurrent);
    log::info(fmt::format(R"({}: table {}: the clear values of column "{}" leave target {})",
                          route_.describe(), newest_.name.text(), column.name, assessed_.spec.target.text()));
  }
  return !may_have_kept_rows() || std::ranges::none_of(columns, [&](const ClearColumn& each) {
    return values().has(each, Extent::kCurrent);
  });
}

TargetHiding::Columns TargetHiding::with_values(const TracedColumn& traced, bool takes_uncertain) {
  const HidingProgress::Entry* const recorded = hiding_.find(traced);
  Columns columns = values().find(traced, recorded);
  std::erase_if(columns, [&](const ClearColumn& column) {
    const bool is_kept_on_record = column.is_rewritten && recorded != nullptr;
    return (column.is_uncertain && !takes_uncertain && !is_kept_on_record) ||
           !values().has(column, Extent::kAll);
  });
  return columns;
}

// Whether any of the values is one that the source cannot give again.
bool TargetHiding::has_others(const Columns& columns) {
  if (columns.empty()) return false;
  if (std::ranges::any_of(columns,
                          [&](const ClearColumn& each) { return values().has(each, Extent::kOthers); }))
    return true;
  if (may_have_kept_rows() &&
      values().count_current_rows() > stream_->catalog().table(newest_.table_id).rows())
    return true;
  return has_ending_events(std::ranges::any_of(columns, &ClearColumn::is_rewritten));
}

// Under on_existing = "keep", a row of ours stays if its delete falls to a backfill. Without one, a row that
// the source lacks is another's.
bool TargetHiding::may_have_kept_rows() const {
  return route_.keeps_other_rows() && stream_ != nullptr &&
         (stored_.backfilled_at > 0 || !assessed_.state.is_whole() ||
          stream_->catalog().table(newest_.table_id).reset_rows > 0);
}

// The last event that the target has had.
Seq TargetHiding::cursor() const {
  return std::max(stored_.held_at().value_or(offset_), stored_.backfilled_at);
}

// Whether events that the target is yet to get will make past rows of current ones. So the outcome does not
// depend on how far the sink lags. The changes that a new mask causes are not meant.
bool TargetHiding::has_ending_events(bool is_rewritten) const {
  if (stream_ == nullptr || (stored_.load != Load::kHistory && stored_.load != Load::kSoftDelete))
    return false;
  const stream::Head head = stream_->log().head();
  const Seq after = std::max(cursor(), head.trimmed);
  const stream::Catalog& catalog = stream_->catalog();
  const Seq last = std::min(head.whole, catalog.table(newest_.table_id).last_seq);
  if (after >= last) return false;
  bool ends_rows = false;
  stream_->log().each(after, head.whole, [&](const Event& event) {
    const bool ends_version = event.label == Label::kChanged && stored_.load == Load::kHistory &&
                              !(is_rewritten && event.origin.scan);
    if (ends_rows || (!ends_version && event.label != Label::kDeleted && event.label != Label::kReset))
      return;
    const Schema& version = catalog.schema(event.schema);
    ends_rows = version.table_id == newest_.table_id && version.key_signature() == stored_.key;
  });
  return ends_rows;
}

// Whether the source has been read since the hiding, and has shown that it still has the rows.
bool TargetHiding::is_scanned(const TracedColumn& traced) const {
  const stream::TableState state = stream_->catalog().table(newest_.table_id);
  if (state.held_deletes > 0) return false;
  if (stream_->catalog().is_retired(newest_.table_id)) return true;
  return state.scan == stream::Scan::kNone && state.scanned_as != 0 &&
         !traced.is_clear_in(stream_->catalog().schema(state.scanned_as));
}

Error TargetHiding::must_choose(const std::vector<std::string>& names) const {
  std::vector<std::string> quoted;
  std::vector<std::string> commands;
  for (const std::string& name : names) {
    quoted.push_back('"' + name + '"');
    commands.push_back('`' + purge_command(route_, newest_, name) + '`');
  }
  return {Fault::kOperatorAction,
          fmt::format(
              "target {} waits, as it holds clear values of the hidden column{} {} that the source cannot "
              "give again",
              assessed_.spec.target.text(), names.size() == 1 ? "" : "s", join(quoted)),
          fmt::format("to erase them, run {}; to keep them, give the table keep_hidden_past = true",
                      join(commands, " and "))};
}

TargetHiding::Findings TargetHiding::inspect(const std::vector<std::string>& left_out) {
  Findings findings;
  if (!assessed_.spec.is_ours) return findings;
  std::vector<std::string> waiting;
  for (const TracedColumn& traced : hidden_columns(left_out)) {
    if (sql_ == nullptr) {
      for (const std::string& place : out_of_reach(route_, sink_, assessed_.spec, traced, stream_)) {
        findings.notes.push_back(fmt::format(
            R"({} may hold clear values of the hidden column "{}", and is out of Tailrace's reach)", place,
            traced.name));
      }
    } else if (!is_due(traced)) {
      inspect_leftovers(traced, findings);
    } else if (!keeps_past_ && has_others(with_values(traced, false))) {
      waiting.push_back(traced.name);
    }
  }
  if (!waiting.empty()) findings.problems.push_back(must_choose(waiting));
  return findings;
}

void TargetHiding::inspect_leftovers(const TracedColumn& traced, Findings& findings) {
  const std::string command = purge_command(route_, newest_, traced.name);
  const HidingProgress::Entry* const recorded = hiding_.find(traced);
  const bool is_recorded = recorded != nullptr;
  for (const ClearColumn& column : with_values(traced, true)) {
    const bool is_past = stored_.load != Load::kUpsert || !original_of_copy(column.name).empty();
    if (keeps_past_ && (is_past || route_.keeps_other_rows())) continue;
    // We have been through our own rows, so `purge` would find nothing more.
    if (is_recorded && may_have_foreign_rows(route_, assessed_.spec) && recorded->stage == Stage::kGone) {
      findings.notes.push_back(fmt::format(
          R"(column "{}" of target {} has values of the hidden column "{}" in rows that others may have written)",
          column.name, assessed_.spec.target.text(), traced.name));
      continue;
    }
    const bool is_certain = !column.is_uncertain && !(is_recorded && route_.keeps_other_rows());
    const std::string finding =
        fmt::format(R"(column "{}" of target {} {} clear values of the hidden column "{}")", column.name,
                    assessed_.spec.target.text(), is_certain ? "holds" : "may hold", traced.name);
    const std::string remedy =
        fmt::format("to erase them, run `{}`{}", command,
                    is_past ? "; to keep them, give the table keep_hidden_past = true" : "");
    if (is_certain) {
      findings.problems.emplace_back(Fault::kOperatorAction, finding, remedy);
    } else {
      findings.notes.push_back(fmt::format("{}; {}", finding, remedy));
    }
  }
}

ClearValues& TargetHiding::values() {
  return values_ ? *values_ : values_.emplace(*sql_, assessed_.spec, stream_);
}

}  // namespace tailrace::sinks
