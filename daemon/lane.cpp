#include "daemon/lane.h"

namespace tailrace::daemon {

std::vector<const config::Endpoint*> Lane::sinks() const {
  std::vector<const config::Endpoint*> fed;
  for (const config::Endpoint& sink : config_.sinks) {
    if (feeds(config_, source_, sink)) fed.push_back(&sink);
  }
  return fed;
}

void Lane::follow(bool on) {
  const Turn turn(*this);
  is_following_ = on;
}

std::optional<Seq> Lane::loaded(const config::Endpoint& sink) {
  const std::scoped_lock lock(mutex_);
  return pipeline_ ? std::optional(pipeline_->loaded(sink)) : std::nullopt;
}

void Lane::start() {
  pipeline_stop_ = {};
  pipeline_ = std::make_unique<Pipeline>(config_, source_, *stream_, claims_, Mode::kFollow,
                                         pipeline_stop_.get_token());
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
  std::optional<Error> error =
      Pipeline(lane_.config_, lane_.source_, stream(), lane_.claims_, Mode::kOnce, lane_.stop_).run(wanted);
  check_stop(lane_.stop_);
  return error;
}

std::optional<Error> Lane::Turn::load(const config::Endpoint& sink,
                                      const std::vector<TableName>& mended) const {
  const sinks::Route route = lane_.route(sink);
  std::optional<Error> error = keep_trying(route.describe(), Mode::kOnce, lane_.stop_, [&] {
    sinks::Loader loader(route, stream(), lane_.claims_, stream().log().head().whole);
    while (loader.load_some()) {
    }
    for (const TableName& table : mended) loader.mend(table);
  });
  check_stop(lane_.stop_);
  return error;
}

}  // namespace tailrace::daemon
