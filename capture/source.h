#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "capture/capture_status.h"
#include "capture/catch_up.h"
#include "capture/scan/scanner.h"
#include "capture/schema/key_adoption.h"
#include "capture/schema/migrations.h"
#include "capture/strategy.h"
#include "capture/transforms.h"

namespace tailrace::capture {

// Captures one source on the calling thread: follows its catalog, and takes turns between its strategies
// and the scanner.
//
// A problem with one table is logged and stops only that table. A problem with the whole source is thrown;
// a new Source then goes on from the last checkpoint.
class Source {
 public:
  // Chooses the tables to poll and scan. An empty one takes them all.
  using Wanted = std::function<bool(const Plan&)>;
  // Gets the status about once a second.
  using Observer = std::function<void(const CaptureStatus&)>;

  Source(const config::Config& config, const config::Endpoint& endpoint, stream::Stream& stream,
         BatchConsumer& consumer, Rereader& rereader, Observer observer, const std::stop_token& stop);

  // Ends only by an exception.
  [[noreturn]] void run(Wanted wanted, CatchUpQueue& catch_ups);

  // Makes everything durable that was committed to the wanted tables before the call. Returns the gravest
  // error of one for which that was not possible.
  std::optional<Error> run_once(Wanted wanted);

  // Has every strategy release the source. Throws if objects of another state folder are in the way.
  void tear_down();

 private:
  void refresh(bool reads_lookups = false);
  void make_due(const std::set<TableName>& names);
  void read_catalog(bool reads_lookups);
  std::vector<Plan> make_plans();
  void take_up(Table& table, Plan plan, NewKey new_key, bool reads_lookups);
  [[nodiscard]] std::optional<Plan> plan_for_departure(const TableName& name, const Plan* present) const;
  bool replan(Table& table, const db::TableInfo& present);
  Strategy* log_strategy(const std::string& name);
  void retire_missing_tables();
  void attach_strategies();
  bool release(const StrategyKind& kind, const std::string& pipeline);
  // Returns false if the table needs none.
  bool begin_drain(Table& table);
  // Returns false if one has departed, so that the catalog must be read again.
  bool drain_log(const std::vector<Table*>& tables);
  void resume(Table& table);
  void begin_pending_scans(Duration rest);
  // Returns whether to call again at once.
  bool scan_some();
  void finish_scans();
  [[nodiscard]] bool needs_refresh() const;
  std::optional<Error> report_problems();
  void publish_status_if_due();
  [[nodiscard]] Instant fresh_until(const Table& table) const;

  std::unique_ptr<db::Database> database_;
  std::string identity_;
  Transforms transforms_;
  BatchBuilder builder_;
  PendingChunks pending_;
  Migrations migrations_;
  Context context_;
  std::map<TableName, Table> tables_;
  std::map<TableName, Plan> newer_plans_;  // Made since the last refresh.
  std::map<std::string, std::unique_ptr<Strategy>> strategies_;
  std::map<std::string, Clock::time_point> poll_at_;  // Cleared whenever tables may have become due.
  Scanner scanner_{context_, tables_, strategies_};
  Wanted wanted_;
  Observer observer_;
  Clock::time_point publish_at_;
  bool shows_scan_ = false;  // In the status that was last published.
  Clock::time_point measure_at_;
  std::optional<std::uint64_t> held_bytes_;
};

}  // namespace tailrace::capture
