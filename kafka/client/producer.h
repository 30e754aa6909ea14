#pragma once

#include "kafka/client/client.h"
#include "kafka/client/record.h"

struct rd_kafka_topic_s;
struct rd_kafka_error_s;

namespace tailrace::kafka {

[[nodiscard]] config::OptionSpec compression_option();

// The one that Java's producers choose.
[[nodiscard]] int partition_for(std::string_view key, int partitions);

// In bytes, whatever a topic allows.
[[nodiscard]] std::size_t largest_record(const config::Endpoint& endpoint);

// After an exception it is of no further use.
class Producer {
 public:
  static constexpr int kByKey = -1;

  // With a `transactional_id`, it fences the earlier producers of that name and ends their transactions.
  // No batch is larger than `batch_bytes`, unless a single record is.
  Producer(const config::Endpoint& endpoint, const std::string& transactional_id, std::size_t batch_bytes,
           const std::stop_token& stop);
  Producer(const Producer&) = delete;
  Producer& operator=(const Producer&) = delete;
  ~Producer();

  // Begins a transaction if need be. Keys go to the partitions that Java's producers choose.
  void send(const std::string& topic, int partition, const Record& record);
  // Returns once the brokers have everything. Throws if they refused any of it.
  void flush();
  void commit();
  // Without transactions, what was sent stays.
  void abort();

 private:
  void transact(const std::string& action, rd_kafka_error_s* (*call)(rd_kafka_s*, int));
  void check_deliveries();

  Client client_;
  bool has_transactions_;
  bool is_open_ = false;
  std::uint64_t sent_ = 0;
  // For records that are on their way. The library's own limit must admit the largest one.
  std::size_t room_ = std::size_t{8} << 20U;
  std::map<std::string, rd_kafka_topic_s*> topics_;
};

}  // namespace tailrace::kafka
