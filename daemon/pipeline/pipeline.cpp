#include "daemon/pipeline/pipeline.h"

#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>
#include <functional>
#include <future>
#include <thread>

#include "base/heartbeat.h"
#include "base/log.h"
#include "base/thread_name.h"
#include "capture/rereader.h"
#include "daemon/pipeline/topic_stages.h"
#include "sinks/delivery/loader.h"

namespace tailrace::daemon {
namespace {

constexpr std::size_t kQueueWeight = std::size_t{16} << 20U;
constexpr std::chrono::seconds kTrimEvery(10);

}  // namespace

Error paused_sink(const sinks::Route& route) {
  return {Fault::kOperatorAction, route.describe() + ": it is paused",
          fmt::format("run `tailrace resume --sink {}`", route.sink.name)};
}

Pipeline::Pipeline(const PipelineContext& context, Mode mode, std::stop_token stop)
    : context_(context),
      mode_(mode),
      stop_(std::move(stop)),
      retention_(context),
      start_(context.stream.log().head().whole),
      pauses_(sinks::Pauses::load(context.stream)),
      sinks_(sinks_of(context.config, context.source)) {
  context_.registry.set_running(true);
}

std::optional<Error> Pipeline::run(const capture::Source::Wanted& wanted) {
  std::vector<std::future<std::optional<Error>>> loaders;
  for (const config::Endpoint* sink : sinks_) {
    if (pauses_.has_sink(sink->name)) {
      log::warn(paused_sink({context_.config, context_.source, *sink}).describe());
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
    if (mode_ == Mode::kFollow) source.run(unpaused, context_.catch_ups);
    of_a_table = source.run_once(wanted || !pauses_.held.empty() ? unpaused : nullptr);
  });
  capture_ended_ = true;
  if (of_a_table) keep_graver(gravest, of_a_table->within(who()));
  // A daemon that is stopped leaves this to its next start.
  if (mode_ == Mode::kOnce)
    keep_graver(gravest, keep_trying(who(), mode_, stop_, [&] { context_.stream.write_back().flush(); }));
  for (auto& loader : loaders) keep_graver(gravest, loader.get());
  keep_graver(gravest, finish());
  return gravest;
}

std::optional<Error> Pipeline::load_stored(const config::Endpoint& sink,
                                           const std::vector<TableName>& mended) {
  if (pauses_.has_sink(sink.name)) {
    std::optional<Error> error = paused_sink({context_.config, context_.source, sink});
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
    context_.registry.save(context_.stream, true);
    retention_.trim();
  });
}

std::optional<Error> Pipeline::keep_capturing(const std::function<void(capture::Source&)>& use) {
  return keep_trying(
      who(), mode_, stop_,
      [&] { context_.source.reads_topics() ? watch_topics(context_, mode_, stop_) : capture(use); },
      [&](const Error& error) {
        context_.registry.fail(error);
        capture_has_looked_ = true;
      },
      {.progress = [&] { return context_.stream.log().head().last; }});
}

void Pipeline::capture(const std::function<void(capture::Source&)>& use) {
  name_thread("capture");
  std::stop_source attempt;
  const std::stop_callback pass_on_stop(stop_, [&] { attempt.request_stop(); });
  capture::Rereader rereader(context_.source, attempt.get_token());
  merge::Merger merger(context_.stream, std::bind_front(&capture::Rereader::read, &rereader),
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
        context_.config, context_.source, context_.stream, queue, rereader,
        [&](const capture::CaptureStatus& capture_status) {
          context_.registry.report(capture_status);
          capture_has_looked_ = true;
        },
        attempt.get_token());
    use(source);
  });
  merging.join();
  if (failure) std::rethrow_exception(failure);
}

void Pipeline::merge(merge::Merger& merger, BatchQueue& queue, const std::stop_token& stop) {
  name_thread("merge");
  const Heartbeat heartbeat(who() + ": merging");
  for (Clock::time_point trim_at = Clock::now() + kTrimEvery;;) {
    if (const std::optional<ReportBatch> batch = queue.take(kTrimEvery)) {
      context_.registry.edit([](StatusRegistry::View& view) { view.merging_since = wall_clock(); });
      if (!context_.stream.spool().is_filling()) retention_.wait(a_sink_gave_up_, stop);
      merger.merge(*batch);
      context_.registry.edit([](StatusRegistry::View& view) { view.merging_since = 0; });
      queue.done();
    }
    if (Clock::now() < trim_at) continue;
    context_.stream.write_back().flush_if_calm();
    malloc_trim(0);
    retention_.trim();
    trim_at = Clock::now() + kTrimEvery;
  }
}

std::optional<Error> Pipeline::keep_loading(const config::Endpoint& sink,
                                            const std::vector<TableName>& mended) {
  name_thread("sink");
  const sinks::Route route{context_.config, context_.source, sink, stop_};
  std::optional<Error> of_a_table;
  const auto attempt = [&] {
    // A table with a newly hidden column is refused until capture has seen it, which is usually a moment
    // away.
    while (context_.stream.hidden().awaits_capture() && !capture_ended_ && !capture_has_looked_)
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
    const LabelCounts counts = context_.registry.sink(sink.name).counts;
    return counts[Label::kNew] + counts[Label::kChanged] + counts[Label::kDeleted];
  };
  // A value can reach a sink before the type that makes room for it.
  std::optional<Error> error = keep_trying(
      route.describe(), mode_, stop_, attempt,
      [&](const Error& each) { context_.registry.fail(sink.name, each); },
      {.progress = events_loaded, .circumstances = [&] { return context_.stream.catalog().version(); }});
  if (!error) return of_a_table;
  a_sink_gave_up_ = true;
  return error;
}

// Returns the gravest error of a table that is held.
std::optional<Error> Pipeline::load(const sinks::Route& route, const std::vector<TableName>& mended) {
  if (context_.source.reads_topics())
    return load_topics(context_, route, mode_, &route.sink == sinks_.front());
  const std::string& name = route.sink.name;
  sinks::Loader loader(route, context_.stream, context_.claims, start_);
  const auto report = [&] {
    context_.registry.count(name, loader.take_replaced());
    context_.registry.report(name, loader.loaded(), loader.take_counts(), loader.holds());
  };
  for (bool is_last_round = false;;) {
    context_.registry.edit([&](StatusRegistry::View& view) {
      view.sinks[name].loaded = loader.loaded();
      view.sinks[name].busy_since = wall_clock();
    });
    if (!is_last_round && capture_ended_) {
      is_last_round = true;
      loader.finish();
    }
    const bool has_worked = loader.load_some();
    report();
    if (has_worked) continue;
    if (is_last_round) break;
    loader.wait_for_work(Duration(mode_ == Mode::kOnce ? 10 : 1000));
  }
  for (const TableName& table : mended) loader.mend(table);
  report();
  std::optional<Error> gravest;
  for (const auto& [table, hold] : loader.holds()) keep_graver(gravest, hold.error);
  if (gravest && gravest->fault() == Fault::kTransient) throw Error(*gravest);  // The caller tries again.
  return gravest ? std::optional(gravest->within(route.describe())) : std::nullopt;
}

}  // namespace tailrace::daemon
