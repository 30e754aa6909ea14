#include "daemon/notifier.h"

#include <fmt/core.h>
#include <systemd/sd-daemon.h>

#include <algorithm>

#include "base/heartbeat.h"
#include "base/log.h"
#include "base/text.h"
#include "daemon/repeat.h"

namespace tailrace::daemon {
namespace {

std::string summary(const Status& status) {
  const std::vector<std::string> complaints = status.complaints(kForever);
  if (!complaints.empty())
    return complaints[0] + (complaints.size() > 1 ? ", and there is more" : "") + "; see `tailrace status`";
  double lag = 0;
  for (const SourceStatus& source : status.sources) lag = std::max(lag, source.lag);
  for (const SinkStatus& sink : status.sinks) lag = std::max(lag, sink.lag);
  const auto paused = std::ranges::count(status.sinks, "paused", &SinkStatus::state) +
                      std::ranges::count(status.tables, "paused", &TableStatus::state);
  return fmt::format("{} table(s), lag {:.0f} s{}", status.tables.size(), lag,
                     paused == 0 ? "" : fmt::format(", {} paused", paused));
}

}  // namespace

void notify(const std::string& assignments) { sd_notify(0, assignments.c_str()); }

Notifier::Notifier(std::function<std::optional<Status>()> look) {
  if (variable("NOTIFY_SOCKET").empty()) return;
  describer_ = repeat(std::chrono::seconds(5),
                      [look = std::move(look), last = std::string()](const std::stop_token&) mutable {
                        const std::optional<Status> status = look();
                        std::string text = status ? summary(*status) : last;
                        std::ranges::replace(text, '\n', ' ');
                        if (last != text) {
                          last = text;
                          notify("STATUS=" + text);
                        }
                      });
  std::uint64_t microseconds = 0;
  if (sd_watchdog_enabled(0, &microseconds) <= 0) return;
  const std::chrono::microseconds limit(microseconds);
  watchdog_ = repeat(limit / 4, [limit, was_alive = true](const std::stop_token&) mutable {
    const std::vector<std::string> stalled = Heartbeat::stalled(limit);
    if (stalled.empty()) notify("WATCHDOG=1");
    const bool has_just_stalled = was_alive && !stalled.empty();
    was_alive = stalled.empty();
    if (has_just_stalled)
      log::error(fmt::format("{}: no sign of life, so the watchdog is no longer fed", join(stalled, "; ")));
  });
}

}  // namespace tailrace::daemon
