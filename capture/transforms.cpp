#include "capture/transforms.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "capture/scan/inferred_deletes.h"
#include "model/row.h"
#include "model/row_id.h"

namespace tailrace::capture {

using transform::Outcome;
using transform::RowDisposition;

void Transforms::prepare(Table& table, bool is_fresh) {
  const transform::TransformPlanPtr& transform = table.plan.transform;
  rereader_.follow_table(table.plan);
  if (!transform) table.evaluator.reset();
  if (transform &&
      (!table.evaluator || table.evaluator->transform()->output.transform != transform->output.transform)) {
    table.evaluator = std::make_shared<transform::Evaluator>(transform);
    for (transform::Reference& reference : table.evaluator->references()) references_.share(reference);
  }
  if (transform) {
    rereader_.follow(table.schema->id, table.evaluator->transform());
    for (transform::Reference& reference : table.evaluator->references()) {
      if (!is_fresh && table.is_live() && reference.due_at() > Clock::now()) continue;
      has_read_references_ = true;
      references_.read_once(reference, context_.database);
    }
  }
  const std::string_view key = table.progress.stopped_by;
  if (transform && !key.empty() && table.progress.stopped_as == table.schema->id) {
    std::optional<Error> error;
    context_.database.reader(table.plan.info, *table.schema)->read_keys({&key, 1}, [&](std::string_view row) {
      if (table.evaluator->apply(row, wall_clock()).disposition == RowDisposition::kStops)
        error = table.evaluator->stop_error(key);
      return false;
    });
    if (error) throw Error(*error);
  }
  table.progress.stopped_by.clear();
}

void Transforms::attach(std::map<TableName, Table>& tables) {
  members_.clear();
  versions_.clear();
  for (auto& [name, table] : tables) add_present(table);
}

void Transforms::add_present(Table& table) {
  end_reading();
  if (!table.schema || table.schema->transform.empty()) return;
  Member& member = members_[table.schema->table_id];
  member.table = &table;
  member.is_stopped = member.is_stopped || table.plan.problem.has_value();
  if (!member.is_stopped && update_references(table)) member.is_unsaved = true;
  versions_[table.schema->id] = {&member, table.schema, table.stored, table.evaluator};
}

void Transforms::add_interim(Table& table, const SchemaPtr& version, std::vector<std::size_t> outputs) {
  versions_[version->id] = {&members_.at(version->table_id), table.schema, version, table.evaluator,
                            std::move(outputs)};
}

bool Transforms::update_references(Table& table) {
  Progress& progress = table.progress;
  const std::string digest = table.evaluator->references_digest();
  if (progress.references == digest) return false;
  progress.references = digest;
  update_selection(table);
  if (!progress.owes_scan()) table.put_off_until.emplace();
  progress.scan_state.apply(ScanEvent::kRequest);
  return true;
}

void Transforms::end_reading() {
  if (!has_read_references_) return;
  has_read_references_ = false;
  references_.end_round();
  update_all_references();
}

void Transforms::update_all_references() {
  for (auto& [id, member] : members_) {
    // A migration may have taken a table's transform away, which leaves it a member until the next refresh.
    if (member.is_stopped || !member.table->evaluator) continue;
    if (update_references(*member.table)) member.is_unsaved = true;
  }
}

Clock::time_point Transforms::poll(BatchBuilder& builder) {
  Clock::time_point soonest = Clock::now() + kForever;
  for (auto& [id, member] : members_) {
    Table& table = *member.table;
    if (member.is_stopped || !table.is_wanted() || table.evaluator->references().empty()) continue;
    const std::optional<Error> error = survive(context_.database, [&] {
      for (transform::Reference& reference : table.evaluator->references()) {
        if (reference.due_at() <= Clock::now()) {
          has_read_references_ = true;
          references_.read_once(reference, context_.database);
        }
        soonest = std::min(soonest, reference.due_at());
      }
    });
    if (error) stop(member, {}, *error);
  }
  end_reading();
  builder.flush();
  return soonest;
}

ReportBatch Transforms::rewrite(ReportBatch batch, const Spill& spill) {
  if (members_.empty()) return batch;
  now_ = wall_clock();
  ReportBatch out;
  out.reserve(batch.bytes().size());
  const Reports reports = Reports::decode(batch.bytes());
  std::uint32_t origin = 0;
  PreviousRows previous_rows(stream_, consumer_, out, is_spilled_);
  for (const Report& report : reports.items) {
    if (out.weight() >= 2 * BatchBuilder::kSpillWeight) {
      spill(std::exchange(out, {}));
      origin = 0;
      previous_rows.forget();
    }
    if (origin != report.origin) {
      origin = report.origin;
      out.origin(reports.origins[origin]);
    }
    const auto found = versions_.find(report.schema);
    if (found == versions_.end()) {
      out.add(report);
    } else if (found->second.member->is_stopped) {
      continue;
    } else if (report.is_table_wide()) {
      if (report.kind == ReportKind::kReset) found->second.member->rows = 0;
      out.add(report);
    } else if (is_numbered(*found->second.emitted)) {
      transform_keyless(found->second, report, reports.origins[origin], out);
    } else {
      transform_row(found->second, report, reports.origins[origin], out, previous_rows);
    }
  }
  for (auto& [id, member] : members_) {
    if (member.is_unsaved) member.table->progress.save(out, member.table->schema->table_id);
    member.is_unsaved = member.is_unsaved && batch.is_open();
  }
  is_spilled_ = batch.is_open();
  return out;
}

void Transforms::transform_row(const Version& version, const Report& report, const Origin& origin,
                               ReportBatch& out, PreviousRows& previous_rows) {
  const transform::TransformPlan& transform = *version.evaluator->transform();
  key_.clear();
  old_key_.clear();
  transform.put_reported_key(key_, report.key);
  if (!report.old_key.empty()) transform.put_reported_key(old_key_, report.old_key);
  if (report.key.empty()) put_value(key_, Value::integer(++version.member->rows));
  if (report.kind == ReportKind::kGone) {
    out.gone(report.schema, key_);
    return;
  }
  try {
    // The merge stage can fill in a value that is only copied, as it does for any table.
    if (report.kind == ReportKind::kRow ||
        (old_key_.empty() && !transform.computes_key() && !transform.filter_looks_up &&
         !version.evaluator->lacks_values(report.row))) {
      const Outcome& outcome = evaluate(version, report.row, origin);
      if (report.kind == ReportKind::kRow || outcome.disposition <= RowDisposition::kLeftOut) {
        report_outcome(version, report, origin, outcome, outcome.row, out);
        return;
      }
    }
    transform_partial_row(version, report, origin, out, previous_rows);
  } catch (const Error& error) {
    // Nothing of a reload counts unless all of it does.
    if (error.fault() == Fault::kTransient || version.member->table->plan.strategy() == "reload") throw;
    stop(*version.member, {}, error);
  }
}

// What the log has left out comes from the row that was last emitted, and only then from the source, which
// may by now have a later version.
void Transforms::transform_partial_row(const Version& version, const Report& report, const Origin& origin,
                                       ReportBatch& out, PreviousRows& previous_rows) {
  PartialRow partial(*version.evaluator->transform(), *version.emitted, version.outputs, report.row);
  // A value from the source may be that of another row, which had the key by then. It must not move to a key
  // for which no later event would mend it.
  Table& table = *version.member->table;
  if (report.kind == ReportKind::kPartialRow && (old_key_.empty() || !table.has_reread_rows()))
    partial.fill_from_previous(previous_rows.find(*version.emitted, old_key_.empty() ? key_ : old_key_));
  if (!partial.can_be_evaluated()) {
    const std::optional<std::string> present = rereader_.read_source(*version.read, report.key, origin);
    // A column that did not exist yet is NULL in a row that is gone. Of any other row, the log will tell.
    if (!present && (!version.emitted->is_interim || report.kind != ReportKind::kVagueRow)) {
      if (!old_key_.empty()) out.gone(report.schema, old_key_);
      return;
    }
    table.record_reread_row();
    partial.fill_from_source(present.value_or(""));
  }
  const std::string input = partial.input();
  const Outcome& outcome = evaluate(version, input, origin);
  report_outcome(version, {.schema = report.schema, .key = report.key, .row = input}, origin, outcome,
                 outcome.disposition == RowDisposition::kLeftOut ? "" : partial.complete(outcome.row), out);
}

// A row often comes right after the reference row that it names.
const Outcome& Transforms::evaluate(const Version& version, std::string_view row, const Origin& origin) {
  transform::Evaluator& evaluator = *version.evaluator;
  const Outcome& outcome = evaluator.apply(row, now_);
  if (outcome.misses.empty() || origin.scan) return outcome;
  transform::Reference& reference = evaluator.references()[outcome.misses.front()];
  if (!reference.is_rested() ||
      !rereader_.try_with(origin, [&](db::Database& database) { reference.read(database); }))
    return outcome;
  update_all_references();
  return evaluator.apply(row, now_);
}

void Transforms::report_outcome(const Version& version, const Report& report, const Origin& origin,
                                const Outcome& outcome, std::string_view row, ReportBatch& out) {
  Table& table = *version.member->table;
  RowDisposition disposition = outcome.disposition;
  if (disposition == RowDisposition::kStops) {
    const Error error = version.evaluator->stop_error(report.key);
    if (table.plan.strategy() == "reload") throw Error(error);
    if (!is_mended(version, report.key, origin)) {
      stop(*version.member, report.key, error);
      return;
    }
    disposition = RowDisposition::kHeld;
  }
  if (disposition == RowDisposition::kPasses && !version.evaluator->transform()->computes_key()) {
    out.row(report.schema, version.emitted->key.empty() ? std::string_view() : key_,
            arrange(version, report.row, row), old_key_, report.kind);
    return;
  }
  if (!old_key_.empty()) out.gone(report.schema, old_key_);
  if (origin.scan && (disposition == RowDisposition::kLeftOut || disposition == RowDisposition::kHeld))
    ++table.scan.left_out;
  if (!origin.scan && waits_for_scan(table, disposition, stream_)) {
    version.member->is_unsaved = true;
  } else if (disposition == RowDisposition::kPasses) {
    out.row(report.schema, key_, arrange(version, report.row, row));
  } else if (disposition != RowDisposition::kLeftOut) {
    out.row(report.schema, key_, arrange(version, report.row, row), outcome.violation.encode(),
            disposition == RowDisposition::kHeld ? ReportKind::kHeldRow : ReportKind::kWarnedRow);
  } else if (!origin.scan) {  // The end of a scan deletes such a row, which is where max_deletes applies.
    out.gone(report.schema, key_);
  }
}

std::string_view Transforms::arrange(const Version& version, std::string_view input,
                                     std::string_view output) {
  if (version.outputs.empty()) return output;
  RowReader values(input);
  for (std::size_t at = 0; at < version.read->columns.size(); ++at) values.next();
  std::string all(output);
  while (!values.done()) all += values.next_encoded();
  arranged_.clear();
  project_row(all, version.outputs, arranged_);
  return arranged_;
}

// Whether the log goes on to a version of the row that does not stop its table. The one at hand is then only
// held back, so that the later versions of all rows still arrive.
bool Transforms::is_mended(const Version& version, std::string_view key, const Origin& origin) {
  if (origin.tx.empty()) return false;
  std::optional<std::string> present;
  try {
    present = rereader_.read_source(*version.read, key, origin);
  } catch (const Error& error) {
    if (error.fault() == Fault::kTransient) throw;
    return false;
  }
  // The outcome at hand belongs to the table's own evaluator, which has the only copy of its lookups.
  if (!present || !version.evaluator->references().empty()) return !present;
  return transform::Evaluator(version.evaluator->transform()).apply(*present, now_).disposition !=
         RowDisposition::kStops;
}

void Transforms::stop(Member& member, std::string_view key, const Error& error) {
  Table& table = *member.table;
  log::warn(fmt::format("source \"{}\": table {} stops: {}", context_.source.name, table.plan.name.text(),
                        error.what()));
  member.is_stopped = member.is_unsaved = true;
  table.phase.apply(PhaseEvent::kLoseTrack);
  table.progress.revision.clear();
  table.progress.stopped_by = key;
  table.progress.stopped_as = table.schema->id;
}

}  // namespace tailrace::capture
