#pragma once

#include <string>
#include <vector>

#include "base/system.h"
#include "base/text.h"
#include "kafka/client/consumer.h"

namespace tailrace::test {

// The throwaway broker of tools/kafka.py. Empty if there is none.
inline std::string broker_url() { return variable("TAILRACE_TEST_KAFKA"); }

// A sink with a name of its own. All tables go to the empty topic of that name, which takes large records.
inline config::Endpoint new_topic() {
  config::Endpoint endpoint{.name = "test_" + random_id(), .engine = "kafka", .url = broker_url()};
  endpoint.options.set("target", {.text = endpoint.name});
  kafka::Client(endpoint, kafka::Client::Role::kProducer, {}, {}, {})
      .create_topic(endpoint.name, 1, 1, {{"max.message.bytes", "10000000"}});
  return endpoint;
}

// What a read_committed consumer gets of that topic, once it has at least `count` records.
inline std::vector<std::string> committed_values(const config::Endpoint& topic, std::size_t count) {
  const kafka::Partition partition(topic.name, 0);
  kafka::Consumer consumer(topic, {});
  consumer.read({partition}, {{partition, kafka::Consumer::kFromStart}});
  std::vector<std::string> values;
  const Clock::time_point deadline = Clock::now() + std::chrono::minutes(1);
  for (bool is_at_end = false; (!is_at_end || values.size() < count) && Clock::now() < deadline;) {
    consumer.poll(Duration(100), [&](const kafka::Consumer::Item& item) {
      is_at_end = item.news == kafka::Consumer::News::kEnd;
      if (!is_at_end) values.emplace_back(item.record.value.value_or(""));
      return true;
    });
  }
  return values;
}

}  // namespace tailrace::test
