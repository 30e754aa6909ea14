#include "sinks/topic_loader/topic_batch.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/row.h"

namespace tailrace::sinks {
namespace {

using Entries = std::span<const TopicBatch::Entry* const>;

// A history looks repeated events up by the range of their numbers, so these must rise within a write.
Entries next_write(Entries rest, std::size_t most) {
  rest = rest.first(std::min(most, rest.size()));
  const auto last =
      std::ranges::adjacent_find(rest, [](const TopicBatch::Entry* one, const TopicBatch::Entry* next) {
        return one->is_refused() || next->is_refused() || one->is_repeat != next->is_repeat ||
               (one->is_repeat && one->event.seq >= next->event.seq);
      });
  return {rest.begin(), last == rest.end() ? last : last + 1};
}

TableError lacking_row(const TopicBatch::Entry& entry) {
  const Schema& schema = entry.table_route->schema;
  return {
      Error(Fault::kRejected,
            fmt::format(
                "key {}: it has Debezium's placeholder for an unchanged value, and the target lacks the row",
                schema.describe_key(entry.event.key)),
            "insert that row into the target as the source has it"),
      schema.table_id};
}

TableError ambiguous_null(const TopicBatch::Entry& entry) {
  const Schema& schema = entry.table_route->schema;
  const std::string_view choices =
      entry.event.label == Label::kDeleted
          ? R"(to load the row with NULL under its new key, give the source ambiguous_nulls = "null")"
          : R"(for the records that are published already, give the source ambiguous_nulls = "unchanged" or "null")";
  return {Error(Fault::kRejected,
                fmt::format(
                    R"(key {}: field "{}" is null, which Debezium also sends for a large value of its type )"
                    "that has not changed, and the target has such a value",
                    schema.describe_key(entry.event.key), *entry.ambiguous_column),
                fmt::format("give the source's table REPLICA IDENTITY FULL; {}", choices)),
          schema.table_id};
}

TableError refusal_of(const TopicBatch::Entry& entry) {
  return entry.lacks_row ? lacking_row(entry) : ambiguous_null(entry);
}

// A log of events has no index to look rows up by, so only plain signs of a lost value are followed there.
std::vector<kafka::AmbiguousNull> nulls_to_settle(const kafka::Decoded& event,
                                                  const SharedTarget::TableRoute& table_route) {
  std::vector<kafka::AmbiguousNull> nulls;
  const bool is_log = table_route.load == Load::kAppend;
  if (event.key.empty() || (is_log && event.has_before_image && event.label != Label::kDeleted)) return nulls;
  for (kafka::AmbiguousNull null : event.ambiguous_nulls) {
    const auto kept = std::ranges::find(table_route.kept, null.position);
    if ((is_log && null.only_if_base64) || (!table_route.kept.empty() && kept == table_route.kept.end()))
      continue;
    if (!table_route.kept.empty()) null.position = static_cast<std::size_t>(kept - table_route.kept.begin());
    nulls.push_back(null);
  }
  return nulls;
}

std::vector<Delivery> deliveries_of(Entries entries) {
  std::vector<Delivery> deliveries;
  deliveries.reserve(entries.size());
  for (const TopicBatch::Entry* entry : entries)
    deliveries.push_back({&entry->table_route->schema, entry->event});
  return deliveries;
}

Pass pass_of(Entries entries) { return entries[0]->is_repeat ? Pass::kReplay : Pass::kFirst; }

}  // namespace

// Events are written together only while they share a version, and a tombstone fits any that has its key.
bool TopicBatch::fits_last_passage(const SharedTarget::TableRoute& own) const {
  if (entries_.empty()) return false;
  const SharedTarget::TableRoute& last = *entries_.back().table_route;
  const auto is_same = [&](std::size_t one, std::size_t other) {
    return own.schema.columns[one] == last.schema.columns[other];
  };
  return last.schema.table_id == own.schema.table_id && !last.is_partial &&
         std::ranges::equal(own.schema.key, last.schema.key, is_same);
}

TopicBatch::Entry& TopicBatch::add(const kafka::Decoded& event, const SharedTarget::TableRoute& admitted,
                                   Seq seq) {
  const SharedTarget::TableRoute& table_route =
      event.is_tombstone && fits_last_passage(admitted) ? *entries_.back().table_route : admitted;
  const auto keep_row = [&](std::string_view row) {
    if (row.empty() || table_route.kept.empty()) return keep(row);
    scratch_.clear();
    project_row(row, table_route.kept, scratch_);
    return keep(scratch_);
  };
  const bool needs_before = table_route.load == Load::kAppend && event.after.empty();
  return entries_.emplace_back(Entry{.table_route = &table_route,
                                     .event = {.seq = seq,
                                               .label = event.label,
                                               .schema = table_route.schema.id,
                                               .key = keep(event.key),
                                               .before = needs_before ? keep_row(event.before) : "",
                                               .after = keep_row(event.after),
                                               .origin = {.time = event.time}},
                                     .is_tombstone = event.is_tombstone,
                                     .ambiguous_nulls = nulls_to_settle(event, table_route)});
}

std::string_view TopicBatch::keep(std::string_view bytes) {
  bytes_ += bytes.size();
  char* const copy = static_cast<char*>(arena_.allocate(bytes.size(), 1));
  std::ranges::copy(bytes, copy);
  return {copy, bytes.size()};
}

void TopicBatch::clear() {
  entries_.clear();
  arena_.release();
  bytes_ = 0;
}

void TopicBatch::mark_lacking_rows(SharedTarget& target) {
  using Row = std::pair<TableId, std::string_view>;
  if (std::ranges::none_of(entries_, [](const Entry& entry) { return entry.table_route->is_partial; }))
    return;
  const auto row_of = [](const Entry& entry) {
    return Row(entry.table_route->schema.table_id, entry.event.key);
  };
  std::map<Row, bool> is_there;
  std::map<const SharedTarget::TableRoute*, std::vector<std::string_view>> asked;
  for (const Entry& entry : entries_) {
    if (is_there.try_emplace(row_of(entry), true).second && entry.table_route->is_partial)
      asked[entry.table_route].push_back(entry.event.key);
  }
  for (const auto& [table_route, keys] : asked) {
    for (const std::string_view key : target.lacking(*table_route, keys))
      is_there[{table_route->schema.table_id, key}] = false;
  }
  for (Entry& entry : entries_) {
    bool& has_row = is_there[row_of(entry)];
    entry.lacks_row = entry.table_route->is_partial && !has_row;
    if (!entry.table_route->is_partial) has_row = entry.event.label != Label::kDeleted;
  }
}

bool TopicBatch::is_full() const {
  constexpr std::size_t kMostEntries = 50'000;
  constexpr std::size_t kMostBytes = std::size_t{24} << 20U;
  return entries_.size() >= kMostEntries || bytes_ >= kMostBytes;
}

std::vector<const TopicBatch::Entry*> TopicBatch::all() const {
  std::vector<const Entry*> pointers;
  pointers.reserve(entries_.size());
  for (const Entry& entry : entries_) {
    if (!entry.is_redundant) pointers.push_back(&entry);
  }
  return pointers;
}

std::vector<const TopicBatch::Entry*> TopicBatch::write(SqlSink& sink) const {
  std::vector<const Entry*> written = all();
  for (Entries rest = written; !rest.empty();) {
    const Entries some = next_write(rest, SIZE_MAX);
    sink.write({deliveries_of(some), pass_of(some)});
    rest = rest.subspan(some.size());
  }
  return written;
}

// Halves what is rejected until one entry is left.
std::vector<const TopicBatch::Entry*> TopicBatch::sift(SqlSink& sink, const Reject& reject) const {
  std::vector<const Entry*> entries = all();
  std::vector<const Entry*> written;
  for (std::size_t done = 0, count = entries.size(); done < entries.size();) {
    const Entries some = next_write(Entries(entries).subspan(done), count);
    const std::optional<TableError> rejection =
        some[0]->is_refused() ? refusal_of(*some[0]) : sink.try_write({deliveries_of(some), pass_of(some)});
    count = rejection ? (some.size() + 1) / 2 : 2 * some.size();
    if (rejection && some.size() > 1) continue;
    done += some.size();
    if (!rejection) {
      written.insert(written.end(), some.begin(), some.end());
    } else if (const kafka::Partition* const stopped = some[0]->partition; !reject(*some[0], *rejection)) {
      const auto is_of_it = [&](const Entry* entry) { return entry->partition == stopped; };
      entries.erase(
          std::remove_if(entries.begin() + static_cast<std::ptrdiff_t>(done), entries.end(), is_of_it),
          entries.end());
    }
  }
  return written;
}

}  // namespace tailrace::sinks
