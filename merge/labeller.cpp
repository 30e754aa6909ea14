#include "merge/labeller.h"

#include <algorithm>
#include <unordered_set>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "model/row.h"

namespace tailrace::merge {
namespace {

using Change = Workspace::Change;
using Form = stream::Entry::Form;

bool is_left_out(std::string_view cell) { return RowReader(cell).next().kind == Kind::kUnchanged; }

// The entry stays as it was emitted, but can no longer fill in what the log leaves out.
void miss_change(Workspace::Slot& slot) {
  if (slot.entry.form != Form::kRow) return;
  slot.entry.form = Form::kUnsureRow;
  slot.change = Change::kUnlogged;
}

// Whether a warning counts even if the row is identical: the log has told of a change, or the rules are new
// to it. Its entry then gets the present version, so that the next scan does not count it again.
bool is_news(Workspace::Slot& slot, const Schema& schema, const Origin& origin) {
  if (!slot.aged.has_other_transform || !slot.entry.exists()) return !origin.tx.empty();
  slot.entry.schema = schema.id;
  slot.change = Change::kUnlogged;
  return true;
}

// The reports up to the first that has its table in a second version. A workspace holds entries in one.
std::span<const Report> in_one_version(const stream::Catalog& catalog, std::span<const Report> run) {
  std::unordered_set<SchemaId> versions;
  std::unordered_set<TableId> tables;
  SchemaId last = 0;
  for (std::size_t at = 0; at < run.size(); ++at) {
    if (run[at].schema == last || run[at].kind == ReportKind::kMetadata) continue;
    last = run[at].schema;
    if (versions.insert(last).second && !tables.insert(catalog.schema(last).table_id).second)
      return run.first(at);
  }
  return run;
}

}  // namespace

std::size_t Labeller::label(std::span<const Report> run, std::span<const Origin> origins,
                            std::size_t max_bytes) {
  run = row_numbers_.number(in_one_version(stream_.catalog(), run));
  const std::vector<Report> rekeyed = by_target_keys(run);
  if (!rekeyed.empty()) run = run.first(rekeyed.size());
  const bool dense = origins[run.front().origin].scan && rekeyed.empty();
  while (true) {
    workspace_ = std::make_unique<Workspace>();
    const std::span<const Report> keyed = rekeyed.empty() ? run : std::span(rekeyed).first(run.size());
    if (workspace_->load(stream_, keyed, dense, run.size() == 1 ? SIZE_MAX : max_bytes)) break;
    run = run.first((run.size() + 3) / 4);
  }
  std::size_t done = 0;
  do {
    workspace_->prefetch_after(done);
    apply(done, run[done], origins[run[done].origin]);
  } while (++done < run.size() && checkpoint_.bytes() + completed_bytes_ < max_bytes);
  workspace_->store(checkpoint_);
  return done;
}

std::vector<Report> Labeller::by_target_keys(std::span<const Report> run) {
  constexpr std::size_t kMostKeys = 40'000;
  std::vector<Report> rekeyed;
  const Schema* schema = nullptr;
  for (std::size_t at = 0; at < run.size(); ++at) {
    const Report& report = run[at];
    if (report.kind == ReportKind::kMetadata) continue;
    if (schema == nullptr || schema->id != report.schema) schema = &stream_.catalog().schema(report.schema);
    if (schema->source_key.empty()) continue;
    if (rekeyed.empty()) rekeyed.assign(run.begin(), run.end());
    if (target_keys_.size() >= kMostKeys) {
      rekeyed.resize(at);
      break;
    }
    std::string& next = target_keys_.emplace_back();
    if (!report.row.empty()) project_row(report.row, schema->key, next);
    rekeyed[at] = {.schema = report.schema,
                   .key = next,
                   .old_key = target_keys_.emplace_back(
                       Gate(stream_.catalog(), checkpoint_, *schema).target_key_of(report.key))};
  }
  return rekeyed;
}

void Labeller::apply(std::size_t at, const Report& report, const Origin& origin) {
  if (report.kind == ReportKind::kMetadata) {
    checkpoint_.set_metadata(report.key, report.row);
    return;
  }
  const Slot& slot = workspace_->slot(at);
  const Schema& schema =
      slot.schema->id == report.schema ? *slot.schema : stream_.catalog().schema(report.schema);
  if (schema.transform.empty()) {
    apply_by_key(at, report, schema, origin);
  } else {
    apply_transformed(at, report, schema, origin);
  }
}

void Labeller::apply_transformed(std::size_t at, const Report& report, const Schema& schema,
                                 const Origin& origin) {
  const bool computes_key = !schema.source_key.empty();
  if (!computes_key && !report.has_violation() && checkpoint_.table(schema.table_id).held_rows == 0) {
    apply_by_key(at, report, schema, origin);
    return;
  }
  Gate gate(stream_.catalog(), checkpoint_, schema);
  if (report.kind == ReportKind::kHeldRow) gate.hold(report.key, report.row, report.old_key, origin.time);
  if (computes_key) {
    apply_by_target_key(gate, report, workspace_->slot(at).key, schema, origin);
  } else if (report.kind != ReportKind::kHeldRow) {
    gate.release(report.key);
    Report plain = report;
    if (report.has_violation()) plain = {.schema = report.schema, .key = report.key, .row = report.row};
    if (!plain.old_key.empty()) gate.release(plain.old_key);
    const bool is_due = report.has_violation() && is_news(workspace_->slot(at), schema, origin);
    if ((apply_by_key(at, plain, schema, origin) || is_due) && report.has_violation())
      gate.count(report.old_key);
  } else if (Slot& slot = workspace_->slot(at); schema.fingerprints || slot.aged.has_other_formula) {
    // No fill could bring its last good version back, or that may show what is now masked. The end of a scan
    // deletes it, which is where max_deletes applies.
    if (!origin.scan) erase(slot, schema, origin);
  } else if (!schema.key.empty()) {
    slot.reported = true;
    miss_change(slot);
  }
}

void Labeller::apply_by_target_key(Gate& gate, const Report& report, std::string_view target_key,
                                   const Schema& schema, const Origin& origin) {
  Slot* vacated = nullptr;
  if (const std::string old_key = gate.target_key_of(report.key); !old_key.empty()) {
    Slot& old = workspace_->find(schema.table_id, old_key);
    if (report.kind == ReportKind::kHeldRow ? old.aged.has_other_formula : old_key != target_key) {
      const std::optional<std::string> heir = gate.vacate(old_key);
      if (!heir) vacated = &old;
      if (heir) put(old, schema, origin, workspace_->keep(*heir), true, {});
    }
    if (vacated == nullptr) old.reported = true;
  }
  if (report.kind == ReportKind::kGone) gate.release(report.key);
  const bool goes_on = report.kind != ReportKind::kGone && report.kind != ReportKind::kHeldRow &&
                       gate.claim(report.key, target_key, report.row, origin.time);
  // A row that a scan finds no place for is deleted at its end, which is where max_deletes applies.
  if (vacated != nullptr && (goes_on || !origin.scan)) erase(*vacated, schema, origin);
  if (!goes_on) return;
  Slot& slot = workspace_->find(schema.table_id, target_key);
  slot.reported = true;
  const bool is_due = report.has_violation() && is_news(slot, schema, origin);
  if ((put(slot, schema, origin, report.row, true, {}) || is_due) && report.has_violation())
    gate.count(report.old_key);
}

bool Labeller::apply_by_key(std::size_t at, const Report& report, const Schema& schema,
                            const Origin& origin) {
  Slot& slot = workspace_->slot(at);
  if (schema.key.empty()) {
    std::string place;  // The index holds such rows only to fill targets from.
    put_fixed(place, checkpoint_.table(schema.table_id).rows());
    checkpoint_.put_unlogged_entry(schema.table_id, place,
                                   {.form = Form::kRow, .schema = schema.id, .bytes = report.row});
    checkpoint_.add(schema, origin, {.label = Label::kNew, .schema = schema.id, .after = report.row});
    return true;
  }
  slot.reported = true;
  if (report.kind == ReportKind::kGone) {
    erase(slot, schema, origin);
    return true;
  }
  Slot& previous = report.old_key.empty() ? slot : workspace_->old_slot(at);
  std::string_view row = report.row;
  bool is_sure = true;
  if (report.kind != ReportKind::kRow) {
    split_row(report.row, cells_);
    is_sure = report.kind == ReportKind::kPartialRow && can_fill_from(previous, schema);
    const std::optional<std::string> current = is_sure ? std::nullopt : reread(schema, report.key, origin);
    row = is_sure || current ? fill_from(current ? std::string_view(*current) : previous.entry.bytes)
                             : std::string_view();
  }
  const bool moves = &previous != &slot && previous.entry.exists() && !row.empty();
  if (&previous != &slot) erase(previous, schema, origin, moves ? report.key : std::string_view());
  if (!row.empty())
    return put(slot, schema, origin, row, is_sure, moves ? report.old_key : std::string_view());
  miss_change(slot);  // The row has left the source since, and the log will tell where it went.
  return false;
}

bool Labeller::put(Slot& slot, const Schema& schema, const Origin& origin, std::string_view row, bool is_sure,
                   std::string_view old_key) {
  const stream::Entry old = slot.entry;
  const std::string_view compared = schema.compared_part(row, scratch_);
  std::array<char, 16> hash{};
  if (schema.fingerprints || old.form == Form::kFingerprint) hash = fingerprint(compared);
  const std::string_view hash_bytes(hash.data(), hash.size());

  // A new column or a new mask gets its first values to the targets even if `compare` leaves it out.
  const stream::VersionGap aged = std::exchange(slot.aged, {});
  const bool is_backfill = aged.hides_values;
  Label label = Label::kNew;
  if ((aged.reuses_name || old.is_withheld) && old.exists()) {
    label = Label::kChanged;  // The targets may hold another value than the entry shows.
  } else if (is_backfill && old.exists()) {
    label = old.bytes == row ? Label::kIdentical : Label::kChanged;
  } else if (old.exists()) {
    const bool same = old.form != Form::kFingerprint
                          ? schema.compared_part(old.bytes, old_scratch_) == compared
                          : old.bytes == hash_bytes && !aged.compares_other_columns;
    label = same ? Label::kIdentical : Label::kChanged;
  }
  checkpoint_.add(schema, origin,
                  {.label = label,
                   .is_incremental = !old.row().empty() && !aged.has_other_version && !old.is_withheld,
                   .schema = schema.id,
                   .key = slot.key,
                   .before = old.row(),
                   .after = row,
                   .other_key = old_key});

  const Form row_form = is_sure ? Form::kRow : Form::kUnsureRow;
  const Form form = schema.fingerprints ? Form::kFingerprint : row_form;
  if (label == Label::kIdentical && old.form == form && !is_backfill && !aged.has_other_formula) return false;
  if (label == Label::kIdentical && !old.row().empty()) row = old.row();  // The one that was emitted.
  slot.entry = {
      .form = form, .schema = schema.id, .bytes = schema.fingerprints ? workspace_->keep(hash_bytes) : row};
  slot.change = label == Label::kIdentical || form == Form::kUnsureRow ? Change::kUnlogged : Change::kLogged;
  return label != Label::kIdentical;
}

void Labeller::erase(Slot& slot, const Schema& schema, const Origin& origin, std::string_view new_key) {
  if (!slot.entry.exists()) return;
  checkpoint_.add(schema, origin,
                  {.label = Label::kDeleted,
                   .schema = schema.id,
                   .key = slot.key,
                   .before = slot.entry.row(),
                   .other_key = new_key});
  slot.entry = {};
  slot.change = Change::kLogged;
}

// The index knows a value that the log left out only if it has followed every change to it. That is not
// so for a column outside `compare`, nor while a scan mends a gap. Nor is it after a value was read from
// the source, which may by then have held another row under that key.
bool Labeller::can_fill_from(const Slot& previous, const Schema& schema) {
  const stream::TableState& state = checkpoint_.table(schema.table_id);
  if (previous.entry.form != Form::kRow || previous.aged.has_other_formula ||
      state.scan == stream::Scan::kAgain || state.held_deletes > 0)
    return false;
  const bool has_blanks = previous.aged.compares_other_columns || previous.entry.is_withheld;
  if (has_blanks) split_row(previous.entry.bytes, donor_cells_);
  for (std::size_t at = 0; at < cells_.size(); ++at) {
    if (!is_left_out(cells_[at])) continue;
    if (!std::ranges::binary_search(schema.compared, at) ||
        (has_blanks && row_has(donor_cells_.at(at), Kind::kNull)))
      return false;
  }
  return true;
}

std::string_view Labeller::fill_from(std::string_view donor) {
  split_row(donor, donor_cells_);
  require(donor_cells_.size() == cells_.size());
  scratch_.clear();
  for (std::size_t at = 0; at < cells_.size(); ++at) {
    scratch_ += is_left_out(cells_[at]) ? donor_cells_[at] : cells_[at];
  }
  completed_bytes_ += scratch_.size();
  return workspace_->keep(scratch_);
}

std::optional<std::string> Labeller::reread(const Schema& schema, std::string_view key,
                                            const Origin& origin) {
  try {
    if (!schema.is_interim) return reread_(schema, key, origin);
    const SchemaPtr newest = stream_.catalog().newest(schema.name);
    const std::optional<std::string> row = reread_(*newest, key, origin);
    if (!row) return std::nullopt;
    return std::string(stream::Upgrader(stream_.catalog()).upgrade(*row, newest->id, schema));
  } catch (const Error& error) {
    if (error.fault() == Fault::kTransient) throw;
    // The table changed under us, or may not be read. Its scan will meet the same fault and report it,
    // while the other tables go on.
    stream::TableState& state = checkpoint_.table(schema.table_id);
    if (!state.missed_rows) {
      state.missed_rows = true;
      log::warn("table " + schema.name.text() +
                ": the log has only a part of a row, and the rest cannot be read: " + error.what());
    }
    return std::nullopt;
  }
}

}  // namespace tailrace::merge
