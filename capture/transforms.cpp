#include "capture/transforms.h"

#include <fmt/core.h>

#include <algorithm>

#include "capture/inferred_deletes.h"
#include "model/log.h"
#include "model/row.h"

namespace tailrace::capture {

using transform::Fate;
using transform::Outcome;

void Transforms::prepare(Table& table, bool is_fresh) {
  const transform::RecipePtr& recipe = table.plan.recipe;
  if (!recipe) table.evaluator.reset();
  if (recipe && (!table.evaluator || table.evaluator->recipe()->output.recipe != recipe->output.recipe))
    table.evaluator = std::make_shared<transform::Evaluator>(recipe);
  if (recipe) {
    rereader_.follow(table.schema->id, table.evaluator->recipe());
    for (transform::Reference& reference : table.evaluator->references()) {
      if (is_fresh || !table.live || reference.due_at() <= Clock::now()) reference.read(site_.database);
    }
  }
  const std::string_view key = table.progress.stopped_by;
  if (recipe && !key.empty() && table.progress.stopped_as == table.schema->id) {
    std::optional<Error> error;
    site_.database.reader(table.plan.info, *table.schema)->read_keys({&key, 1}, [&](std::string_view row) {
      if (table.evaluator->apply(row, wall_clock()).fate == Fate::kStops)
        error = table.evaluator->stop_error(key);
      return false;
    });
    if (error) throw Error(*error);
  }
  table.progress.stopped_by.clear();
}

void Transforms::attach(std::map<TableName, Table>& tables) {
  members_.clear();
  for (auto& [name, table] : tables) {
    if (!table.schema || table.schema->recipe.empty()) continue;
    const bool is_stopped = table.plan.problem.has_value();
    members_[table.schema->id] = {&table, is_stopped, !is_stopped && note_references(table)};
  }
}

bool Transforms::note_references(Table& table) {
  Progress& progress = table.progress;
  const std::string digest = table.evaluator->references_digest();
  if (std::exchange(progress.references, digest) == digest) return false;
  if (!std::exchange(progress.owes_scan, true)) table.put_off_until.emplace();
  return true;
}

Clock::time_point Transforms::poll(Outbox& outbox) {
  Clock::time_point soonest = Clock::now() + kForever;
  for (auto& [id, member] : members_) {
    Table& table = *member.table;
    if (member.is_stopped || !table.is_wanted || table.evaluator->references().empty()) continue;
    const std::optional<Error> error = survive(site_.database, [&] {
      for (transform::Reference& reference : table.evaluator->references()) {
        if (reference.due_at() <= Clock::now()) reference.read(site_.database);
        soonest = std::min(soonest, reference.due_at());
      }
    });
    if (error) {
      stop(member, {}, *error);
    } else if (note_references(table)) {
      member.is_unsaved = true;
    }
  }
  outbox.flush();
  return soonest;
}

ReportBatch Transforms::sift(ReportBatch batch, const Spill& spill) {
  if (members_.empty()) return batch;
  now_ = wall_clock();
  ReportBatch out;
  out.reserve(batch.bytes().size());
  const Reports reports = Reports::decode(batch.bytes());
  std::uint32_t origin = 0;
  for (const Report& report : reports.items) {
    if (out.weight() >= 2 * Outbox::kSpillWeight) {
      spill(std::exchange(out, {}));
      origin = 0;
    }
    if (std::exchange(origin, report.origin) != report.origin) out.origin(reports.origins[origin]);
    const auto found = members_.find(report.schema);
    if (found == members_.end()) {
      out.add(report);
    } else if (found->second.is_stopped) {
      continue;
    } else if (report.is_table_wide()) {
      if (report.kind == ReportKind::kReset) found->second.rows = 0;
      out.add(report);
    } else {
      sift_row(found->second, report, reports.origins[origin], out);
    }
  }
  for (auto& [id, member] : members_) {
    if (member.is_unsaved) member.table->progress.save(out, member.table->schema->table_id);
    member.is_unsaved = member.is_unsaved && batch.is_open();
  }
  return out;
}

void Transforms::sift_row(Member& member, const Report& report, const Origin& origin, ReportBatch& out) {
  const Table& table = *member.table;
  const transform::Recipe& recipe = *table.evaluator->recipe();
  key_.clear();
  old_key_.clear();
  recipe.put_reported_key(key_, report.key);
  if (!report.old_key.empty()) recipe.put_reported_key(old_key_, report.old_key);
  if (report.key.empty()) put_value(key_, Value::integer(++member.rows));
  if (report.kind == ReportKind::kGone) {
    out.gone(report.schema, key_);
    return;
  }
  // The merge stage can fill in a value that is only copied, as it does for any table.
  if (report.kind == ReportKind::kRow ||
      (old_key_.empty() && !recipe.computes_key() && !recipe.filter_looks_up &&
       !table.evaluator->lacks_values(report.row))) {
    const Outcome& outcome = evaluate(member, report.row, origin);
    // The end of the scan deletes it, which is where max_deletes applies.
    if (origin.scan && !outcome.goes_on()) ++member.table->scan.left_out;
    if (outcome.fate == Fate::kLeftOut && origin.scan) return;
    if (!origin.scan && waits_for_scan(*member.table, outcome.fate, stream_)) {
      if (!old_key_.empty()) out.gone(report.schema, old_key_);
      member.is_unsaved = true;
      return;
    }
    if (report.kind == ReportKind::kRow || outcome.fate <= Fate::kLeftOut) {
      report_outcome(member, report, outcome, out);
      return;
    }
  }
  std::optional<std::string> row;
  try {
    row = rereader_.read_source(*table.schema, report.key, origin);
  } catch (const Error& error) {
    if (error.fault() == Fault::kPassing) throw;
    stop(member, {}, error);
    return;
  }
  if (row) {
    report_outcome(member, {.schema = report.schema, .key = report.key}, evaluate(member, *row, origin), out);
  } else if (!old_key_.empty()) {  // The log will tell where the row went.
    out.gone(report.schema, old_key_);
  }
}

// A row often comes right after the reference row that it names.
const Outcome& Transforms::evaluate(Member& member, std::string_view row, const Origin& origin) {
  transform::Evaluator& evaluator = *member.table->evaluator;
  const Outcome& outcome = evaluator.apply(row, now_);
  if (outcome.misses.empty() || origin.scan) return outcome;
  transform::Reference& reference = evaluator.references()[outcome.misses.front()];
  if (!reference.is_rested() ||
      !rereader_.try_with(origin, [&](db::Database& database) { reference.read(database); }))
    return outcome;
  if (note_references(*member.table)) member.is_unsaved = true;
  return evaluator.apply(row, now_);
}

void Transforms::report_outcome(Member& member, const Report& report, const Outcome& outcome,
                                ReportBatch& out) {
  const Table& table = *member.table;
  if (outcome.fate == Fate::kStops) {
    const Error error = table.evaluator->stop_error(report.key);
    // Nothing of a reload counts unless all of it does.
    if (table.plan.strategy() == "reload") throw Error(error);
    stop(member, report.key, error);
    return;
  }
  const bool has_key = !table.stored->key.empty();
  if (outcome.fate == Fate::kPasses && !table.evaluator->recipe()->computes_key()) {
    out.row(report.schema, has_key ? key_ : std::string_view(), outcome.row, old_key_, report.kind);
    return;
  }
  if (!old_key_.empty()) out.gone(report.schema, old_key_);
  if (outcome.fate == Fate::kPasses) {
    out.row(report.schema, key_, outcome.row);
  } else if (outcome.fate != Fate::kLeftOut) {
    out.row(report.schema, key_, outcome.row, outcome.breach.encode(),
            outcome.fate == Fate::kHeld ? ReportKind::kHeldRow : ReportKind::kWarnedRow);
  } else {
    out.gone(report.schema, key_);
  }
}

void Transforms::stop(Member& member, std::string_view key, const Error& error) {
  Table& table = *member.table;
  log::warn(fmt::format("source \"{}\": table {} stops: {}", site_.source.name, table.plan.name.text(),
                        error.what()));
  member.is_stopped = member.is_unsaved = true;
  table.live = false;
  table.progress.revision.clear();
  table.progress.stopped_by = key;
  table.progress.stopped_as = table.schema->id;
}

}  // namespace tailrace::capture
