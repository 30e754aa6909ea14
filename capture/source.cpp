#include "capture/source.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/log.h"
#include "base/text.h"
#include "capture/polling/poll_schedule.h"

namespace tailrace::capture {
namespace {

constexpr Duration kScanRetry(20);
// A table whose changes are missed again and again gets this much rest between scans.
constexpr std::chrono::seconds kRescanRest(1);

// Reading the catalog of many tables is work for the source too.
Duration refresh_every(std::size_t tables) {
  return std::clamp<Duration>(Duration(50) * tables, std::chrono::seconds(10), std::chrono::minutes(1));
}

}  // namespace

Source::Source(const config::Config& config, const config::Endpoint& endpoint, stream::Stream& stream,
               BatchConsumer& consumer, Rereader& rereader, Observer observer, const std::stop_token& stop)
    : database_(db::connect(endpoint, db::Purpose::kSource, stop)),
      identity_(digest(database_->identity())),
      transforms_({config, endpoint, *database_, stop}, stream, consumer, rereader),
      builder_(consumer, &transforms_),
      pending_(config.state_dir),
      migrations_({config, endpoint, *database_, stop}, stream, builder_, transforms_,
                  std::bind_front(&Source::replan, this)),
      context_{{config, endpoint, *database_, stop}, stream, builder_, pending_, migrations_},
      observer_(std::move(observer)) {}

void Source::run(Wanted wanted, CatchUpQueue& catch_ups) {
  wanted_ = std::move(wanted);
  CatchUpRunner catch_up_runner(catch_ups, tables_, builder_, std::bind_front(&Source::make_due, this),
                                [this] { refresh(true); });
  refresh();
  log::info(
      fmt::format("source \"{}\": capturing {} table(s)", context_.source.name,
                  std::ranges::count_if(tables_, [](const auto& each) { return each.second.is_live(); })));
  Clock::time_point refresh_at = Clock::now() + refresh_every(tables_.size());
  while (true) {
    check_stop(context_.stop);
    if (Clock::now() >= refresh_at || needs_refresh()) {
      refresh();
      refresh_at = Clock::now() + refresh_every(tables_.size());
    }
    Clock::time_point wake_at = refresh_at;
    int descriptor = -1;
    for (const auto& [name, strategy] : strategies_) {
      Clock::time_point& due = poll_at_[name];
      if (strategy->descriptor() >= 0 || due <= Clock::now()) due = strategy->poll();
      wake_at = std::min(wake_at, due);
      descriptor = std::max(descriptor, strategy->descriptor());  // A source has at most one log.
    }
    wake_at = std::min(wake_at, transforms_.poll(builder_));
    begin_pending_scans(kRescanRest);
    if (scan_some()) wake_at = Clock::now();
    if (needs_refresh()) continue;
    if (catch_up_runner.go_on() || scanner_.has_scans())
      wake_at = std::min(wake_at, Clock::now() + kScanRetry);
    report_problems();
    publish_status_if_due();
    scanner_.wait(descriptor, std::min(wake_at, publish_at_));
  }
}

std::optional<Error> Source::run_once(Wanted wanted) {
  wanted_ = std::move(wanted);
  refresh();
  finish_scans();
  for (const auto& [name, strategy] : strategies_) {
    const auto is_user = [&, &used = name](const auto& each) {
      return each.second.plan.strategy() == used && each.second.is_wanted();
    };
    if (!wanted_ || std::ranges::any_of(tables_, is_user)) strategy->catch_up();
  }
  // The log says nothing of some changes, so the catalog has the last word.
  do {
    builder_.sync();
    refresh(true);
    begin_pending_scans({});
    finish_scans();
  } while (needs_refresh());
  builder_.sync();
  for (const auto& [name, strategy] : strategies_) strategy->acknowledge();
  publish_at_ = {};
  publish_status_if_due();
  return report_problems();
}

// The other tables are skipped meanwhile, so that the strategies leave them to their schedules.
void Source::make_due(const std::set<TableName>& names) {
  std::set<std::string> used;
  for (auto& [name, table] : tables_) {
    table.set_wanted(names.contains(name));
    if (!table.is_wanted() || table.plan.problem) continue;
    used.insert(table.plan.strategy());
    table.retry_at = {};
    table.expire_finished_scan();
  }
  for (const std::string& name : used) strategies_.at(name)->make_due();
  begin_pending_scans({});
  for (auto& [name, table] : tables_) table.set_wanted(!wanted_ || wanted_(table.plan));
  poll_at_.clear();
}

void Source::tear_down() {
  for (const StrategyKind& kind : strategies()) {
    if (!kind.serves(context_.source.engine)) continue;
    const std::string owner = context_.stream.metadata(owner_key(kind)).value_or("");
    if (!release(kind, owner.empty() ? context_.config.name : owner)) {
      throw Error(
          Fault::kOperatorAction,
          fmt::format(R"(the objects of capture = "{}" belong to another state folder)", kind.spec.name),
          "if that folder is lost, add --force");
    }
    builder_.sync();
    context_.stream.save_metadata(owner_key(kind), "");
  }
}

// A read that fails is often the first sign of a schema change, so the catalog is read before it is reported.
bool Source::needs_refresh() const {
  return std::ranges::any_of(tables_, [](const auto& each) {
    const Table& table = each.second;
    return !table.plan.problem && (table.phase != Phase::kFollowing ||
                                   (table.trouble && table.trouble->describe() != table.reported));
  });
}

void Source::begin_pending_scans(Duration rest) {
  for (auto& [name, table] : tables_) {
    if (!table.progress.owes_scan() || table.progress.is_scanning() || !table.is_ready()) continue;
    if (rest > Duration(0) && table.puts_off_scan()) continue;
    if (std::chrono::microseconds(std::abs(wall_clock() - table.progress.scanned_at)) >= rest)
      table.begin_scan(builder_);
  }
}

bool Source::scan_some() {
  const Scanner::Turn turn = scanner_.take_turn();
  if (turn.has_ended_scan) poll_at_.clear();
  // Publishing asks the source, so it is not done for each of many small scans.
  if (turn.has_ended_scan && shows_scan_ && !scanner_.has_scans()) publish_at_ = {};
  return turn.has_more;
}

void Source::finish_scans() {
  while (scanner_.has_scans()) {
    check_stop(context_.stop);
    if (!scan_some() && scanner_.has_scans()) scanner_.wait(-1, Clock::now() + kScanRetry);
    for (const auto& [name, strategy] : strategies_) {
      if (strategy->descriptor() >= 0) strategy->poll();
    }
    publish_status_if_due();
    // No second try within one run.
    for (auto& [name, table] : tables_) {
      if (table.trouble) table.retry_at = Clock::now() + kForever;
    }
  }
}

void Source::publish_status_if_due() {
  constexpr std::chrono::seconds kPublishEvery(1);
  constexpr std::chrono::seconds kMeasureEvery(5);
  if (Clock::now() < publish_at_) return;
  if (Clock::now() >= measure_at_) {
    held_bytes_ = held_bytes(context_, context_.stream);
    measure_at_ = Clock::now() + kMeasureEvery;
  }
  for (const auto& [name, strategy] : strategies_) strategy->look_ahead();
  CaptureStatus capture_status{.held_bytes = held_bytes_};
  capture_status.tables.reserve(tables_.size());
  for (const auto& [name, table] : tables_) {
    capture_status.tables.push_back({.name = name,
                                     .in_default_space = table.plan.info.in_default_space,
                                     .strategy = table.plan.strategy(),
                                     .fresh_until = fresh_until(table),
                                     .is_scanning = table.progress.is_scanning(),
                                     .scanned_rows = table.scan.rows,
                                     .estimated_rows = table.plan.info.estimated_rows,
                                     .problem = table.problem()});
  }
  shows_scan_ = scanner_.has_scans();
  observer_(capture_status);
  publish_at_ = Clock::now() + kPublishEvery;
}

Instant Source::fresh_until(const Table& table) const {
  if (!table.is_live() || table.plan.problem) return 0;
  if (table.progress.owes_scan() || (table.progress.is_scanning() && !table.scan.is_sweep))
    return table.whole_at ? as_instant(*table.whole_at) : 0;
  return strategies_.at(table.plan.strategy())->fresh_until(table);
}

std::optional<Error> Source::report_problems() {
  std::optional<Error> gravest;
  for (auto& [name, table] : tables_) {
    const std::optional<Error>& problem = table.problem();
    const std::string text = problem ? problem->describe() : "";
    if (problem && table.is_wanted()) keep_graver(gravest, problem->within("table " + name.text()));
    if (table.reported == text) continue;
    table.reported = text;
    publish_at_ = {};
    if (!problem) continue;
    log::error(fmt::format("source \"{}\": table {}: {}", context_.source.name, name.text(), text));
  }
  return gravest;
}

}  // namespace tailrace::capture
