#include "daemon/pipeline.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <thread>

#include "capture/rereader.h"
#include "db/database.h"
#include "model/log.h"
#include "model/text.h"
#include "sinks/loader.h"

namespace tailrace::daemon {
namespace {

constexpr std::size_t kQueueWeight = std::size_t{16} << 20U;
constexpr std::chrono::seconds kTrimEvery(10);

// Lets the log be trimmed while a sink is down.
std::string loaded_note(const config::Endpoint& sink) { return "loaded/" + sink.name; }

Seq noted_seq(const stream::Stream& stream, const config::Endpoint& sink) {
  return parse_number<Seq>(stream.note(loaded_note(sink)).value_or("")).value_or(0);
}

}  // namespace

void hold_events(stream::Stream& stream, const config::Endpoint& sink, Seq seq) {
  stream.save_note(loaded_note(sink),
                   std::to_string(std::clamp(noted_seq(stream, sink), stream.log().head().trimmed, seq)));
}

bool feeds(const config::Config& config, const config::Endpoint& source, const config::Endpoint& sink) {
  return std::ranges::any_of(config.entries(source.name), [&](const config::TableEntry* entry) {
    return config::goes_to(entry->options, sink);
  });
}

Pipeline::Pipeline(const config::Config& config, const config::Endpoint& source, stream::Stream& stream,
                   sinks::Claims& claims, Mode mode, std::stop_token stop)
    : config_(config),
      source_(source),
      stream_(stream),
      claims_(claims),
      mode_(mode),
      stop_(std::move(stop)),
      retention_{.retain = config.retain, .max_bytes = config.max_bytes / config.sources.size()},
      start_(stream.log().head().whole) {
  for (const config::Endpoint& endpoint : config.sinks) {
    if (!feeds(config, source, endpoint)) continue;
    SinkState& sink = sinks_.emplace_back();
    sink.endpoint = &endpoint;
    sink.loaded = sink.noted = noted_seq(stream, endpoint);
  }
}

std::optional<Error> Pipeline::run(const capture::Source::Wanted& wanted) {
  std::vector<std::jthread> loaders;
  loaders.reserve(sinks_.size());
  for (SinkState& sink : sinks_) {
    loaders.emplace_back([&] {
      const std::string who = sinks::Route{config_, source_, *sink.endpoint}.describe();
      const auto attempt = [&] {
        const bool more_may_come = mode_ == Mode::kOnce && !capture_ended_;
        try {
          load(sink);
        } catch (const db::Collision&) {  // The rest of a scan may make room for the row.
          if (!more_may_come) throw;
          a_sink_gave_up_ = true;  // Capture must not wait for it.
          while (!capture_ended_) pause_for(Duration(10), stop_);
          load(sink);
        }
      };
      if (std::optional<Error> error = keep_trying(who, mode_, stop_, attempt)) {
        sink.outcome = std::move(error);
        a_sink_gave_up_ = true;
      }
    });
  }
  const std::string who = fmt::format("source \"{}\"", source_.name);
  std::optional<Error> of_a_table;
  std::optional<Error> gravest = keep_trying(who, mode_, stop_, [&] { of_a_table = capture(wanted); });
  capture_ended_ = true;
  loaders.clear();
  if (of_a_table) keep_graver(gravest, of_a_table->within(who));
  keep_graver(gravest, keep_trying(who, Mode::kOnce, stop_, [&] { trim(); }));
  for (const SinkState& sink : sinks_) keep_graver(gravest, sink.outcome);
  return gravest;
}

Seq Pipeline::loaded(const config::Endpoint& sink) const {
  const SinkState& state = *std::ranges::find(sinks_, &sink, &SinkState::endpoint);
  const std::scoped_lock lock(mutex_);
  if (state.trouble) throw Error(*state.trouble);
  return state.loaded;
}

std::optional<Error> Pipeline::capture(const capture::Source::Wanted& wanted) {
  std::stop_source attempt;
  const std::stop_callback pass_on_stop(stop_, [&] { attempt.request_stop(); });
  capture::Rereader rereader(source_, attempt.get_token());
  merge::Merger merger(stream_, std::bind_front(&capture::Rereader::read, &rereader), attempt.get_token());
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
  std::optional<Error> of_a_table;
  std::jthread merging([&] { guarded([&] { merge(merger, queue, attempt.get_token()); }); });
  guarded([&] {
    capture::Source source(config_, source_, stream_, queue, attempt.get_token());
    if (mode_ == Mode::kFollow) source.run();
    of_a_table = source.run_once(wanted);
  });
  merging.join();
  if (failure) std::rethrow_exception(failure);
  return of_a_table;
}

void Pipeline::merge(merge::Merger& merger, BatchQueue& queue, const std::stop_token& stop) {
  for (Clock::time_point trim_at = Clock::now() + kTrimEvery;;) {
    if (const std::optional<ReportBatch> batch = queue.take(kTrimEvery)) {
      if (!stream_.spool().is_filling()) wait_for_room(stop);
      merger.merge(*batch);
      queue.done();
    }
    if (Clock::now() < trim_at) continue;
    trim();
    trim_at = Clock::now() + kTrimEvery;
  }
}

void Pipeline::wait_for_room(const std::stop_token& stop) {
  const auto is_full = [&] { return stream_.log().head().bytes >= retention_.max_bytes; };
  if (is_full()) trim();
  if (!is_full()) return;
  const auto slowest =
      std::ranges::min_element(sinks_, {}, [](const SinkState& sink) { return sink.loaded.load(); });
  const std::string reason =
      fmt::format("the log is at max_size, and sink \"{}\" has not loaded it", slowest->endpoint->name);
  const Clock::time_point warn_at = Clock::now() + std::chrono::seconds(1);
  for (bool warned = false; is_full(); trim()) {
    if (a_sink_gave_up_) throw Error(Fault::kNeedsPerson, reason, "mend the sink, or raise max_size");
    if (Clock::now() >= warn_at && !std::exchange(warned, true)) {
      log::warn(fmt::format("source \"{}\": capture is paused: {}", source_.name, reason));
    }
    pause_for(Duration(50), stop);
  }
}

void Pipeline::trim() {
  Seq loaded_by_all = stream_.log().head().whole;
  for (SinkState& sink : sinks_) {
    const Seq loaded = sink.loaded;
    if (std::exchange(sink.noted, loaded) != loaded)
      stream_.save_note(loaded_note(*sink.endpoint), std::to_string(loaded));
    // Keeping more cannot help a sink that needs events which are gone.
    if (loaded >= stream_.log().head().trimmed) loaded_by_all = std::min(loaded_by_all, loaded);
  }
  stream_.log().trim(retention_, loaded_by_all, wall_clock());
}

void Pipeline::load(SinkState& sink) {
  const sinks::Route route{config_, source_, *sink.endpoint, stop_};
  try {
    sinks::Loader loader(route, stream_, claims_, start_);
    set_trouble(sink, std::nullopt);
    while (true) {
      sink.loaded = loader.loaded();
      const bool nothing_more_comes = capture_ended_;
      if (loader.load_some()) continue;
      if (nothing_more_comes) break;
      stream_.log().wait_past(loader.loaded(), Duration(mode_ == Mode::kOnce ? 10 : 1000), stop_);
    }
    if (const std::optional<Error> problem = loader.problem())
      sink.outcome = problem->within(route.describe());
  } catch (const Error& error) {
    set_trouble(sink, error.within(route.describe()));
    throw;
  }
}

void Pipeline::set_trouble(SinkState& sink, std::optional<Error> error) {
  const std::scoped_lock lock(mutex_);
  sink.trouble = std::move(error);
}

}  // namespace tailrace::daemon
