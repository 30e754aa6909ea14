#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "sinks/delivery/target_state.h"

namespace tailrace::sinks {

// The loader's side of TargetHiding: remembers the tables whose clear values leave after a scan or a
// backfill.
class HidingWaits {
 public:
  HidingWaits(Route route, Sink& sink, const stream::Stream& stream)
      : route_(std::move(route)), sink_(sink), stream_(stream) {}

  // Comes before a target is prepared and its target state saved. Returns false if the table must get no
  // events until take_due() names it, and throws if it has to wait for a person.
  [[nodiscard]] bool admit(const AssessedTable& assessed, const config::Options& table, Seq offset,
                           const std::function<void()>& commit);
  // The tables that are to be prepared again now.
  [[nodiscard]] std::vector<TableId> take_due(const std::map<TableId, AssessedTable>& tables);

 private:
  using ScanState = std::tuple<stream::Scan, std::uint64_t, std::uint64_t, bool>;
  struct Wait {
    ScanState scan;
    bool was_whole = false;
  };

  [[nodiscard]] ScanState scan_state(TableId table) const;

  Route route_;
  Sink& sink_;
  const stream::Stream& stream_;
  std::map<TableId, Wait> waits_;
};

}  // namespace tailrace::sinks
