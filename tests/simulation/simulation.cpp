#include "tests/simulation/simulation.h"

#include <fmt/core.h>

#include <thread>

#include "tests/simulation/machine.h"
#include "tests/simulation/process.h"
#include "tests/support/folder.h"

namespace tailrace::simulation {
namespace {

constexpr std::chrono::minutes kMostToCatchUp(3);
constexpr int kMostStepsToCatchUp = 100'000;

config::Config configure(const History& history, const std::filesystem::path& folder) {
  static const config::Vocabulary vocabulary = [] {
    log::set_style({.least = log::Level::kError});
    db::engines().push_back(model_engine());
    capture::strategies().push_back(model_strategy());
    sinks::sink_kinds().push_back(model_sink());
    config::Vocabulary words{.sources = {model_engine().spec}, .sinks = {model_sink().spec}};
    words.sources[0].options = capture::source_options("model");
    for (const capture::StrategyKind& kind : capture::strategies()) words.strategies.push_back(kind.spec);
    return words;
  }();
  // At this rate, a chunk has three rows.
  std::string text =
      "state_dir = '.'\n[sources.shop]\nurl = 'model:shop'\nscan_rows_per_second = 12\n"
      "[sinks.warehouse]\nurl = 'warehouse:model'\n";
  for (const auto& [name, table] : history.tables) {
    text += fmt::format("[[tables]]\nname = '{}'\nremember = '{}'\ncapture = {}\n", name,
                        table.fingerprints ? "fingerprints" : "rows",
                        table.is_logged ? "'log'" : "'compare'\nevery = '3s'");
  }
  return config::load_text(text, folder / "tailrace.toml", vocabulary);
}

class Simulation {
 public:
  explicit Simulation(const Scenario& scenario)
      : scenario_(scenario),
        world_(scenario.seed),
        config_(configure(world_.history, folder_ / "")),
        last_transaction_(world_.history.last() + scenario.transactions) {
    world() = &world_;
    world_.commits_per_table = scenario.commits_per_table;
    world_.step = [this] { step(); };
    // Whichever thread comes first syncs RocksDB's manifest, so dice that counted those syncs would not
    // repeat. A run that crashes at a chosen step still counts them.
    machine::before_each_sync([this](const std::string& file) {
      if (scenario_.crash_at != 0 || !file.starts_with("MANIFEST")) may_crash();
    });
    std::filesystem::create_directory(folder_ / "stream");
  }
  Simulation(const Simulation&) = delete;
  Simulation& operator=(const Simulation&) = delete;
  ~Simulation() { machine::before_each_sync(nullptr); }

  Tally run() {
    while (!has_caught_up_) live();
    tally_["events"] = static_cast<int>(world_.judge.seen());
    return tally_;
  }

 private:
  void live() {
    machine::power_on(folder_ / "stream");
    life_ = {};
    world_.is_between_tables = false;
    try {
      Process process(config_, life_.get_token());
      process_ = &process;
      process.run();
    } catch (const Interrupted&) {
      process_ = nullptr;
    }
    if (has_caught_up_) return;
    std::filesystem::remove_all(folder_ / "stream");
    std::filesystem::rename(folder_ / "image", folder_ / "stream");
  }

  [[nodiscard]] bool is_calm() const { return world_.history.last() >= last_transaction_; }

  bool strikes(const char* fault, int once_in) {
    if (is_calm() || scenario_.crash_at != 0 || !world_.dice.one_in(once_in)) return false;
    ++tally_[fault];
    return true;
  }

  // What the process does from here on has no effect: it cannot reach a model, and its folder is replaced.
  void may_crash() {
    if (life_.stop_requested()) return;
    const int step = ++tally_["steps"];
    if (step != scenario_.crash_at && !strikes("crashes", world_.is_between_tables ? 8 : 250)) return;
    if (world_.is_between_tables) ++tally_["crashes between tables"];
    machine::cut_power(folder_ / "stream", folder_ / "image", static_cast<unsigned>(step));
    life_.request_stop();
  }

  void step() {
    // A fill reads its source on a thread of its own, while the loader waits.
    if (std::this_thread::get_id() != thread_) return;
    may_crash();
    check_stop(life_.get_token());
    machine::pass(Duration(1));
    if (is_calm()) {
      watch_catching_up();
    } else if (world_.dice.one_in(12)) {
      world_.history.commit_any();
      calm_since_ = {Clock::now(), tally_["steps"]};
    }
    strike_source();
    strike_target();
    check_stop(life_.get_token());
    process_->take_turns();
  }

  void strike_source() {
    const bool loses_slot = strikes("lost slots", 1200);
    if (loses_slot) world_.history.lose_slot();
    if (loses_slot || strikes("cuts from the source", 200)) ++world_.restarts[Server::kSource];
  }

  void strike_target() {
    if (world_.dice.one_in(300)) backup_ = world_.warehouse;
    if (strikes("restored targets", 800)) {
      world_.warehouse = backup_;
    } else if (strikes("dropped targets", 800)) {
      world_.warehouse.tables.erase(fmt::format("t{}", world_.dice.below(3)));
    } else if (strikes("replays", 600)) {
      process_->request_replay();
    } else if (!strikes("cuts from the target", 150)) {
      return;
    }
    ++world_.restarts[Server::kTarget];
  }

  void watch_catching_up() {
    if (tally_["steps"] % 16 != 0) return;
    const std::string difference = first_difference();
    if (difference.empty()) {
      has_caught_up_ = true;
      life_.request_stop();
      return;
    }
    promise(Clock::now() < calm_since_.first + kMostToCatchUp &&
                tally_["steps"] < calm_since_.second + kMostStepsToCatchUp,
            [&] {
              return fmt::format("it does not catch up: {}\nthe last error: {}", difference,
                                 process_->last_error());
            });
  }

  std::string first_difference() {
    for (const auto& [name, source] : world_.history.tables) {
      const Rows wanted = project(source.timeline.rows(), source.columns);
      const auto target = world_.warehouse.tables.find(name);
      if (target == world_.warehouse.tables.end() || target->second.columns != source.columns)
        return fmt::format("target {} lacks its columns", name);
      for (const Rows& rows : {world_.judge.rows(name), target->second.rows}) {
        if (project(rows, source.columns) != wanted)
          return fmt::format("{} holds{}\nbut should hold{}", name, describe(rows), describe(wanted));
      }
    }
    return {};
  }

  Scenario scenario_;
  test::Folder folder_;
  World world_;
  config::Config config_;
  std::uint64_t last_transaction_;
  std::thread::id thread_ = std::this_thread::get_id();
  std::stop_source life_;
  Process* process_ = nullptr;
  Warehouse backup_;
  std::pair<Clock::time_point, int> calm_since_;
  bool has_caught_up_ = false;
  Tally tally_;
};

}  // namespace

World*& world() {
  static World* current = nullptr;
  return current;
}

Tally simulate(const Scenario& scenario) { return Simulation(scenario).run(); }

}  // namespace tailrace::simulation
