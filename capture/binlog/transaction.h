#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "capture/binlog/followed_tables.h"
#include "capture/binlog/prepared.h"
#include "capture/scan/chunk.h"

namespace tailrace::capture::binlog {

// What the log leaves open about a table. Each includes the one before.
enum class Unknown : std::uint8_t {
  kRows,      // Which rows changed.
  kColumns,   // Also whether it has the same columns.
  kIdentity,  // Also whether the rows that follow are its own.
};

// Collects the reports of the transaction that is being read. The log also holds rows that are rolled back
// later, so nothing counts before commit().
class Transaction {
 public:
  struct Parts {
    BatchBuilder& builder;
    PendingChunks& pending;
    const FollowedTables& followed;
    // Sends the transactions before this one, with their position.
    std::function<void()> send_earlier;
  };

  explicit Transaction(Parts parts) : parts_(std::move(parts)) {}

  void begin(Instant time, std::string position, std::string name);
  [[nodiscard]] Instant time() const { return time_; }
  // It may end by being prepared. Comes before its first row.
  void expect_prepare() { may_prepare_ = true; }

  // Takes a row, a deletion or a truncation, in the version that the report names.
  void add(Table& table, const Report& report);
  void cannot_tell(Table& table, Unknown unknown);
  // The source has deleted the rows of one of the table's partitions.
  void empty_partition_of(Table& table) { table.request_rescan(parts_.builder, Deletes::kTrusted); }
  // Its rows come in another version than a waiting chunk has.
  void drop_chunk_of(const Schema& schema) { parts_.pending.drop_if_of(schema); }
  // A foreign key may have changed rows of the table.
  void cascade_into(Table& table) { cascaded_.insert(&table); }
  // Takes the place of the rows of a transaction that was prepared earlier. Returns whether it had them all.
  bool replay(const PreparedTransaction& transaction);

  void set_savepoint(const std::string& name);
  void roll_back_to(const std::string& name);

  void commit();
  [[nodiscard]] PreparedTransaction prepare(const Prepared& others);
  // Takes its rows back, and has their tables scanned: one without transactions keeps its changes.
  void give_up();
  // Takes its rows back, as it will be read again.
  void withdraw();

 private:
  void make_room();
  void clear();

  Parts parts_;
  Instant time_ = 0;
  std::string position_;
  std::string name_;
  bool may_prepare_ = false;

  ReportBatch batch_;
  bool has_origin_ = false;
  bool has_spilled_ = false;
  bool is_given_up_ = false;
  std::map<std::string, ReportBatch::Extent> savepoints_;  // Those that lie in `batch_`.
  std::set<Table*> changed_;
  std::set<Table*> cascaded_;
  std::map<Table*, Unknown> unknowns_;
};

}  // namespace tailrace::capture::binlog
