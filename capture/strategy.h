#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "capture/batch_builder.h"
#include "capture/keyless/visibility.h"
#include "capture/scan/chunk.h"
#include "capture/schema/alignment.h"
#include "capture/table.h"

namespace tailrace::capture {

class Migrations;

// What a strategy works with. All of it outlives the strategy.
struct Context : SourceContext {
  stream::Stream& stream;  // For metadata and the bounds of scans. Rows go through the batch builder.
  BatchBuilder& builder;
  PendingChunks& pending;  // Must hear of every key that is reported.
  Migrations& migrations;
};

// What a scan's read must do to fit the changes that a strategy reports. Both may be missing. They run on a
// worker's thread and connection, and so must use nothing of the strategy.
struct ReadTerms {
  // Returns once that connection sees everything that was reported before the read began.
  std::function<void(db::Database&)> await_reported;
  // For a table without a key: calls `read`, which reads the whole table once. It returns which of the
  // transactions that are reported after the read began it has seen.
  LogTie (*read_at_snapshot)(db::Database&, const TableName&, const std::function<void()>& read) = nullptr;
};

// One way of learning what changed, for all tables of a source that use it.
//
// The source's one capture thread makes every call, and each call leaves the batch builder empty. After an
// exception the strategy is dropped, and a new one goes on from the last checkpoint. Reporting a row's
// present state twice is harmless; reporting an older state after a newer one is not.
class Strategy {
 public:
  virtual ~Strategy() = default;

  // Makes the objects in the source fit exactly these tables, and sets each table's `attachment`.
  // It sets the plan's problem for one that it cannot serve just now. The tables stay valid until the next
  // call, which comes after a few seconds.
  virtual void attach(const std::vector<Table*>& tables) = 0;
  // Forgets its place in the source, and removes its objects there unless an administrator made them. Returns
  // false, and removes none, if they belong to another state folder.
  virtual bool release() { return true; }

  // Reports a bounded amount of what is new, and returns when to call again.
  virtual Clock::time_point poll() = 0;
  // A descriptor that becomes readable when poll() has work before that time, or -1.
  [[nodiscard]] virtual int descriptor() const { return -1; }

  // Asks the source how far it has come. It is called about once a second.
  virtual void look_ahead() {}
  // What was committed to the table before this time has been reported, or is not yet due to be. 0 if
  // unknown.
  [[nodiscard]] virtual Instant fresh_until(const Table& table) const;

  // Reports, or begins scans for, everything that was committed before the call.
  virtual void catch_up() = 0;
  // Like catch_up(), for a source that goes on running. It may leave the work to its next polls: it
  // then makes each wanted table urgent, until a poll that began later has come to its end.
  virtual void make_due() { catch_up(); }
  // Everything reported is durable: lets the source forget it.
  virtual void acknowledge() {}

  // What its log says has become of the table's column names between these two definitions.
  virtual std::vector<NameChanges> name_changes(const db::TableInfo& /*earlier*/,
                                                const db::TableInfo& /*present*/) {
    return {};
  }

  // A chunk of a scan must take no key back to an older state, although changes are reported while it is
  // read. So it sees all that was reported before its read began, all that it can have seen is reported
  // before it, and it leaves out the keys that were reported in between.
  //
  // Comes before the first read that this process makes in these tables' scans.
  virtual void prepare_scans(const std::vector<Table*>& /*tables*/) {}
  // Comes right before a read of the table begins. Returns nothing if the scan has to wait.
  virtual std::optional<ReadTerms> begin_read(Table& /*table*/) { return ReadTerms(); }
  // Reports every older state of a row that it would otherwise report after the reads that have ended.
  virtual void pass_reads() {}
  // Comes right before a chunk of the table is reported.
  virtual void before_chunk(Table& /*table*/) {}
  // Comes once the end of the table's scan is durable.
  virtual void after_scan(Table& /*table*/) {}
  // Whether a scan replaces all rows at once, and does not look for differences.
  [[nodiscard]] virtual bool replaces_rows() const { return false; }
};

struct StrategyKind {
  config::StrategySpec spec;
  int connections = 1;  // The fewest with which it works.
  // Sets `problem` on plans that it cannot serve, and throws if it can serve none. It changes nothing.
  void (*check)(const SourceContext&, const std::vector<Plan*>&) = nullptr;
  std::unique_ptr<Strategy> (*open)(const Context&) = nullptr;

  // The rest may be missing.
  // Whether it reports rows as they were, and so must follow Migrations and take departing tables.
  bool reads_log = false;
  std::vector<config::OptionSpec> source_options;
  // These two change nothing. They add what an administrator must run so that it can serve the plans without
  // creating anything, and what removes that again.
  void (*set_up)(const SourceContext&, const std::vector<Plan*>&, db::Script&) = nullptr;
  void (*tear_down)(const SourceContext&, db::Script&) = nullptr;
  // How much of the source's log must be kept for us.
  std::optional<std::uint64_t> (*held_bytes)(const SourceContext&, const stream::Stream&) = nullptr;
  // Throws what open() would, without changing anything. The stream is null before the first run.
  void (*check_usable)(const SourceContext&, const stream::Stream*) = nullptr;
  // What the operator should know about using it on this source; may be empty.
  std::string (*warning)(const SourceContext&) = nullptr;

  [[nodiscard]] bool serves(std::string_view engine) const;
};

[[nodiscard]] StrategyKind wal_strategy();
[[nodiscard]] StrategyKind binlog_strategy();
[[nodiscard]] StrategyKind trigger_strategy();
[[nodiscard]] StrategyKind timestamp_strategy();
[[nodiscard]] StrategyKind log_table_strategy();
[[nodiscard]] StrategyKind compare_strategy();
[[nodiscard]] StrategyKind reload_strategy();

// The registry. More may be added only before a configuration is read.
[[nodiscard]] std::vector<StrategyKind>& strategies();

[[nodiscard]] std::vector<config::OptionSpec> source_options(std::string_view engine);

// As StrategyKind::held_bytes, for the strategy that reads the source's log.
[[nodiscard]] std::optional<std::uint64_t> held_bytes(const SourceContext& context,
                                                      const stream::Stream& stream);

// The metadata entry that holds the pipeline name under which a strategy is in use.
[[nodiscard]] inline std::string owner_key(const StrategyKind& kind) {
  return "strategy/" + std::string(kind.spec.name);
}

}  // namespace tailrace::capture
