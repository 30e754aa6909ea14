#pragma once

#include <map>
#include <memory>
#include <optional>

#include "sinks/quarantine/quarantine.h"
#include "sinks/topic_loader/topic_batch.h"

namespace tailrace::sinks {

[[nodiscard]] config::EngineSpec topic_source();

// Loads its share of a source's topics into one SQL sink. The consumer group only deals the partitions out:
// their offsets lie in the sink, and move in the transaction that loads the rows. One thread drives it. After
// an exception, make a new one.
class TopicLoader {
 public:
  struct Tally {
    bool in_default_space = true;
    LabelCounts counts;
  };
  struct Standing {
    bool is_at_end = false;    // Nothing more can be loaded just now.
    Instant behind_since = 0;  // 0 if it lacks nothing.
    std::uint64_t waiting = 0;
    std::map<std::string, Error> stopped;  // By partition. They have been logged.
  };

  // `stream` holds only the quarantine.
  TopicLoader(const Route& route, stream::Stream& stream, TargetClaims& claims);

  // Waits a moment for records, and commits those at hand.
  void load_some();

  [[nodiscard]] Standing standing() const;
  // The events that were committed since the last call.
  std::map<TableName, Tally> take_tallies() { return std::exchange(tallies_, {}); }
  ReplacedValues take_replaced() { return target_.sink().take_replaced(); }

 private:
  struct Share {
    db::PartitionOffset stored;
    db::PartitionOffset reached;  // With the batch.
    bool is_at_end = false;
    Instant read_up_to = 0;
    std::optional<Error> error;
    bool is_stopped = false;
    std::optional<kafka::Decoded> reset;  // At the barrier.
    std::string reset_id;
    bool is_doubted = false;  // Its oldest record has yet to show that this is the topic of `stored`.
    bool awaits_seek = false;

    [[nodiscard]] bool is_read() const { return !is_stopped && !reset; }
  };

  static db::PartitionName name_of(const kafka::Partition& partition) {
    return {partition.first, partition.second};
  }

  bool is_wanted(const TableName& table, bool in_default_space);
  void review();
  void claim();
  void read_on();
  void take(const kafka::Consumer::Item& item, TopicBatch& batch);
  void check_oldest(const kafka::Consumer::Item& item, Share& share);
  void take_record(const kafka::Consumer::Item& item, const kafka::Partition& partition, Share& share,
                   TopicBatch& batch);
  bool decode(const kafka::Consumer::Item& item, const Share& share, std::string& deleted);
  void take_event(const kafka::Consumer::Item& item, const kafka::Partition& partition, Share& share,
                  TopicBatch& batch);
  static TopicBatch::Entry& enter(TopicBatch& batch, const kafka::Decoded& event,
                                  const SharedTarget::TableRoute& table_route, std::string_view id,
                                  db::PartitionOffset& reached);
  std::vector<const TopicBatch::Entry*> write(TopicBatch& batch, bool sifts);
  void commit(TopicBatch& batch);
  void move_offsets(bool only_locks);

  // In topic_resets.cpp.
  void halt_at_reset(const kafka::Consumer::Item& item, Share& share);
  void tend_barrier(const kafka::Partition& partition, Share& share);
  void go_past_barrier(const kafka::Partition& partition, Share& share);
  void tell_of_lost_reset(const kafka::Partition& partition, Share& share,
                          const std::map<std::int32_t, db::PartitionOffset>& all);

  // In topic_refusals.cpp. The first returns whether the partition goes on.
  bool refuse(const kafka::Partition& partition, std::int64_t offset, const kafka::Record& record,
              const Error& error);
  void withhold_quarantined_values(stream::Stream& stream);
  void stop(const kafka::Partition& partition, const Error& error);

  Route route_;
  std::string on_error_;
  std::string ambiguous_nulls_;
  bool hides_columns_ = false;  // Then the quarantine gets no record's value.
  QuarantineEdits quarantine_;
  std::size_t quarantined_ = 0;
  SharedTarget target_;
  kafka::Client admin_;
  std::map<std::string, int> topics_;  // Those that are wanted, with their partitions.
  kafka::Consumer consumer_;
  kafka::Decoder decoder_;
  kafka::Decoded decoded_;
  std::map<TableName, bool> wanted_;
  std::map<kafka::Partition, Share> shares_;
  std::map<TableName, Tally> tallies_;
  bool must_claim_ = false;
  bool must_seek_ = false;
  Clock::time_point review_at_;
  Instant dealt_at_ = wall_clock();  // When the group last changed.
  kafka::Member member_;             // It lets go of the partitions as it leaves, so it ends first.
};

}  // namespace tailrace::sinks
