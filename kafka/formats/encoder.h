#pragma once

#include <functional>
#include <memory>
#include <string>

#include "config/options.h"
#include "kafka/client/record.h"
#include "model/event.h"

namespace tailrace::kafka {

// Where the events of one table come from, and where they go.
struct Provenance {
  std::string source;
  std::string prefix;    // Debezium's name for the source.
  std::string database;  // Of a PostgreSQL source.
  std::string topic;
};

// Makes the records of one version of a table.
class Encoder {
 public:
  // A record lasts for the call, which may add headers.
  using Emit = std::function<void(Record&)>;

  virtual ~Encoder() = default;

  // Throws Fault::kRejected, and emits nothing, if the format cannot hold a value.
  virtual void encode(const Event& event, const Emit& emit) = 0;
  // As a record has it. An empty key gives one that stands for none. It lasts until the next call.
  virtual std::string_view spell_key(std::string_view key) = 0;
};

// Both borrow `version`.
[[nodiscard]] std::unique_ptr<Encoder> own_encoder(const Schema& version, const Provenance& provenance);
[[nodiscard]] std::unique_ptr<Encoder> debezium_encoder(const Schema& version, const Provenance& provenance,
                                                        const config::Options& sink);

// The first byte of our header with a version.
constexpr char kSchemaFormat = 2;

}  // namespace tailrace::kafka
