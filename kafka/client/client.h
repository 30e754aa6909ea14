#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "config/config.h"

struct rd_kafka_s;
struct rd_kafka_conf_s;

namespace tailrace::kafka {

constexpr std::string_view kEngine = "kafka";

// Those that sources and sinks share.
[[nodiscard]] std::vector<config::OptionSpec> connection_options();

using Settings = std::map<std::string, std::string>;

// One librdkafka handle. One thread uses it; calls that wait throw Interrupted, or give up after a while.
class Client {
 public:
  enum class Role : std::uint8_t { kProducer, kConsumer };

  // The endpoint's own settings override `defaults`, but not `fixed`.
  Client(const config::Endpoint& endpoint, Role role, const Settings& defaults, const Settings& fixed,
         std::stop_token stop, const std::function<void(rd_kafka_conf_s*)>& adjust = {});
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  // The number of partitions of each.
  std::map<std::string, int> topics();
  // Returns once it has leaders. One that exists is left as it is. -1 stands for the broker's default.
  int create_topic(const std::string& name, int partitions, int replicas, const Settings& settings);
  // Empty for a user who may not ask.
  Settings settings_of(const std::string& topic);
  // Past the last record.
  std::int64_t end_offset(const std::string& topic, int partition);

  [[nodiscard]] rd_kafka_s* handle() const { return handle_; }
  [[nodiscard]] const std::stop_token& stop() const { return stop_; }

  // Calls `attempt` with a short timeout in milliseconds until it returns true. Throws if the brokers refuse
  // us, or do not answer for long.
  void persist(const std::string& action, const std::function<bool(int timeout)>& attempt);
  // For a librdkafka error code. 0 throws nothing.
  void check(int code, const std::string& action) const;

  // For the library's callbacks, which find it as their opaque pointer.
  struct Inbox {
    std::string trouble;  // What the library last complained of.
    bool is_refused = false;

    std::uint64_t delivered = 0;
    std::size_t unsettled_bytes = 0;
    int delivery_error = 0;
    std::function<void(bool is_assigned, void* partitions)> on_rebalance;
  };
  [[nodiscard]] Inbox& inbox() { return inbox_; }

 private:
  Role role_;
  std::stop_token stop_;
  Inbox inbox_;
  rd_kafka_s* handle_ = nullptr;
};

}  // namespace tailrace::kafka
