#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "capture/scan/rate_limiter.h"
#include "capture/scan/table_scan.h"
#include "capture/scan/workers.h"

namespace tailrace::capture {

// Takes the scans of a source's tables further: it has workers read them, and reports what they have read.
// The capture thread makes every call, and its strategies go on between them.
class Scanner {
 public:
  using Tables = std::map<TableName, Table>;
  using Strategies = std::map<std::string, std::unique_ptr<Strategy>>;

  struct Turn {
    bool has_more = false;  // The next turn should come at once.
    bool has_ended_scan = false;
  };

  Scanner(const Context& context, Tables& tables, const Strategies& strategies);

  // Does a bounded amount of work, and leaves the batch builder empty. What a turn asks of the source on the
  // capture thread's connection, it asks once for all tables.
  Turn take_turn();
  [[nodiscard]] bool has_scans() const;
  // As wait_for_io() for reading, but it also ends when a turn has something to do.
  void wait(int descriptor, Clock::time_point deadline) { workers_.wait(descriptor, deadline); }

 private:
  struct Ending {
    Table* table = nullptr;
    ScanStep step = ScanStep::kEndsGuarded;
  };

  // Those that can be scanned, beginning with the one whose turn it is. The others lose their reads.
  std::vector<Table*> due_tables();
  void prepare(const std::vector<Table*>& tables);
  void begin_reads(const std::vector<Table*>& tables);
  bool begin_read(Table& table);
  // Returns whether it has done anything.
  bool report(Table& table, std::vector<Ending>& endings);
  void end_scans(std::vector<Ending> endings);
  [[nodiscard]] Strategy& strategy_of(const Table& table) const {
    return *strategies_.at(table.plan.strategy());
  }

  const Context& context_;
  Tables& tables_;
  const Strategies& strategies_;
  RateLimiter rate_limiter_;
  ScanWorkers workers_;
  ScanContext shared_;
  TableName last_begun_;
  Clock::time_point next_read_at_;
};

}  // namespace tailrace::capture
