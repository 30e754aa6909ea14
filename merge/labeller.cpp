#include "merge/labeller.h"

#include <algorithm>

#include "model/error.h"
#include "model/row.h"
#include "model/text.h"

namespace tailrace::merge {
namespace {

using Form = stream::Entry::Form;

std::string_view compared_part(const Schema& schema, std::string_view row, std::string& scratch) {
  if (schema.compared.size() == schema.columns.size()) return row;
  scratch.clear();
  project_row(row, schema.compared, scratch);
  return scratch;
}

bool is_left_out(std::string_view cell) { return RowReader(cell).next().kind == Kind::kUnchanged; }

}  // namespace

std::size_t Labeller::label(std::span<const Report> run, std::span<const Origin> origins,
                            std::size_t max_bytes) {
  const bool dense = origins[run.front().origin].scan;
  while (true) {
    workspace_ = std::make_unique<Workspace>();
    if (workspace_->load(stream_, run, dense, run.size() == 1 ? SIZE_MAX : max_bytes)) break;
    run = run.first((run.size() + 3) / 4);
  }
  std::size_t done = 0;
  do {
    apply(done, run[done], origins[run[done].origin]);
  } while (++done < run.size() && checkpoint_.bytes() + completed_bytes_ < max_bytes);
  workspace_->store(checkpoint_);
  return done;
}

void Labeller::apply(std::size_t at, const Report& report, const Origin& origin) {
  if (report.kind == ReportKind::kNote) {
    checkpoint_.note(report.key, report.row);
    return;
  }
  Slot& slot = workspace_->slot(at);
  const Schema& schema =
      slot.schema->id == report.schema ? *slot.schema : stream_.catalog().schema(report.schema);
  slot.reported = true;
  if (report.kind == ReportKind::kGone) {
    erase(slot, schema, origin);
    return;
  }
  Slot& previous = report.old_key.empty() ? slot : workspace_->old_slot(at);
  const std::optional<std::string_view> row =
      report.kind == ReportKind::kPartialRow ? complete(schema, report, origin, previous.entry) : report.row;
  if (&previous != &slot) erase(previous, schema, origin);
  if (row) put(slot, schema, origin, *row);
}

void Labeller::put(Slot& slot, const Schema& schema, const Origin& origin, std::string_view row) {
  const stream::Entry old = slot.entry;
  const std::string_view compared = compared_part(schema, row, scratch_);
  std::array<char, 16> hash{};
  if (schema.fingerprints || old.form == Form::kFingerprint) hash = fingerprint(compared);
  const std::string_view hash_bytes(hash.data(), hash.size());

  Label label = Label::kNew;
  if (old.exists()) {
    const bool same = old.form == Form::kRow ? compared_part(schema, old.bytes, old_scratch_) == compared
                                             : old.bytes == hash_bytes;
    label = same ? Label::kIdentical : Label::kChanged;
  }
  checkpoint_.add(schema, origin,
                  {.label = label, .schema = schema.id, .key = slot.key, .before = old.row(), .after = row});

  const Form form = schema.fingerprints ? Form::kFingerprint : Form::kRow;
  if (label == Label::kIdentical && old.form == form) return;
  slot.entry = {
      .form = form, .schema = schema.id, .bytes = schema.fingerprints ? workspace_->keep(hash_bytes) : row};
  slot.dirty = true;
}

void Labeller::erase(Slot& slot, const Schema& schema, const Origin& origin) {
  if (!slot.entry.exists()) return;
  checkpoint_.add(
      schema, origin,
      {.label = Label::kDeleted, .schema = schema.id, .key = slot.key, .before = slot.entry.row()});
  slot.entry = {};
  slot.dirty = true;
}

// Fills in the values that the log left out. The index knows such a value only if it has followed every
// change to it: not for a column outside `compare`, and not while a scan mends a gap.
//
// Gives nothing if the row has left the source since. The log will then tell where it went.
std::optional<std::string_view> Labeller::complete(const Schema& schema, const Report& report,
                                                   const Origin& origin, const stream::Entry& previous) {
  split_row(report.row, cells_);
  const stream::TableState& state = checkpoint_.table(schema.table_id);
  bool known = previous.form == Form::kRow && state.scan != stream::Scan::kAgain;
  for (std::size_t at = 0; known && at < cells_.size(); ++at) {
    known = !is_left_out(cells_[at]) || std::ranges::binary_search(schema.compared, at);
  }
  std::optional<std::string> current;
  if (!known) current = reread(schema, report.key, origin);
  if (!known && !current) return std::nullopt;

  split_row(current ? *current : previous.bytes, donor_cells_);
  require(donor_cells_.size() == cells_.size());
  scratch_.clear();
  for (std::size_t at = 0; at < cells_.size(); ++at)
    scratch_ += is_left_out(cells_[at]) ? donor_cells_[at] : cells_[at];
  completed_bytes_ += scratch_.size();
  return workspace_->keep(scratch_);
}

std::optional<std::string> Labeller::reread(const Schema& schema, std::string_view key,
                                            const Origin& origin) {
  try {
    return reread_(schema, key, origin);
  } catch (const Error& error) {
    if (error.fault() == Fault::kPassing) throw;
    // The table changed under us, or may not be read. Its scan will meet the same fault and report it,
    // while the other tables go on.
    checkpoint_.table(schema.table_id).missed_rows = true;
    return std::nullopt;
  }
}

}  // namespace tailrace::merge
