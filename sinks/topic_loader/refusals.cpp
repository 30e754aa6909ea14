// The part of a loader that follows `on_error`.

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "sinks/topic_loader/topic_loader.h"

namespace tailrace::sinks {

bool TopicLoader::refuse(const kafka::Partition& partition, std::int64_t offset, const kafka::Record& record,
                         const Error& error) {
  const std::string place = fmt::format("{}, offset {}", name_of(partition).text(), offset);
  if (on_error_ != "quarantine" || error.fault() != Fault::kRejected || quarantined_ >= kMostQuarantined) {
    const std::string way_out = on_error_ == "quarantine"
                                    ? "the quarantine is full"
                                    : R"(to pass over it, give the sink on_error = "quarantine")";
    const std::string hint = error.fault() != Fault::kRejected
                                 ? error.hint()
                                 : error.hint() + (error.hint().empty() ? "" : "; ") + way_out;
    stop(partition, Error(error.fault(), error.what(), hint).within(place));
    return false;
  }
  quarantine_.put(
      quarantine_id(0, partition.first + fmt::format("/{:06}", partition.second), static_cast<Seq>(offset)),
      {.event = {.key = record.key.value_or(""),
                 .after = hides_columns_ ? "" : record.value.value_or(""),
                 .origin = {.time = wall_clock(), .position = place}},
       .error = error.what()});
  constexpr std::size_t kMostLogged = 10;
  ++quarantined_;
  if (quarantined_ <= kMostLogged || quarantined_ % 1000 == 0)
    log::warn(fmt::format("{}: {} went into quarantine: {}", route_.describe(), place, error.what()));
  return true;
}

// A record that cannot be read may be of any table, and nothing tells where its hidden values are.
void TopicLoader::withhold_quarantined_values(stream::Stream& stream) {
  hides_columns_ = std::ranges::any_of(route_.config.entries(route_.source.name), [](const auto* entry) {
    return entry->options.has("exclude") || entry->options.has("columns");
  });
  if (!hides_columns_ || quarantined_ == 0) return;
  each_quarantined(stream, route_.sink.name, [&](std::string_view id, Quarantined entry) {
    if (entry.event.after.empty()) return;
    entry.event.after = {};
    quarantine_.put(id, entry);
  });
  quarantine_.save();
}

void TopicLoader::stop(const kafka::Partition& partition, const Error& error) {
  Share& share = shares_.at(partition);
  if (!share.error || share.error->describe() != error.describe())
    log::error(error.within(route_.describe()).describe() + "\n  this partition stops, and the others go on");
  share.error = error;
  share.is_stopped = must_seek_ = true;
  share.is_at_end = false;
  share.reset.reset();
  share.reached.barrier.clear();
}

}  // namespace tailrace::sinks
