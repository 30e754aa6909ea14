#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <optional>
#include <stop_token>

#include "capture/source.h"
#include "config/config.h"
#include "daemon/batch_queue.h"
#include "daemon/retry.h"
#include "merge/merger.h"
#include "sinks/claims.h"
#include "stream/stream.h"

namespace tailrace::daemon {

// One run of everything that serves one source: a capture thread, a merge thread, and a loader thread for
// each sink. Capture and merge fail and start again together. A loader shares only the stream with them.
class Pipeline {
 public:
  Pipeline(const config::Config& config, const config::Endpoint& source, stream::Stream& stream,
           sinks::Claims& claims, Mode mode, std::stop_token stop);

  // Returns the gravest error on which a stage gave up. It has been logged.
  std::optional<Error> run(const capture::Source::Wanted& wanted = {});

  // How far the sink has come. Throws the error that it last met, unless it has recovered. Any thread may
  // call.
  [[nodiscard]] Seq loaded(const config::Endpoint& sink) const;

 private:
  struct SinkState {
    const config::Endpoint* endpoint = nullptr;
    std::atomic<Seq> loaded = 0;
    Seq noted = 0;                 // What the stream's note says of `loaded`.
    std::optional<Error> trouble;  // Guarded by `mutex_`.
    std::optional<Error> outcome;
  };

  std::optional<Error> capture(const capture::Source::Wanted& wanted);
  void merge(merge::Merger& merger, BatchQueue& queue, const std::stop_token& stop);
  void wait_for_room(const std::stop_token& stop);
  void trim();
  void load(SinkState& sink);
  void set_trouble(SinkState& sink, std::optional<Error> error);

  const config::Config& config_;
  const config::Endpoint& source_;
  stream::Stream& stream_;
  sinks::Claims& claims_;
  Mode mode_;
  std::stop_token stop_;
  stream::Retention retention_;
  Seq start_;
  std::deque<SinkState> sinks_;
  mutable std::mutex mutex_;
  std::atomic<bool> capture_ended_ = false;
  std::atomic<bool> a_sink_gave_up_ = false;
};

// Keeps the events after `seq` until the sink has loaded them again. No pipeline may be running.
void hold_events(stream::Stream& stream, const config::Endpoint& sink, Seq seq);

// Whether any entry of the configuration can send a table of `source` to `sink`.
[[nodiscard]] bool feeds(const config::Config& config, const config::Endpoint& source,
                         const config::Endpoint& sink);

}  // namespace tailrace::daemon
