#pragma once

#include <atomic>
#include <optional>
#include <stop_token>

#include "capture/source.h"
#include "config/config.h"
#include "daemon/pipeline/batch_queue.h"
#include "daemon/pipeline/retention_enforcer.h"
#include "daemon/retry.h"
#include "merge/merger.h"
#include "sinks/delivery/pauses.h"

namespace tailrace::daemon {

// One run of everything that serves one source: a capture thread, a merge thread, and a loader thread for
// each sink. Capture and merge fail and start again together. A loader shares only the stream with them.
//
// Each of its three ways to run returns the gravest error on which a stage gave up. That has been logged.
class Pipeline {
 public:
  Pipeline(const PipelineContext& context, Mode mode, std::stop_token stop);
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline() { context_.registry.set_running(false); }

  std::optional<Error> run(const capture::Source::Wanted& wanted = {});
  // Loads what is stored, without capturing, and then mends the targets of these tables.
  std::optional<Error> load_stored(const config::Endpoint& sink, const std::vector<TableName>& mended);
  std::optional<Error> tear_down();

 private:
  [[nodiscard]] std::string who() const { return "source \"" + context_.source.name + '"'; }
  std::optional<Error> keep_capturing(const std::function<void(capture::Source&)>& use);
  void capture(const std::function<void(capture::Source&)>& use);
  void merge(merge::Merger& merger, BatchQueue& queue, const std::stop_token& stop);
  std::optional<Error> finish();
  std::optional<Error> keep_loading(const config::Endpoint& sink, const std::vector<TableName>& mended);
  std::optional<Error> load(const sinks::Route& route, const std::vector<TableName>& mended);

  PipelineContext context_;
  Mode mode_;
  std::stop_token stop_;
  RetentionEnforcer retention_;
  Seq start_;
  sinks::Pauses pauses_;
  std::vector<const config::Endpoint*> sinks_;
  std::atomic<bool> capture_has_looked_ = false;  // At the source's tables, or has failed to.
  std::atomic<bool> capture_ended_ = false;
  std::atomic<bool> a_sink_gave_up_ = false;
};

[[nodiscard]] Error paused_sink(const sinks::Route& route);

}  // namespace tailrace::daemon
