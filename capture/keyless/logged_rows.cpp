// What Transforms does for a table without a key. In a log's reports such a row is its own key: `key` is the
// whole row that is gone, and `old_key` the whole row from before an update.

#include "capture/keyless/pending_rows.h"
#include "capture/transforms.h"
#include "model/row.h"

namespace tailrace::capture {

void Transforms::transform_keyless(const Version& version, const Report& report, const Origin& origin,
                                   ReportBatch& out) {
  if (origin.scan) {  // A scan must transform its rows before it can count them.
    out.add(report);
    return;
  }
  Table& table = *version.member->table;
  const auto request_scan = [&] {
    if (!table.progress.owes_scan()) table.put_off_until.emplace();
    table.progress.scan_state.apply(ScanEvent::kRequest);
    version.member->is_unsaved = true;
  };
  const std::string_view before = report.kind == ReportKind::kGone ? report.key : report.old_key;
  const std::shared_ptr<PendingRows> pending = table.scan.pending_rows.lock();
  if (pending) pending->begin_change((report.row.empty() ? 0 : 1) - (before.empty() ? 0 : 1), origin);
  // There is no key by which to look up a value that the log has left out.
  if (row_has(before, Kind::kUnchanged) || row_has(report.row, Kind::kUnchanged)) {
    request_scan();
    return;
  }
  const Schema& output = version.evaluator->transform()->output;
  gone_.key.clear();
  added_.key.clear();
  if (!before.empty()) gone_.assign(output, evaluate(version, before, origin));
  if (!report.row.empty()) {
    const transform::Outcome& outcome = evaluate(version, report.row, origin);
    // The row is held meanwhile. The scan stops the table if the source still has it.
    if (outcome.disposition == transform::RowDisposition::kStops) request_scan();
    added_.assign(output, outcome);
  }
  if (gone_.key == added_.key) return;

  if (!gone_.key.empty()) {
    if (pending) pending->hear(gone_, -1, origin);
    out.gone(report.schema, gone_.key);
  }
  if (added_.key.empty()) return;
  if (pending) pending->hear(added_, 1, origin);
  if (!version.outputs.empty()) added_.row = std::string(arrange(version, report.row, added_.row));
  added_.report(report.schema, out);
}

}  // namespace tailrace::capture
