#include "daemon/pipeline/retention_enforcer.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "capture/strategy.h"
#include "db/database.h"

namespace tailrace::daemon {

RetentionEnforcer::RetentionEnforcer(const PipelineContext& context)
    : context_(context),
      retention_{.retain = context.config.retain,
                 .max_bytes = context.config.max_bytes / context.config.sources.size()},
      sinks_(sinks_of(context.config, context.source)) {}

void RetentionEnforcer::wait(const std::atomic<bool>& is_hopeless, const std::stop_token& stop) {
  constexpr std::chrono::seconds kMeasureEvery(10);
  const auto is_full = [&] { return context_.stream.log().head().bytes >= retention_.max_bytes; };
  if (is_full()) trim();
  if (!is_full()) return;
  const config::Endpoint* const slowest = std::ranges::min(
      sinks_, {}, [&](const config::Endpoint* sink) { return context_.registry.sink(sink->name).loaded; });
  const Error reason(Fault::kOperatorAction,
                     fmt::format("the log is at max_size, and sink \"{}\" has not loaded it", slowest->name),
                     "mend or resume the sink, or raise max_size");
  Clock::time_point report_at = Clock::now() + std::chrono::seconds(1);
  for (bool warned = false; is_full(); trim()) {
    if (is_hopeless) throw Error(reason);
    if (Clock::now() >= report_at) {
      if (!warned) {
        warned = true;
        log::warn(fmt::format(R"(source "{}": capture is paused: {})", context_.source.name, reason.what()));
      }
      context_.registry.edit([](StatusRegistry::View& view) { view.is_full = true; });
      measure_held_log(stop);
      report_at = Clock::now() + kMeasureEvery;
    }
    pause_for(Duration(50), stop);
  }
  context_.registry.edit([](StatusRegistry::View& view) { view.is_full = false; });
}

// Capture cannot do it while it waits for us, and that is when the figure matters.
void RetentionEnforcer::measure_held_log(const std::stop_token& stop) {
  if (context_.source.options.number("max_connections", 4) < 4) return;
  try {
    const std::unique_ptr<db::Database> database = db::connect(context_.source, db::Purpose::kSource, stop);
    const std::optional<std::uint64_t> bytes =
        capture::held_bytes({context_.config, context_.source, *database, stop}, context_.stream);
    context_.registry.edit([&](StatusRegistry::View& view) { view.held_bytes = bytes; });
  } catch (const Error&) {
    context_.registry.edit([](StatusRegistry::View& view) { view.held_bytes.reset(); });
  }
}

// The status registry tells how far a sink had come, also while that is down. A held table keeps its events
// only until the log is full, as it can be filled instead.
void RetentionEnforcer::trim() {
  stream::Log& log = context_.stream.log();
  context_.registry.save(context_.stream, false);
  const stream::Head head = log.head();
  Seq loaded_by_all = head.whole;
  Seq had_by_all = head.whole;
  for (const config::Endpoint* endpoint : sinks_) {
    const StatusRegistry::Sink sink = context_.registry.sink(endpoint->name);
    // Keeping more cannot help what needs events that are gone.
    if (sink.loaded >= head.trimmed) loaded_by_all = std::min(loaded_by_all, sink.loaded);
    for (const auto& [table, held] : sink.holds) {
      if (held.cursor >= head.trimmed) had_by_all = std::min(had_by_all, held.cursor.value_or(0));
    }
  }
  if (had_by_all < loaded_by_all) log.trim({.max_bytes = retention_.max_bytes}, loaded_by_all, wall_clock());
  log.trim(retention_, std::min(loaded_by_all, had_by_all), wall_clock());
}

}  // namespace tailrace::daemon
