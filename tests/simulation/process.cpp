#include "tests/simulation/process.h"

#include <fmt/core.h>

#include "capture/source.h"
#include "sinks/delivery/rewind.h"

namespace tailrace::simulation {

Process::Process(const config::Config& config, std::stop_token stop)
    : config_(config),
      stop_(std::move(stop)),
      stream_(config.state_dir / "stream", stream::Access::kWrite,
              {.fewest_to_hold = dice_.below(8U),
               .fewest_for_files = dice_.below(80U),
               .bytes = dice_.below(4'000'000U),
               .compaction = {.most_files = 1 + dice_.below(6U)}}),
      start_(stream_.log().head().whole) {}

void Process::run() {
  while (true) {
    try {
      capture();
    } catch (const Error& error) {
      last_error_ = error.what();
      pause_for(Duration(50), stop_);
    }
  }
}

void Process::capture() {
  const auto before_checkpoint = [&] {
    world_.step();
    return wall_clock();
  };
  queue_.clear();
  merger_ = std::make_unique<merge::Merger>(
      stream_, nullptr, stop_,
      merge::MergeSettings{.checkpoint_bytes = std::size_t{64} << dice_.below(10U),
                           .now = before_checkpoint});
  merger_->recover();
  capture::Rereader rereader(config_.sources[0], stop_);
  capture::CatchUpQueue catch_ups;
  capture::Source source(
      config_, config_.sources[0], stream_, *this, rereader, [](const capture::CaptureStatus&) {}, stop_);
  if (dice_.one_in(2)) source.run({}, catch_ups);
  const std::uint64_t committed = world_.history.last();
  source.run_once({});
  world_.step();
  promise(world_.judge.has_passed(committed),
          [&] { return fmt::format("a run ended without transaction {}", committed); });
  pause_for(std::chrono::seconds(1), stop_);
}

void Process::take_turns() {
  world_.judge.follow(stream_);
  if (dice_.one_in(merge_pace_)) merge_some();
  if (dice_.one_in(load_pace_)) load_some();
  check_stop(stop_);
  world_.judge.follow(stream_);
}

void Process::request_replay() {
  const std::string table = dice_.one_in(2) ? "" : "t0";
  sinks::request_replay(stream_, config_.sinks[0].name, dice_.below(world_.judge.seen() + 1), table);
}

void Process::send(ReportBatch batch) {
  if (!queue_.empty() && queue_.back().is_joinable() && batch.is_joinable()) {
    queue_.back().append(batch);
  } else {
    queue_.push_back(std::move(batch));
  }
  world_.step();
}

void Process::await_durable() {
  while (!queue_.empty()) merge_some();
  check_stop(stop_);
}

void Process::merge_some() {
  if (queue_.empty() || std::exchange(is_merging_, true)) return;
  merger_->merge(queue_.front());
  queue_.pop_front();
  world_.step();
  if (dice_.one_in(30)) stream_.write_back().flush_if_calm();
  if (dice_.one_in(80) && loader_) stream_.log().trim({.retain = {}}, loader_->loaded(), wall_clock());
  is_merging_ = false;
}

void Process::load_some() {
  if (std::exchange(is_loading_, true)) return;
  try {
    if (!loader_) {
      const sinks::Route route{config_, config_.sources[0], config_.sinks[0], stop_};
      loader_ = std::make_unique<sinks::Loader>(route, stream_, claims_, start_);
    }
    loader_->load_some();
  } catch (const Error& error) {
    last_error_ = error.what();
    loader_.reset();
    world_.is_between_tables = false;
  }
  is_loading_ = false;
}

}  // namespace tailrace::simulation
