#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory_resource>

#include "kafka/client/consumer.h"
#include "sinks/topic_loader/latest_rows.h"
#include "sinks/topic_loader/shared_target.h"

namespace tailrace::sinks {

// Events from topics that go into a sink in one transaction.
class TopicBatch {
 public:
  struct Entry {
    const kafka::Partition* partition = nullptr;  // The caller's, as is the passage.
    std::int64_t offset = 0;
    db::PartitionOffset before;  // Where its partition stands without it.
    const SharedTarget::TableRoute* table_route = nullptr;
    Event event;
    bool is_repeat = false;
    bool lacks_row = false;  // It changes a part of a row that the target does not have.
    kafka::Record record;    // Only if it may go into quarantine.

    bool is_tombstone = false;
    bool is_redundant = false;                          // It is a tombstone of a row that is deleted already.
    std::vector<kafka::AmbiguousNull> ambiguous_nulls;  // By their positions in the passage's schema.
    const std::string* ambiguous_column = nullptr;      // Its null cannot be told from an unchanged value.

    [[nodiscard]] bool is_refused() const { return lacks_row || ambiguous_column != nullptr; }
  };

  // It is told of an entry that the target rejects, and returns whether its partition goes on.
  using Reject = std::function<bool(const Entry&, const Error&)>;

  // Copies the rows, as far as the passage keeps them.
  Entry& add(const kafka::Decoded& event, const SharedTarget::TableRoute& admitted, Seq seq);
  std::string_view keep(std::string_view bytes);

  void clear();
  // These two come outside a transaction, and may mark entries as refused. The second is in
  // topics/batch_lookups.cpp.
  void mark_lacking_rows(SharedTarget& target);
  void consult_target(SharedTarget& target, bool takes_nulls_as_unchanged);

  [[nodiscard]] bool is_full() const;
  [[nodiscard]] const std::deque<Entry>& entries() const { return entries_; }

  // Inside the sink's transaction. Both return the entries that were written.
  std::vector<const Entry*> write(SqlSink& sink) const;
  std::vector<const Entry*> sift(SqlSink& sink, const Reject& reject) const;

 private:
  void settle_nulls(Entry& entry, const HeldRow& row, bool takes_nulls_as_unchanged);
  [[nodiscard]] bool fits_last_passage(const SharedTarget::TableRoute& own) const;
  [[nodiscard]] std::vector<const Entry*> all() const;

  std::deque<Entry> entries_;
  std::pmr::monotonic_buffer_resource arena_;
  std::size_t bytes_ = 0;
  std::string scratch_;
};

}  // namespace tailrace::sinks
