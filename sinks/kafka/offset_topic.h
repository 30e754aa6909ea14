#pragma once

#include <optional>
#include <string>

#include "kafka/client/producer.h"
#include "sinks/sink.h"

namespace tailrace::sinks {

// The compacted topic in which a Kafka sink keeps its offset and its metadata entries. It borrows its
// arguments.
class OffsetTopic {
 public:
  struct Stored {
    std::optional<StreamOffset> offset;
    Metadata metadata;
  };

  OffsetTopic(const Route& route, kafka::Client& admin);

  [[nodiscard]] const std::string& name() const { return name_; }

  // Returns the number of its partitions.
  int create(int replicas);
  // These need it to exist.
  void check_nothing_expires();
  Stored read();

  // An empty metadata entry is removed.
  void send(kafka::Producer& producer, const Metadata& metadata) const;
  void send(kafka::Producer& producer, const StreamOffset& offset) const;

 private:
  Metadata read_records();

  const Route& route_;
  kafka::Client& admin_;
  std::string name_;
};

}  // namespace tailrace::sinks
