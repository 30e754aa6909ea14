#pragma once

#include <map>
#include <string>

#include "db/database.h"

namespace tailrace::db {

struct PartitionName {
  std::string topic;
  std::int32_t number = 0;

  [[nodiscard]] std::string text() const {
    return "topic " + topic + ", partition " + std::to_string(number);
  }
  bool operator==(const PartitionName&) const = default;
  bool operator<(const PartitionName& other) const {
    return topic != other.topic ? topic < other.topic : number < other.number;
  }
};

// How far a partition is loaded.
struct PartitionOffset {
  std::int64_t next = -1;   // -1 before the first record.
  std::string barrier;      // The reset at `next` that it waits at, if any.
  std::string newest;       // The id of the latest event that it has had.
  std::int64_t latest = 0;  // The greatest timestamp of its records.
  std::string deleted;  // If the last record was a delete: a digest of its key, which its tombstone repeats.

  bool operator==(const PartitionOffset&) const = default;
};

// Another loader has moved or claimed a partition.
struct Overtaken : Error {
  using Error::Error;
};

// The rows of one owner in the table _tailrace_offsets. Each names the session that may move it, and moves
// only from where that session left it.
class PartitionOffsetRows {
 public:
  PartitionOffsetRows(Database& database, const std::string& owner);

  static TableName table();
  void create();

  // Takes the partition from whoever has it. A session that has not let go is ended, as it may hold locks.
  PartitionOffset claim(const PartitionName& partition);
  void release();
  // Takes every partition from every session, so that all must claim theirs again.
  void release_all();

  // These come inside the caller's transaction. They throw Overtaken if the row is not as expected.
  void move(const PartitionName& partition, const PartitionOffset& from, const PartitionOffset& to);
  // For a partition of any session that waits at a barrier.
  void pass_barrier(const PartitionName& partition, const PartitionOffset& from);

  // Of one topic, by partition.
  std::map<std::int32_t, PartitionOffset> read(const std::string& topic);

  // The statements that start a topic or a partition afresh, for hints.
  [[nodiscard]] std::string removal(const std::string& topic) const;
  [[nodiscard]] std::string removal(const PartitionName& partition) const;

 private:
  [[nodiscard]] std::string row_of(const PartitionName& partition) const;
  void update(const PartitionName& partition, const std::string& assignments, const std::string& condition);

  Database& database_;
  std::string owner_;  // Both are literals.
  std::string session_;
};

}  // namespace tailrace::db
