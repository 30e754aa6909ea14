#include "sinks/hiding/hiding_waits.h"

#include "sinks/hiding/target_hiding.h"

namespace tailrace::sinks {

bool HidingWaits::admit(const AssessedTable& assessed, const config::Options& table, Seq offset,
                        const std::function<void()>& commit) {
  const TableId id = assessed.spec.schema->table_id;
  waits_.erase(id);
  // This is read first, so that a scan which ends meanwhile is not missed.
  const Wait wait{scan_state(id), assessed.state.is_whole()};
  const TargetHiding::Progress progress =
      TargetHiding(route_, sink_, assessed, table, &stream_, offset).carry_out(commit);
  if (progress != TargetHiding::Progress::kDone) waits_[id] = wait;
  return progress != TargetHiding::Progress::kBeforeLoad;
}

std::vector<TableId> HidingWaits::take_due(const std::map<TableId, AssessedTable>& tables) {
  std::vector<TableId> due;
  for (const auto& [table, wait] : waits_) {
    const ScanState now = scan_state(table);
    const auto assessed = tables.find(table);
    const bool is_filled = !wait.was_whole && assessed != tables.end() && assessed->second.state.is_whole();
    if (is_filled || (now != wait.scan && std::get<stream::Scan>(now) == stream::Scan::kNone))
      due.push_back(table);
  }
  for (const TableId table : due) waits_.erase(table);
  return due;
}

HidingWaits::ScanState HidingWaits::scan_state(TableId table) const {
  const stream::TableState state = stream_.catalog().table(table);
  return {state.scan, state.scans_begun, state.held_deletes, stream_.catalog().is_retired(table)};
}

}  // namespace tailrace::sinks
