#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "daemon/pipeline/pipeline.h"
#include "daemon/status/activity.h"
#include "daemon/status/backlog.h"
#include "sinks/delivery/loader.h"

namespace tailrace::daemon {

// One source with its stream, and the pipeline that follows it in the background. Any thread may call.
class SourceSupervisor {
 public:
  SourceSupervisor(const config::Config& config, const config::Endpoint& source,
                   std::unique_ptr<stream::Stream> stream, sinks::TargetClaims& claims, std::stop_token stop);

  [[nodiscard]] const config::Endpoint& source() const { return source_; }
  [[nodiscard]] const stream::Stream& stream() const { return *stream_; }
  [[nodiscard]] sinks::Route route(const config::Endpoint& sink) const {
    return {config_, source_, sink, stop_};
  }
  // Those that get some table of the source.
  [[nodiscard]] std::vector<const config::Endpoint*> sinks() const { return sinks_of(config_, source_); }
  [[nodiscard]] const StatusRegistry& registry() const { return registry_; }
  [[nodiscard]] Activity& activity() { return activity_; }
  [[nodiscard]] Backlog& backlog() const { return backlog_; }

  // Starts or ends following.
  void follow(bool on);
  [[nodiscard]] bool is_following();
  // How far the sink has come, if the source is being followed. Throws the error that keeps it back.
  std::optional<Seq> loaded(const config::Endpoint& sink);

  // Whether every sink of the table has its events up to `seq`.
  [[nodiscard]] bool has_loaded(const Schema& table, Seq seq) const;

  using Wanted = std::function<bool(const TableName&, bool in_default_space)>;
  struct Reached {
    Seq seq = 0;
    std::optional<Error> error;  // It has been logged.
  };
  // Captures these tables up to the present, and waits until their sinks have them. If the source is being
  // followed, that goes on. `wanted` must own what it uses. `meanwhile` may throw, to end the wait.
  Reached catch_up(const Wanted& wanted, const std::function<void()>& meanwhile);

  // Has the stream to itself: following rests while it lasts. Errors that it returns have been logged.
  class Turn {
   public:
    explicit Turn(SourceSupervisor& supervisor);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

    [[nodiscard]] stream::Stream& stream() const { return *supervisor_.stream_; }
    // Captures the wanted tables up to the present, and loads everything.
    [[nodiscard]] std::optional<Error> catch_up(const capture::Source::Wanted& wanted = {}) const;
    // Loads what is stored, without capturing, and then mends the targets of these tables.
    [[nodiscard]] std::optional<Error> load(const config::Endpoint& sink,
                                            const std::vector<TableName>& mended) const;
    // Keeps the events after `seq` until the sink has loaded them again.
    void hold_events(const config::Endpoint& sink, Seq seq) const;
    // Removes our objects from the source, which is then followed no more.
    [[nodiscard]] std::optional<Error> tear_down() const;

   private:
    SourceSupervisor& supervisor_;
    std::scoped_lock<std::mutex> lock_;
  };

 private:
  [[nodiscard]] PipelineContext context() {
    return {config_, source_, *stream_, claims_, registry_, catch_ups_};
  }
  [[nodiscard]] std::optional<Error> capture_obstacle() const;
  [[nodiscard]] std::vector<const config::Endpoint*> sinks_behind(const Schema& table, Seq seq) const;
  [[nodiscard]] std::optional<Error> load_obstacle(const Schema& table, const config::Endpoint& sink) const;
  void start();
  void rest();

  const config::Config& config_;
  const config::Endpoint& source_;
  std::unique_ptr<stream::Stream> stream_;
  sinks::TargetClaims& claims_;
  StatusRegistry registry_;
  Activity activity_;
  mutable Backlog backlog_;  // Only a cache.
  capture::CatchUpQueue catch_ups_;
  std::stop_token stop_;
  std::mutex mutex_;
  bool is_following_ = false;
  std::stop_source pipeline_stop_;
  std::unique_ptr<Pipeline> pipeline_;
  std::jthread thread_;
};

}  // namespace tailrace::daemon
