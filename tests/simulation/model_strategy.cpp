// capture = "log": follows the history's log, as `wal` follows PostgreSQL's.

#include <fmt/core.h>

#include "tests/simulation/world.h"

namespace tailrace::simulation {
namespace {

class ModelLog final : public capture::Strategy {
 public:
  explicit ModelLog(const capture::Context& context)
      : context_(context),
        history_(world()->history),
        slot_(std::to_string(history_.slot_starts.size())),
        received_(stored_position()) {
    promise(received_ >= history_.acknowledged, [&] {
      return fmt::format("the source has forgotten up to {}, but only {} is stored", history_.acknowledged,
                         received_);
    });
  }

  void attach(const std::vector<capture::Table*>& tables) override {
    for (capture::Table* table : tables) {
      table->attachment = slot_;
      tables_[table->plan.name.table] = table;
    }
  }

  [[nodiscard]] int descriptor() const override { return 0; }

  Clock::time_point poll() override {
    link_.use();
    history_.acknowledged = stored_position();
    read_up_to(std::min(history_.last(), received_ + world()->dice.below(4U)));
    return Clock::now() + Duration(100);
  }

  void catch_up() override { read_up_to(history_.last()); }

  void acknowledge() override {
    link_.use();
    history_.acknowledged = received_;
  }

  void pass_reads() override { catch_up(); }

 private:
  [[nodiscard]] std::uint64_t stored_position() const {
    const std::optional<std::string> note = context_.stream.metadata("log/" + slot_);
    return note ? std::stoul(*note) : history_.slot_starts.back();
  }

  void read_up_to(std::uint64_t goal) {
    while (received_ < goal) {
      link_.use();
      read_transaction(history_.log.at(received_), std::to_string(received_ + 1));
      context_.builder.batch().set_metadata("log/" + slot_, std::to_string(++received_));
      if (received_ == goal || world()->dice.one_in(2)) context_.builder.flush();
    }
  }

  void read_transaction(History::Transaction& transaction, const std::string& number) {
    capture::BatchBuilder& builder = context_.builder;
    const Origin origin{.time = wall_clock(), .position = number, .tx = number};
    const bool is_large = world()->dice.one_in(5);
    transaction.passed_over.clear();
    builder.batch().origin(origin);
    for (const History::Write& write : transaction.writes) {
      if (!tables_.contains(write.table)) continue;
      capture::Table& table = *tables_.at(write.table);
      if (table.is_live() && columns_of(*table.schema) != transaction.columns.at(write.table))
        table.lose_track(builder);
      if (!table.is_live()) {
        transaction.passed_over.insert(write.table);
        continue;
      }
      if (is_large) {
        builder.batch().leave_open();
        builder.flush();
        link_.use();
        builder.batch().origin(origin);
      }
      report(write, *table.schema, builder.batch());
    }
  }

  void report(const History::Write& write, const Schema& schema, ReportBatch& batch) {
    if (!write.key) {
      batch.truncate(schema.id);
      context_.pending.drop_if_of(schema);
      return;
    }
    const std::string key = encode_key(*write.key);
    const std::string old_key = write.old_key ? encode_key(*write.old_key) : "";
    context_.pending.touch(schema, key);
    context_.pending.touch(schema, old_key);
    if (write.cells.empty()) {
      batch.gone(schema.id, key);
    } else {
      batch.row(schema.id, key, encode_row(*write.key, write.cells, schema), old_key);
    }
  }

  const capture::Context& context_;
  History& history_;
  Link link_{Server::kSource};
  std::string slot_;
  std::uint64_t received_;
  std::map<std::string, capture::Table*> tables_;
};

}  // namespace

capture::StrategyKind model_strategy() {
  return {.spec = {.name = "log", .engines = {"model"}},
          .open = [](const capture::Context& context) -> std::unique_ptr<capture::Strategy> {
            return std::make_unique<ModelLog>(context);
          }};
}

}  // namespace tailrace::simulation
