#include "daemon/pipeline.h"

#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>
#include <functional>
#include <future>
#include <thread>

#include "base/heartbeat.h"
#include "base/log.h"
#include "capture/rereader.h"
#include "daemon/topic_stages.h"
#include "sinks/delivery/loader.h"

namespace tailrace::daemon {
namespace {

constexpr std::size_t kQueueWeight = std::size_t{16} << 20U;
constexpr std::chrono::seconds kTrimEvery(10);

}  // namespace

Error paused_sink(const sinks::Route& route) {
  return {Fault::kNeedsPerson, route.describe() + ": it is paused",
          fmt::format("run `tailrace resume --sink {}`", route.sink.name)};
}

Pipeline::Pipeline(const Works& works, Mode mode, std::stop_token stop)
    : works_(works),
      mode_(mode),
      stop_(std::move(stop)),
      room_(works),
      start_(works.stream.log().head().whole),
      pauses_(sinks::Pauses::load(works.stream)),
      sinks_(sinks_of(works.config, works.source)) {
  works_.board.set_running(true);
}

std::optional<Error> Pipeline::run(const capture::Source::Wanted& wanted) {
  std::vector<std::future<std::optional<Error>>> loaders;
  for (const config::Endpoint* sink : sinks_) {
    if (pauses_.has_sink(sink->name)) {
      log::warn(paused_sink({works_.config, works_.source, *sink}).describe());
      a_sink_gave_up_ = mode_ == Mode::kOnce;
    } else {
      loaders.push_back(std::async(std::launch::async, [this, sink] { return keep_loading(*sink, {}); }));
    }
  }
  const capture::Source::Wanted unpaused = [&](const capture::Plan& plan) {
    return !pauses_.has_table(plan.name) && (!wanted || wanted(plan));
  };
  std::optional<Error> of_a_table;
  std::optional<Error> gravest = keep_capturing([&](capture::Source& source) {
    if (mode_ == Mode::kFollow) source.run(unpaused, works_.errands);
    of_a_table = source.run_once(wanted || !pauses_.held.empty() ? unpaused : nullptr);
  });
  capture_ended_ = true;
  if (of_a_table) keep_graver(gravest, of_a_table->within(who()));
  // A daemon that is stopped leaves this to its next start.
  if (mode_ == Mode::kOnce)
    keep_graver(gravest, keep_trying(who(), mode_, stop_, [&] { works_.stream.write_back().flush(); }));
  for (auto& loader : loaders) keep_graver(gravest, loader.get());
  keep_graver(gravest, finish());
  return gravest;
}

std::optional<Error> Pipeline::load_stored(const config::Endpoint& sink,
                                           const std::vector<TableName>& mended) {
  if (pauses_.has_sink(sink.name)) {
    std::optional<Error> error = paused_sink({works_.config, works_.source, sink});
    log::error(error->describe());
    return error;
  }
  capture_ended_ = true;
  std::optional<Error> gravest = keep_loading(sink, mended);
  keep_graver(gravest, finish());
  return gravest;
}

std::optional<Error> Pipeline::tear_down() {
  return keep_capturing([](capture::Source& source) { source.tear_down(); });
}

std::optional<Error> Pipeline::finish() {
  return keep_trying(who(), Mode::kOnce, {}, [&] {
    works_.board.save(works_.stream, true);
    room_.trim();
  });
}

std::optional<Error> Pipeline::keep_capturing(const std::function<void(capture::Source&)>& use) {
  return keep_trying(
      who(), mode_, stop_,
      [&] { works_.source.reads_topics() ? watch_topics(works_, mode_, stop_) : capture(use); },
      [&](const Error& error) {
        works_.board.fail(error);
        capture_has_looked_ = true;
      },
      {.progress = [&] { return works_.stream.log().head().last; }});
}

void Pipeline::capture(const std::function<void(capture::Source&)>& use) {
  std::stop_source attempt;
  const std::stop_callback pass_on_stop(stop_, [&] { attempt.request_stop(); });
  capture::Rereader rereader(works_.source, attempt.get_token());
  merge::Merger merger(works_.stream, std::bind_front(&capture::Rereader::read, &rereader),
                       attempt.get_token());
  merger.recover();

  // Whichever of the two fails first stops the other, and its exception is the one that counts.
  std::exception_ptr failure;
  const auto guarded = [&](const std::function<void()>& stage) {
    try {
      stage();
      attempt.request_stop();
    } catch (const std::exception&) {
      if (attempt.request_stop()) failure = std::current_exception();
    }
  };
  BatchQueue queue(kQueueWeight, attempt.get_token());
  std::jthread merging([&] { guarded([&] { merge(merger, queue, attempt.get_token()); }); });
  guarded([&] {
    capture::Source source(
        works_.config, works_.source, works_.stream, queue, rereader,
        [&](const capture::Outlook& outlook) {
          works_.board.tell(outlook);
          capture_has_looked_ = true;
        },
        attempt.get_token());
    use(source);
  });
  merging.join();
  if (failure) std::rethrow_exception(failure);
}

void Pipeline::merge(merge::Merger& merger, BatchQueue& queue, const std::stop_token& stop) {
  const Pulse pulse(who() + ": merging");
  for (Clock::time_point trim_at = Clock::now() + kTrimEvery;;) {
    if (const std::optional<ReportBatch> batch = queue.take(kTrimEvery)) {
      works_.board.edit([](Board::View& view) { view.merging_since = wall_clock(); });
      if (!works_.stream.spool().is_filling()) room_.wait(a_sink_gave_up_, stop);
      merger.merge(*batch);
      works_.board.edit([](Board::View& view) { view.merging_since = 0; });
      queue.done();
    }
    if (Clock::now() < trim_at) continue;
    works_.stream.write_back().flush_if_calm();
    malloc_trim(0);
    room_.trim();
    trim_at = Clock::now() + kTrimEvery;
  }
}

std::optional<Error> Pipeline::keep_loading(const config::Endpoint& sink,
                                            const std::vector<TableName>& mended) {
  const sinks::Route route{works_.config, works_.source, sink, stop_};
  std::optional<Error> of_a_table;
  const auto attempt = [&] {
    // A table with a newly hidden column is refused until capture has seen it, which is usually a moment
    // away.
    while (works_.stream.hidden().awaits_capture() && !capture_ended_ && !capture_has_looked_)
      pause_for(Duration(10), stop_);
    const bool more_may_come = mode_ == Mode::kOnce && !capture_ended_;
    try {
      of_a_table = load(route, mended);
    } catch (const sinks::TableError& error) {
      if (error.fault() != Fault::kRejected || !more_may_come) throw;
      // What is yet to be captured may mend the row, or make room for it. Capture must not wait for us
      // meanwhile.
      a_sink_gave_up_ = true;
      while (!capture_ended_) pause_for(Duration(10), stop_);
      of_a_table = load(route, mended);
    }
  };
  const auto events_loaded = [&] {
    const LabelCounts counts = works_.board.sink(sink.name).counts;
    return counts[Label::kNew] + counts[Label::kChanged] + counts[Label::kDeleted];
  };
  // A value can reach a sink before the type that makes room for it.
  std::optional<Error> error = keep_trying(
      route.describe(), mode_, stop_, attempt, [&](const Error& each) { works_.board.fail(sink.name, each); },
      {.progress = events_loaded, .circumstances = [&] { return works_.stream.catalog().version(); }});
  if (!error) return of_a_table;
  a_sink_gave_up_ = true;
  return error;
}

// Returns the gravest error of a table that is held.
std::optional<Error> Pipeline::load(const sinks::Route& route, const std::vector<TableName>& mended) {
  if (works_.source.reads_topics()) return load_topics(works_, route, mode_, &route.sink == sinks_.front());
  const std::string& name = route.sink.name;
  sinks::Loader loader(route, works_.stream, works_.claims, start_);
  const auto tell = [&] { works_.board.tell(name, loader.loaded(), loader.take_counts(), loader.holds()); };
  for (bool is_last_round = capture_ended_;;) {
    works_.board.edit([&](Board::View& view) {
      view.sinks[name].loaded = loader.loaded();
      view.sinks[name].busy_since = wall_clock();
    });
    if (!is_last_round && capture_ended_) {
      is_last_round = true;
      loader.retry_holds();
      loader.count_rows_soon();
    }
    const bool has_worked = loader.load_some();
    tell();
    if (has_worked) continue;
    if (is_last_round) break;
    works_.stream.log().wait_past(loader.loaded(), Duration(mode_ == Mode::kOnce ? 10 : 1000), stop_);
  }
  for (const TableName& table : mended) loader.mend(table);
  tell();
  std::optional<Error> gravest;
  for (const auto& [table, hold] : loader.holds()) keep_graver(gravest, hold.error);
  if (gravest && gravest->fault() == Fault::kPassing) throw Error(*gravest);  // The caller tries again.
  return gravest ? std::optional(gravest->within(route.describe())) : std::nullopt;
}

}  // namespace tailrace::daemon
