#pragma once

#include "capture/strategy.h"
#include "sinks/sink.h"
#include "tests/simulation/judge.h"

namespace tailrace::simulation {

// What the target database has committed.
struct Warehouse {
  struct Table {
    Columns columns;
    Rows rows;
    bool was_filled = false;
    std::optional<StreamOffset> offset;  // If it commits by itself.
  };

  std::optional<StreamOffset> offset;
  sinks::Metadata metadata;
  std::map<std::string, Table> tables;
  std::map<Seq, Seq> batch_ends;  // Of those that were tried, by where they began.
};

enum class Server : std::uint8_t { kSource, kTarget };

// All that outlasts a crash of the product, and the way in which the models hand over control.
struct World {
  explicit World(unsigned seed) : dice(seed) {}

  Dice dice;
  History history{dice};
  Judge judge{history};
  Warehouse warehouse;
  bool commits_per_table = false;
  bool is_between_tables = false;  // One has committed, and the next has not.
  std::map<Server, int> restarts;  // Each one cuts the server's connections.

  // Lets anything else happen: the application, another stage, or a fault. It throws after a crash.
  std::function<void()> step;
};

// The one that the models belong to.
World*& world();

// One connection to a server.
class Link {
 public:
  explicit Link(Server server) : server_(server), restarts_(world()->restarts[server]) {}

  void use() const {
    world()->step();
    if (world()->restarts.at(server_) != restarts_) throw Error(Fault::kTransient, "the connection is cut");
  }

 private:
  Server server_;
  int restarts_;
};

[[nodiscard]] db::Engine model_engine();
[[nodiscard]] capture::StrategyKind model_strategy();
[[nodiscard]] sinks::SinkKind model_sink();

}  // namespace tailrace::simulation
