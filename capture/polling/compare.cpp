// capture = "compare" and "reload": both read the whole table on a timer, and need nothing but SELECT.

#include <algorithm>

#include "capture/polling/poll_schedule.h"
#include "capture/strategy.h"

namespace tailrace::capture {
namespace {

class Compare : public Strategy {
 public:
  Compare(BatchBuilder& builder, Duration default_every) : builder_(builder), default_every_(default_every) {}

  void attach(const std::vector<Table*>& tables) override { tables_ = tables; }

  Clock::time_point poll() override {
    Clock::time_point soonest = Clock::now() + kForever;
    for (Table* table : tables_) {
      if (!table->is_live() || !table->is_wanted() || table->progress.is_scanning()) continue;
      const Clock::time_point due = next_run(table->plan.options, table->progress.scanned_at, default_every_);
      if (due <= Clock::now()) table->begin_scan(builder_);
      soonest = std::min(soonest, due);
    }
    return soonest;
  }

  [[nodiscard]] Instant fresh_until(const Table& table) const override {
    return as_instant(next_run(table.plan.options, table.progress.scanned_at, default_every_));
  }

  // A scan that was resumed has not seen the rows before its resume point as they are now.
  void catch_up() override {
    for (Table* table : tables_) {
      if (table->is_ready() && !table->has_fresh_scan()) table->begin_scan(builder_);
    }
  }

 private:
  BatchBuilder& builder_;
  Duration default_every_;
  std::vector<Table*> tables_;
};

class Reload final : public Compare {
 public:
  using Compare::Compare;

  [[nodiscard]] bool replaces_rows() const override { return true; }
};

}  // namespace

StrategyKind compare_strategy() {
  return {.spec = {.name = "compare", .engines = db::engine_names(), .options = with_poll_schedule({})},
          .open = [](const Context& context) -> std::unique_ptr<Strategy> {
            return std::make_unique<Compare>(context.builder, std::chrono::minutes(1));
          }};
}

StrategyKind reload_strategy() {
  return {.spec = {.name = "reload", .engines = db::engine_names(), .options = with_poll_schedule({})},
          .open = [](const Context& context) -> std::unique_ptr<Strategy> {
            return std::make_unique<Reload>(context.builder, std::chrono::hours(1));
          }};
}

}  // namespace tailrace::capture
