#include "daemon/source_supervisor.h"

#include <algorithm>

#include "capture/hiding/hiding.h"

namespace tailrace::daemon {

Lane::Lane(const config::Config& config, const config::Endpoint& source,
           std::unique_ptr<stream::Stream> stream, sinks::Claims& claims, std::stop_token stop)
    : config_(config),
      source_(source),
      stream_(std::move(stream)),
      claims_(claims),
      board_(*stream_),
      stop_(std::move(stop)) {
  capture::assume_hidden_columns(config, source.name, *stream_);
}

void Lane::follow(bool on) {
  const Turn turn(*this);
  is_following_ = on;
}

std::optional<Seq> Lane::loaded(const config::Endpoint& sink) {
  const std::scoped_lock lock(mutex_);
  if (!pipeline_) return std::nullopt;
  if (sinks::Pauses::load(*stream_).has_sink(sink.name)) throw paused_sink(route(sink));
  const Board::Sink state = board_.sink(sink.name);
  if (state.failure) throw state.failure->within(route(sink).describe());
  return state.loaded;
}

void Lane::start() {
  pipeline_stop_ = {};
  pipeline_ = std::make_unique<Pipeline>(works(), Mode::kFollow, pipeline_stop_.get_token());
  thread_ = std::jthread([this] {
    const std::stop_callback pass_on_stop(stop_, [&] { pipeline_stop_.request_stop(); });
    pipeline_->run();
  });
}

void Lane::rest() {
  pipeline_stop_.request_stop();
  thread_ = {};
  pipeline_.reset();
}

Lane::Turn::Turn(Lane& lane) : lane_(lane), lock_(lane.mutex_) { lane_.rest(); }

Lane::Turn::~Turn() {
  if (lane_.is_following_ && !lane_.stop_.stop_requested()) lane_.start();
}

std::optional<Error> Lane::Turn::catch_up(const capture::Source::Wanted& wanted) const {
  std::optional<Error> error = Pipeline(lane_.works(), Mode::kOnce, lane_.stop_).run(wanted);
  check_stop(lane_.stop_);
  return error;
}

std::optional<Error> Lane::Turn::load(const config::Endpoint& sink,
                                      const std::vector<TableName>& mended) const {
  std::optional<Error> error = Pipeline(lane_.works(), Mode::kOnce, lane_.stop_).load_stored(sink, mended);
  check_stop(lane_.stop_);
  return error;
}

void Lane::Turn::hold_events(const config::Endpoint& sink, Seq seq) const {
  lane_.board_.edit([&](Board::View& view) {
    Seq& loaded = view.sinks[sink.name].loaded;
    loaded = std::clamp(loaded, stream().log().head().trimmed, seq);
  });
  lane_.board_.save(stream(), true);
}

std::optional<Error> Lane::Turn::tear_down() const {
  std::optional<Error> error = Pipeline(lane_.works(), Mode::kOnce, lane_.stop_).tear_down();
  check_stop(lane_.stop_);
  if (!error) lane_.is_following_ = false;
  return error;
}

}  // namespace tailrace::daemon
