#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "capture/plan.h"
#include "daemon/source_supervisor.h"
#include "sinks/backfill/row_normalizer.h"

namespace tailrace::verify {

// One table against its target in one sink, row by row.
//
// The two are not read at one instant, so a difference may be a change that is on its way. One counts only if
// it is found again after the sink has caught up, and no event of its key has come since.
class Comparison {
 public:
  Comparison(daemon::SourceSupervisor& supervisor, capture::Plan plan, const config::Endpoint& sink)
      : supervisor_(supervisor), plan_(std::move(plan)), route_(supervisor.route(sink)) {}

  // Reads both sides. After the first time, it finds only differences that it had found before.
  void look();
  // Forgets the differences whose keys have events after `seq`, if the target had all up to there at the last
  // look.
  void excuse(Seq seq);

  [[nodiscard]] const capture::Plan& plan() const { return plan_; }
  [[nodiscard]] const config::Endpoint& sink() const { return route_.sink; }
  // False for a target that holds events.
  [[nodiscard]] bool is_possible() const { return normalizer_.has_value(); }
  [[nodiscard]] bool differs() const {
    return (suspects_ && !suspects_->empty()) || !missing_columns_.empty();
  }
  // Whether the sink has been loading the table.
  [[nodiscard]] bool is_loaded() const { return is_loaded_; }
  // No change of a reloaded table is on its way: only a repair reads it again.
  [[nodiscard]] bool is_reloaded() const { return plan_.strategy() == "reload"; }

  [[nodiscard]] const LabelCounts& counts() const { return counts_; }
  [[nodiscard]] std::uint64_t in_flight() const { return in_flight_; }
  // The source's columns that the target lacks.
  [[nodiscard]] const std::vector<std::string>& missing_columns() const { return missing_columns_; }
  // The deletes that max_deletes holds back.
  [[nodiscard]] std::uint64_t held_deletes() const { return state_.held_deletes; }
  // The rows and columns that were not compared with the source, in words.
  [[nodiscard]] std::vector<std::string> omissions() const;
  // Some of the differences, in words.
  [[nodiscard]] std::vector<std::string> examples() const;

 private:
  void list_emitted_keys(const stream::Snapshot& snapshot, const Schema& stored,
                         sinks::PartitionedHashFile& keys);

  daemon::SourceSupervisor& supervisor_;
  capture::Plan plan_;
  sinks::Route route_;
  std::unique_ptr<Schema> schema_;
  std::optional<sinks::RowNormalizer> normalizer_;
  std::unique_ptr<sinks::PartitionedHashFile> suspects_;  // Each line has a label for its hash.
  bool is_loaded_ = false;
  Seq reached_ = 0;
  LabelCounts counts_;
  std::uint64_t in_flight_ = 0;
  std::uint64_t other_rows_ = 0;  // Those that the target is to keep, although the source lacks them.
  std::vector<std::string> missing_columns_;
  stream::TableState state_;
};

}  // namespace tailrace::verify
