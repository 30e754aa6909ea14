// capture = "compare": scans the whole table on a timer. It needs nothing in the source but SELECT.

#include <algorithm>

#include "capture/strategy.h"

namespace tailrace::capture {
namespace {

constexpr std::chrono::minutes kDefaultEvery(1);

class Compare final : public Strategy {
 public:
  explicit Compare(Outbox& outbox) : outbox_(outbox) {}

  void attach(const std::vector<Table*>& tables) override { tables_ = tables; }

  // The time of the last scan is stored, so that a restart causes no extra one.
  Clock::time_point poll() override {
    Duration soonest = kForever;
    for (Table* table : tables_) {
      if (!table->live || table->progress.scanning) continue;
      const auto since =
          std::chrono::floor<Duration>(std::chrono::microseconds(wall_clock() - table->progress.scanned_at));
      const Duration left = table->plan.options.duration("every", kDefaultEvery) - since;
      if (left <= Duration(0) || since < Duration(0)) table->begin_scan(outbox_);
      soonest = std::min(soonest, left);
    }
    return Clock::now() + soonest;
  }

  // A scan that was resumed has not seen the rows before its resume point as they are now.
  void catch_up() override {
    for (Table* table : tables_) {
      if (table->is_ready() && !table->scanned_from_start) table->begin_scan(outbox_);
    }
  }

 private:
  Outbox& outbox_;
  std::vector<Table*> tables_;
};

}  // namespace

StrategyKind compare_strategy() {
  return {.spec = {.name = "compare",
                   .engines = {"postgresql", "sqlite"},
                   .options = {{"every", config::OptionType::kDuration}}},
          .open = [](const Context& context) -> std::unique_ptr<Strategy> {
            return std::make_unique<Compare>(context.outbox);
          }};
}

}  // namespace tailrace::capture
