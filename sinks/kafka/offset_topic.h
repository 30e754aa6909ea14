#pragma once

#include <optional>
#include <string>

#include "kafka/client/producer.h"
#include "sinks/sink.h"

namespace tailrace::sinks {

// The compacted topic in which a Kafka sink keeps its mark and its notes. It borrows its arguments.
class MarkTopic {
 public:
  struct Stored {
    std::optional<Mark> mark;
    Notes notes;
  };

  MarkTopic(const Route& route, kafka::Client& admin);

  [[nodiscard]] const std::string& name() const { return name_; }

  // Returns the number of its partitions.
  int create(int replicas);
  // These need it to exist.
  void check_nothing_expires();
  Stored read();

  // An empty note is removed.
  void send(kafka::Producer& producer, const Notes& notes) const;
  void send(kafka::Producer& producer, const Mark& mark) const;

 private:
  Notes read_records();

  const Route& route_;
  kafka::Client& admin_;
  std::string name_;
};

}  // namespace tailrace::sinks
