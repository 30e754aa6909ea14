// The part of a loader that takes a reset across all partitions of its topic.

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "sinks/topic_loader/headers.h"
#include "sinks/topic_loader/topic_loader.h"

namespace tailrace::sinks {

void TopicLoader::halt_at_reset(const kafka::Consumer::Item& item, Share& share) {
  const std::string_view barrier = item.record.header(kafka::kBarrierHeader);
  const std::string_view id = item.record.header(kafka::kIdHeader);
  if (barrier.empty() && admin_.topics()[item.partition.first] != 1) {
    throw Error(
        Fault::kRejected,
        "it is a truncate, and the topic's other partitions do not tell which of their rows came before it",
        "give the topic one partition");
  }
  if (!barrier.empty() && Barrier(barrier).partitions <= item.partition.second)
    throw damaged_header(kafka::kBarrierHeader);
  if (target_.spares_rows(decoded_)) {
    if (EventId(id).is_of_backfill) return;
    throw Error(Fault::kRejected,
                R"(it empties the table, and on_existing = "keep" cannot tell its rows from the others)",
                "load this table into a target of its own");
  }
  share.reached.barrier = barrier.empty() ? Barrier::kAlone : barrier;
  share.reset = decoded_;
  share.reset_id = id;
  must_seek_ = true;
}

// A reset ends the rows of all partitions. Each waits at its copy, and whoever finds them all there applies
// it.
void TopicLoader::tend_barrier(const kafka::Partition& partition, Share& share) {
  std::map<std::int32_t, db::PartitionOffset> all = target_.offsets().read(partition.first);
  const std::string barrier = share.stored.barrier;
  if (all[partition.second] != share.stored) {
    go_past_barrier(partition, share);
    return;
  }
  const std::int32_t count = Barrier(barrier).partitions;
  std::erase_if(all, [&](const auto& each) { return each.first >= count; });
  // A publisher without transactions may have died before it had sent all copies. It then sent new ones.
  const bool is_outdated =
      std::ranges::any_of(all, [&](const auto& each) { return each.second.barrier > barrier; });
  if (!is_outdated && (std::ssize(all) != count || std::ranges::any_of(all, [&](const auto& each) {
                         return each.second.barrier != barrier;
                       }))) {
    tell_of_lost_reset(partition, share, all);
    return;
  }
  TopicBatch batch;
  if (is_outdated) {
    all = {{partition.second, share.stored}};
  } else if (const SharedTarget::TableRoute* const table_route =
                 target_.admit(share.reset.value_or(kafka::Decoded()), partition.first)) {
    db::PartitionOffset reached = share.stored;
    enter(batch, share.reset.value_or(kafka::Decoded()), *table_route, share.reset_id, reached);
  }
  target_.sink().begin();
  for (const auto& [number, offset] : all) target_.offsets().pass_barrier({partition.first, number}, offset);
  batch.write(target_.sink());
  target_.sink().flush({});
  go_past_barrier(partition, share);
}

// A table may be reloaded every few seconds, so the other partitions must not be disturbed.
void TopicLoader::go_past_barrier(const kafka::Partition& partition, Share& share) {
  target_.forget();
  const db::PartitionOffset stored = target_.offsets().claim(name_of(partition));
  share = {.stored = stored, .reached = stored, .read_up_to = share.read_up_to, .awaits_seek = true};
  must_seek_ = true;
}

// A partition whose copy has expired never comes to the barrier. The next reset ends the wait.
void TopicLoader::tell_of_lost_reset(const kafka::Partition& partition, Share& share,
                                     const std::map<std::int32_t, db::PartitionOffset>& all) {
  const Instant time = Barrier(share.stored.barrier).time;
  const auto lost = std::ranges::find_if(all, [&](const auto& each) {
    const auto own = shares_.find({partition.first, each.first});
    const bool has_ended =
        own != shares_.end() && own->second.is_at_end && wall_clock() - time > kMicrosPerHour / 60;
    return each.second.barrier.empty() && (has_ended || kUnixEpoch + (each.second.latest * 1000) > time);
  });
  if (lost == all.end() || share.error) return;
  share.error =
      Error(Fault::kOperatorAction,
            fmt::format("{}, offset {}: it is a reset, and partition {} no longer has its copy",
                        name_of(partition).text(), share.stored.next, lost->first),
            "wait for the table's next reload, or delete the topic, which its publisher then fills anew");
  log::error(share.error->within(route_.describe()).describe());
}

}  // namespace tailrace::sinks
