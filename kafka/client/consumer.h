#pragma once

#include <set>

#include "kafka/client/client.h"
#include "kafka/client/record.h"

namespace tailrace::kafka {

using Partition = std::pair<std::string, std::int32_t>;

// Reads the committed records of the partitions that it is told to.
class Consumer {
 public:
  static constexpr std::int64_t kFromStart = -1;

  enum class News : std::uint8_t {
    kRecord,
    kEnd,         // There is no more for now.
    kOutOfRange,  // The topic does not have the offset.
    kDamaged,     // The records from the offset on cannot be trusted. The next item may lie past them.
  };
  // It lasts for one call of the visitor.
  struct Item {
    News news = News::kRecord;
    Partition partition;
    std::int64_t offset = 0;
    std::int64_t unix_milliseconds = 0;
    Record record;
  };

  Consumer(const config::Endpoint& endpoint, const std::stop_token& stop);

  // Reads exactly the `wanted` partitions. Those in `offsets` go on from there, and what was fetched of them
  // is forgotten. Each that is new must be among those.
  void read(const std::set<Partition>& wanted, const std::map<Partition, std::int64_t>& offsets);
  // Waits up to `timeout` for the first item, and then takes those at hand until `visit` returns false.
  void poll(Duration timeout, const std::function<bool(const Item&)>& visit);
  // Past the last record, as of the last fetch. -1 if unknown.
  [[nodiscard]] std::int64_t known_end(const Partition& partition) const;

 private:
  Client client_;
  std::set<Partition> assigned_;
  Item item_;
};

// A member of a consumer group. It only learns which partitions are its own, and reads none.
class Member {
 public:
  // `patterns` are wildcards. `on_revoke` comes before the partitions go to others, and must not throw.
  Member(const config::Endpoint& endpoint, const std::string& group, const std::vector<std::string>& patterns,
         std::function<void()> on_revoke, const std::stop_token& stop);
  Member(const Member&) = delete;
  Member& operator=(const Member&) = delete;
  ~Member();

  // Must be called every few minutes. Returns whether the partitions have changed.
  bool poll();
  // Nothing while the group deals them out.
  [[nodiscard]] const std::optional<std::set<Partition>>& partitions() const { return partitions_; }
  // Only for tools that watch a group's lag. It may be lost.
  void publish_offsets(const std::map<Partition, std::int64_t>& offsets);

 private:
  Client client_;
  std::function<void()> on_revoke_;
  std::optional<std::set<Partition>> partitions_;
  bool has_changed_ = false;
};

}  // namespace tailrace::kafka
