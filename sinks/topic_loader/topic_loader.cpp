#include "sinks/topic_loader/topic_loader.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "sinks/topic_loader/headers.h"

namespace tailrace::sinks {
namespace {

using Item = kafka::Consumer::Item;
using News = kafka::Consumer::News;

constexpr std::chrono::seconds kTopicReviewEvery(5);
constexpr Duration kRecordPatience(100);

}  // namespace

config::EngineSpec topic_source() {
  config::EngineSpec spec{
      .name = kafka::kEngine, .schemes = {"kafka"}, .options = kafka::connection_options()};
  spec.options.insert(spec.options.end(),
                      {{.name = "topics",
                        .type = config::OptionType::kNames,
                        .required = true,
                        .help = "The topics to read, as wildcards. New topics are picked up."},
                       {.name = "group",
                        .default_help = "`NAME.SOURCE`",
                        .help = "The consumer group is this, followed by a dot and the sink's name."},
                       {.name = "ambiguous_nulls",
                        .type = config::OptionType::kChoice,
                        .choices = {"refuse", "unchanged", "null"},
                        .default_value = "refuse",
                        .help = "What a null means where it may stand for an unchanged large value.",
                        .see = "kafka.md#unchanged-large-values"}});
  std::ranges::copy(kafka::ConnectorModes::options(), std::back_inserter(spec.options));
  return spec;
}

TopicLoader::TopicLoader(const Route& route, stream::Stream& stream, TargetClaims& claims)
    : route_(route),
      on_error_(route.sink.options.text(on_error_option())),
      ambiguous_nulls_(route.source.options.text("ambiguous_nulls")),
      quarantine_(stream, route.sink.name),
      target_(route, claims),
      admin_(route.source, kafka::Client::Role::kProducer, {}, {}, route.stop),
      consumer_(route.source, route.stop),
      decoder_(kafka::ConnectorModes(route.source.options), std::bind_front(&TopicLoader::is_wanted, this),
               std::bind_front(describe_topic_target, route, std::ref(target_.sink()))),
      member_(
          route.source,
          route.source.options.text("group", route.config.name + "." + route.source.name) + "." +
              route.sink.name,
          route.source.options.names("topics"),
          [this] {
            try {
              target_.sink().discard();
              target_.offsets().release();
            } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next owner ends the
                                               // session instead.
            }
          },
          route.stop) {
  each_quarantined(stream, route.sink.name, [&](std::string_view, const Quarantined&) { ++quarantined_; });
  withhold_quarantined_values(stream);
}

bool TopicLoader::is_wanted(const TableName& table, bool in_default_space) {
  if (const auto found = wanted_.find(table); found != wanted_.end()) return found->second;
  return wanted_[table] = is_loaded_table(route_, table, in_default_space);
}

void TopicLoader::load_some() {
  try {
    if (Clock::now() >= review_at_) review();
    if (member_.poll()) {
      must_claim_ = true;
      dealt_at_ = wall_clock();
    }
    if (must_claim_) claim();
    for (auto& [partition, share] : shares_) {
      if (share.reset) tend_barrier(partition, share);
    }
    if (must_seek_) {
      must_seek_ = false;
      read_on();
    }
    decoder_.forget_targets();
    TopicBatch batch;
    std::size_t items = 0;
    consumer_.poll(kRecordPatience, [&](const Item& item) {
      constexpr std::size_t kMostItems = 200'000;
      take(item, batch);
      return !batch.is_full() && ++items < kMostItems;
    });
    commit(batch);
  } catch (const db::Overtaken&) {
    target_.sink().discard();
    must_claim_ = true;
  }
}

// Nothing else would notice brokers that are gone, or an idle sink that was restored.
void TopicLoader::review() {
  topics_ = admin_.topics();
  std::erase_if(topics_, [&](const auto& topic) { return !is_wanted_topic(route_, topic.first); });
  if (target_.clear_hidden_values()) must_claim_ = true;
  if (std::ranges::any_of(shares_, [](const auto& each) { return each.second.is_stopped; }))
    must_claim_ = true;
  if (const auto first = shares_.begin();
      first != shares_.end() &&
      target_.offsets().read(first->first.first)[first->first.second] != first->second.stored)
    must_claim_ = true;
  review_at_ = Clock::now() + kTopicReviewEvery;
}

void TopicLoader::claim() {
  target_.forget();
  std::map<kafka::Partition, Share> claimed;
  for (const kafka::Partition& partition : member_.partitions().value_or(std::set<kafka::Partition>())) {
    if (partition.first.starts_with("_tailrace.")) continue;
    const db::PartitionOffset stored = target_.offsets().claim(name_of(partition));
    const auto known = shares_.find(partition);
    claimed[partition] = {.stored = stored,
                          .reached = stored,
                          .read_up_to = known == shares_.end() || known->second.is_at_end
                                            ? wall_clock()
                                            : known->second.read_up_to,
                          .error = known == shares_.end() ? std::nullopt : known->second.error,
                          .is_doubted = stored.next > 0,
                          .awaits_seek = true};
  }
  shares_ = std::move(claimed);
  must_claim_ = false;
  must_seek_ = true;
}

void TopicLoader::read_on() {
  std::set<kafka::Partition> wanted;
  std::map<kafka::Partition, std::int64_t> offsets;
  for (auto& [partition, share] : shares_) {
    if (!share.is_read()) continue;
    wanted.insert(partition);
    if (share.awaits_seek) {
      share.awaits_seek = false;
      offsets[partition] = share.is_doubted ? kafka::Consumer::kFromStart : share.stored.next;
    }
  }
  consumer_.read(wanted, offsets);
}

void TopicLoader::take(const Item& item, TopicBatch& batch) {
  const auto found = shares_.find(item.partition);
  if (found == shares_.end() || !found->second.is_read() || found->second.awaits_seek) return;
  auto& [partition, share] = *found;
  if (share.is_doubted) {
    check_oldest(item, share);
    return;
  }
  share.is_at_end = item.news == News::kEnd;
  if (item.news == News::kOutOfRange) {
    stop(partition,
         Error(Fault::kOperatorAction,
               fmt::format("{} no longer has offset {}", name_of(partition).text(), share.reached.next),
               "records were deleted before they were loaded. To go on from the oldest: " +
                   target_.offsets().removal(name_of(partition)) + "; then have the table published again"));
  } else if (item.news == News::kDamaged) {
    stop(partition,
         Error(Fault::kOperatorAction,
               fmt::format("{}, offset {}: a batch of records does not match its checksum",
                           name_of(partition).text(), item.offset),
               "make a sound replica its leader; or delete the topic, which its publisher then fills anew"));
  } else if (item.news == News::kEnd) {
    share.reached.next = std::max(share.reached.next, item.offset);  // Past the markers of transactions.
  } else {
    take_record(item, partition, share, batch);
  }
}

// A topic that was deleted and made again has other records under the same offsets.
void TopicLoader::check_oldest(const Item& item, Share& share) {
  share.is_doubted = false;
  share.awaits_seek = must_seek_ = true;
  if (item.news != News::kRecord || item.offset >= share.stored.next ||
      item.unix_milliseconds <= share.stored.latest)
    return;
  stop(item.partition,
       Error(Fault::kOperatorAction,
             fmt::format("{} has other records than those that were loaded; was the topic made again?",
                         name_of(item.partition).text()),
             "to load it from its start: " + target_.offsets().removal(item.partition.first)));
}

// Returns whether `decoded_` has an event to load. If the record is a delete, `deleted` gets its key's
// digest.
//
// A tombstone that follows its own delete is passed over. Any other is a delete, as compaction may have left
// nothing else of it.
bool TopicLoader::decode(const Item& item, const Share& share, std::string& deleted) {
  using Content = kafka::Decoder::Content;
  constexpr std::size_t kDigestDigits = 10;  // What the offset's row has room for.
  const Content content = decoder_.decode(item.record, decoded_);
  if (content == Content::kNothing) return false;
  if (content == Content::kEvent && decoded_.label != Label::kDeleted) return true;
  deleted = digest(item.record.key.value_or(""), kDigestDigits);
  if (content != Content::kTombstone) return content == Content::kEvent;
  if (deleted == share.reached.deleted || !item.record.key) return false;
  const kafka::TopicTable* const table = target_.table_of(item.partition.first);
  if (table == nullptr || !is_wanted(table->table, table->in_default_space) ||
      !decoder_.decode_tombstone(item.record, *table, decoded_))
    return false;
  decoded_.time = share.read_up_to;
  return true;
}

void TopicLoader::take_record(const Item& item, const kafka::Partition& partition, Share& share,
                              TopicBatch& batch) {
  const auto refusing = [&](const auto& step) {
    try {
      step();
    } catch (const Error& error) {
      if (error.fault() == Fault::kTransient) throw;
      refuse(partition, item.offset, item.record, error);
    }
  };
  share.read_up_to = kUnixEpoch + (item.unix_milliseconds * 1000);
  share.reached.next = item.offset;
  bool is_event = false;
  std::string deleted;
  refusing([&] { is_event = decode(item, share, deleted); });
  // A new version may alter the target, which begins the batch again.
  if (is_event && !batch.entries().empty() && !target_.has_admitted(decoded_, partition.first)) commit(batch);
  if (is_event && share.is_read()) refusing([&] { take_event(item, partition, share, batch); });
  if (share.is_stopped) return;
  share.reached.deleted = std::move(deleted);
  share.reached.latest = std::max(share.reached.latest, item.unix_milliseconds);
  if (share.is_read()) share.reached.next = item.offset + 1;
}

void TopicLoader::take_event(const Item& item, const kafka::Partition& partition, Share& share,
                             TopicBatch& batch) {
  if (const std::string_view id = item.record.header(kafka::kIdHeader); !id.empty() && !EventId(id).seq)
    throw damaged_header(kafka::kIdHeader);
  if (decoded_.label == Label::kReset) {
    halt_at_reset(item, share);
    return;
  }
  const SharedTarget::TableRoute& table_route = *target_.admit(decoded_, partition.first);
  const db::PartitionOffset before = share.reached;
  if (ambiguous_nulls_ == "null") decoded_.ambiguous_nulls.clear();
  TopicBatch::Entry& entry =
      enter(batch, decoded_, table_route, item.record.header(kafka::kIdHeader), share.reached);
  entry.partition = &partition;
  entry.offset = item.offset;
  entry.before = before;
  if (on_error_ == "quarantine")
    entry.record = {batch.keep(item.record.key.value_or("")), batch.keep(item.record.value.value_or(""))};
}

// Debezium's own events are numbered by their offsets.
TopicBatch::Entry& TopicLoader::enter(TopicBatch& batch, const kafka::Decoded& event,
                                      const SharedTarget::TableRoute& table_route, std::string_view id,
                                      db::PartitionOffset& reached) {
  if (table_route.load < Load::kHistory) return batch.add(event, table_route, 0);
  const EventId own(id);
  const EventId newest(reached.newest);
  // Another client's tombstone among our events comes after the newest of them, whatever its offset.
  const std::optional<Seq> seq = !own.seq && event.is_tombstone ? newest.seq : own.seq;
  TopicBatch::Entry& entry = batch.add(event, table_route, seq.value_or(static_cast<Seq>(reached.next) + 1));
  entry.is_repeat = own.seq && own.stream == newest.stream &&
                    (own.is_of_backfill ? own.seq < newest.seq : own.seq <= newest.seq);
  if (own.seq && !entry.is_repeat) reached.newest = own.short_text;
  return entry;
}

// One transaction. Returns the entries that it has written.
std::vector<const TopicBatch::Entry*> TopicLoader::write(TopicBatch& batch, bool sifts) {
  SqlSink& sink = target_.sink();
  const auto goes_on = [&](const TopicBatch::Entry& entry, const Error& error) {
    if (refuse(*entry.partition, entry.offset, entry.record, error)) return true;
    shares_.at(*entry.partition).reached = entry.before;
    return false;
  };
  sink.begin();
  move_offsets(sifts);
  std::vector<const TopicBatch::Entry*> written = sifts ? batch.sift(sink, goes_on) : batch.write(sink);
  if (sifts) move_offsets(false);
  quarantine_.save();
  sink.flush({});
  return written;
}

// It leaves the batch empty.
void TopicLoader::commit(TopicBatch& batch) {
  const auto has_moved = [](const auto& each) { return each.second.reached != each.second.stored; };
  std::vector<const TopicBatch::Entry*> written;
  if (std::ranges::any_of(shares_, has_moved)) {
    batch.mark_lacking_rows(target_);
    batch.consult_target(target_, ambiguous_nulls_ == "unchanged");
    const bool has_refused = std::ranges::any_of(batch.entries(), &TopicBatch::Entry::is_refused);
    try {
      written = write(batch, has_refused);
    } catch (const TableError& error) {
      if (error.fault() != Fault::kRejected || on_error_ == "stop" || has_refused) throw;
      target_.sink().discard();
      written = write(batch, true);
    }
  }
  for (const TopicBatch::Entry* entry : written) {
    Tally& tally = tallies_[entry->table_route->schema.name];
    tally.in_default_space = entry->table_route->schema.in_default_space;
    ++tally.counts[entry->event.label];
  }
  std::map<kafka::Partition, std::int64_t> moved;
  for (auto& [partition, share] : shares_) {
    const bool has_advanced = share.reached.next != share.stored.next;
    if (has_advanced) moved[partition] = share.reached.next;
    if (!share.is_stopped && (has_advanced || share.is_at_end)) share.error.reset();
    share.stored = share.reached;
  }
  member_.publish_offsets(moved);
  batch.clear();
}

// It comes first in a transaction, so that a loader which has lost a partition writes none of its rows.
void TopicLoader::move_offsets(bool only_locks) {
  for (auto& [partition, share] : shares_) {
    if (share.reached.next != share.stored.next && !share.reset) share.reached.barrier.clear();
    if (share.reached != share.stored)
      target_.offsets().move(name_of(partition), share.stored, only_locks ? share.stored : share.reached);
  }
}

TopicLoader::Standing TopicLoader::standing() const {
  const bool is_waiting_for_group = !member_.partitions() && !topics_.empty();
  Standing standing{.is_at_end = !must_claim_ && !must_seek_ && !is_waiting_for_group,
                    .behind_since = is_waiting_for_group ? dealt_at_ : 0};
  for (const auto& [table, error] : target_.waiting())
    standing.stopped.emplace("table " + table.text(), error);
  for (const auto& [partition, share] : shares_) {
    if (share.error) standing.stopped.emplace(name_of(partition).text(), *share.error);
    if (share.is_at_end) continue;
    if (share.is_read()) standing.is_at_end = false;
    standing.behind_since =
        standing.behind_since == 0 ? share.read_up_to : std::min(standing.behind_since, share.read_up_to);
    standing.waiting += static_cast<std::uint64_t>(std::max<std::int64_t>(
        consumer_.known_end(partition) - std::max<std::int64_t>(share.stored.next, 0), 0));
  }
  return standing;
}

}  // namespace tailrace::sinks
