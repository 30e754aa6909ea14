#pragma once

#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "config/config.h"
#include "model/event.h"

namespace tailrace::sinks {

// The way from one source into one sink.
struct Route {
  const config::Config& config;
  const config::Endpoint& source;
  const config::Endpoint& sink;
  std::stop_token stop;
};

struct Delivery {
  const Schema* schema = nullptr;
  Event event;
};

// A target for the events of one source, driven by one thread.
//
// It keeps a mark of how far it has come, and commit() moves the mark together with what was written, or
// not at all. After a crash or an exception, a new Sink is opened and gets everything past the mark again.
class Sink {
 public:
  virtual ~Sink() = default;

  // Where a table goes. Empty if all tables go to one place.
  [[nodiscard]] virtual TableName target(const Schema& schema, const config::Options& table) const = 0;
  // The same text for every spelling of a target, through any sink. Empty if tables may share it.
  virtual std::string identify(const TableName& /*target*/) { return {}; }
  // In words, how a person makes the sink forget its mark.
  [[nodiscard]] virtual std::string how_to_reset() const = 0;

  // These two change nothing. `loaded` says whether events of the table lie before the mark.
  virtual std::optional<Mark> peek() = 0;
  virtual void check(const Schema& schema, const TableName& target, bool loaded) = 0;

  // Returns the mark, which a new sink starts at `initial`. It comes before all of the following.
  virtual Mark open(const Mark& initial) = 0;
  // Checks a table's target, and creates it if need be. It comes before the table's first event, and
  // never between write() and commit().
  virtual void prepare(const Schema& schema, const TableName& target, bool loaded) = 0;
  // Borrows the deliveries, which follow on from the last ones.
  virtual void write(std::span<const Delivery> deliveries) = 0;
  // Durable on return. Throws a passing fault if another process has moved the mark.
  virtual void commit(const Mark& mark) = 0;
};

enum class Intent : std::uint8_t { kLoad, kCheck };

struct SinkKind {
  config::EngineSpec spec;
  std::unique_ptr<Sink> (*connect)(const Route&, Intent) = nullptr;
};

// One for each database engine.
[[nodiscard]] std::vector<SinkKind> sql_sinks();
[[nodiscard]] SinkKind jsonl_sink();

[[nodiscard]] const std::vector<SinkKind>& sink_kinds();
[[nodiscard]] std::unique_ptr<Sink> connect(const Route& route, Intent intent);

}  // namespace tailrace::sinks
