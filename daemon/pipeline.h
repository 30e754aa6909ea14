#pragma once

#include <atomic>
#include <deque>
#include <optional>
#include <stop_token>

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

  // Returns the gravest fault on which a stage gave up.
  std::optional<Fault> run();

 private:
  struct SinkState {
    const config::Endpoint* endpoint = nullptr;
    std::atomic<Seq> loaded = 0;
    Seq noted = 0;  // What the stream's note says of `loaded`.
    std::optional<Fault> fault;
  };

  std::optional<Fault> capture();
  void merge(merge::Merger& merger, BatchQueue& queue, const std::stop_token& stop);
  void wait_for_room(const std::stop_token& stop);
  void trim();
  void load(SinkState& sink);

  const config::Config& config_;
  const config::Endpoint& source_;
  stream::Stream& stream_;
  sinks::Claims& claims_;
  Mode mode_;
  std::stop_token stop_;
  stream::Retention retention_;
  std::deque<SinkState> sinks_;
  std::atomic<bool> capture_ended_ = false;
  std::atomic<bool> a_sink_gave_up_ = false;
};

// Whether any entry of the configuration can send a table of `source` to `sink`.
[[nodiscard]] bool feeds(const config::Config& config, const config::Endpoint& source,
                         const config::Endpoint& sink);

}  // namespace tailrace::daemon
