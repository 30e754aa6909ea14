#include "daemon/source_supervisor.h"

#include <algorithm>

#include "capture/hiding/hiding.h"

namespace tailrace::daemon {

SourceSupervisor::SourceSupervisor(const config::Config& config, const config::Endpoint& source,
                                   std::unique_ptr<stream::Stream> stream, sinks::TargetClaims& claims,
                                   std::stop_token stop)
    : config_(config),
      source_(source),
      stream_(std::move(stream)),
      claims_(claims),
      registry_(*stream_),
      stop_(std::move(stop)) {
  capture::assume_hidden_columns(config, source.name, *stream_);
}

void SourceSupervisor::follow(bool on) {
  const Turn turn(*this);
  is_following_ = on;
}

std::optional<Seq> SourceSupervisor::loaded(const config::Endpoint& sink) {
  const std::scoped_lock lock(mutex_);
  if (!pipeline_) return std::nullopt;
  if (sinks::Pauses::load(*stream_).has_sink(sink.name)) throw paused_sink(route(sink));
  const StatusRegistry::Sink state = registry_.sink(sink.name);
  if (state.failure) throw state.failure->within(route(sink).describe());
  return state.loaded;
}

void SourceSupervisor::start() {
  pipeline_stop_ = {};
  pipeline_ = std::make_unique<Pipeline>(context(), Mode::kFollow, pipeline_stop_.get_token());
  thread_ = std::jthread([this] {
    const std::stop_callback pass_on_stop(stop_, [&] { pipeline_stop_.request_stop(); });
    pipeline_->run();
  });
}

void SourceSupervisor::rest() {
  pipeline_stop_.request_stop();
  thread_ = {};
  pipeline_.reset();
}

SourceSupervisor::Turn::Turn(SourceSupervisor& supervisor)
    : supervisor_(supervisor), lock_(supervisor.mutex_) {
  supervisor_.rest();
}

SourceSupervisor::Turn::~Turn() {
  if (supervisor_.is_following_ && !supervisor_.stop_.stop_requested()) supervisor_.start();
}

std::optional<Error> SourceSupervisor::Turn::catch_up(const capture::Source::Wanted& wanted) const {
  std::optional<Error> error = Pipeline(supervisor_.context(), Mode::kOnce, supervisor_.stop_).run(wanted);
  check_stop(supervisor_.stop_);
  return error;
}

std::optional<Error> SourceSupervisor::Turn::load(const config::Endpoint& sink,
                                                  const std::vector<TableName>& mended) const {
  std::optional<Error> error =
      Pipeline(supervisor_.context(), Mode::kOnce, supervisor_.stop_).load_stored(sink, mended);
  check_stop(supervisor_.stop_);
  return error;
}

void SourceSupervisor::Turn::hold_events(const config::Endpoint& sink, Seq seq) const {
  supervisor_.registry_.edit([&](StatusRegistry::View& view) {
    Seq& loaded = view.sinks[sink.name].loaded;
    loaded = std::clamp(loaded, stream().log().head().trimmed, seq);
  });
  supervisor_.registry_.save(stream(), true);
}

std::optional<Error> SourceSupervisor::Turn::tear_down() const {
  std::optional<Error> error = Pipeline(supervisor_.context(), Mode::kOnce, supervisor_.stop_).tear_down();
  check_stop(supervisor_.stop_);
  if (!error) supervisor_.is_following_ = false;
  return error;
}

}  // namespace tailrace::daemon
