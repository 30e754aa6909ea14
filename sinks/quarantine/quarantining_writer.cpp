#include "sinks/quarantine/quarantining_writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "base/log.h"
#include "base/tagged.h"
#include "base/text.h"
#include "sinks/delivery/row_census.h"

namespace tailrace::sinks {
namespace {

// The same token in the sink, and in the stream in front of the released ids, shows that their commit took
// place.
constexpr const char* kReleased = "released";

std::string released_key(const Route& route) { return "released/" + route.sink.name; }

// The entries that leave the quarantine if the commit that stores `token` in the sink has succeeded.
struct PendingRelease {
  std::string token;
  std::set<std::string> ids;

  static void fields(auto& self, auto& field) {
    field(1, self.token);
    field(2, self.ids);
  }
};

std::string id_of(const Delivery& each) {
  return quarantine_id(each.schema->table_id, each.event.key, each.event.seq);
}

std::string row_of(const Delivery& each) { return quarantine_id(each.schema->table_id, each.event.key); }

}  // namespace

QuarantiningWriter::QuarantiningWriter(const Route& route, Sink& sink, stream::Stream& stream,
                                       const std::map<TableId, AssessedTable>& tables)
    : route_(route),
      sink_(sink),
      isolation_(capability<RowIsolation>(sink)),
      stream_(stream),
      tables_(tables),
      quarantines_(route.sink.options.text("on_error") == "quarantine"),
      entries_(stream, route.sink.name),
      rejections_(stream) {
  finish_release();
  entries_.reload();
}

// Halves what is rejected until one event is left.
void QuarantiningWriter::write(const EventBatch& batch, bool sifts) {
  require(!sifts || can_sift());
  if (guard_) guard_(batch);
  std::span<const Delivery> deliveries = batch.deliveries;
  const Pass pass = batch.pass;
  range_ = batch.range;
  std::vector<Delivery> collided;
  for (std::size_t count = deliveries.size(); !deliveries.empty();) {
    check_stop(route_.stop);
    count = std::min(count, deliveries.size());
    const std::optional<TableError> rejection = write_some(deliveries.first(count), pass, sifts);
    if (rejection && count > 1) {
      count = (count + 1) / 2;
      continue;
    }
    if (rejection) {
      reject(deliveries[0], *rejection, pass);
      if (rejection->is_collision()) collided.push_back(deliveries[0]);
    }
    deliveries = deliveries.subspan(count);
    if (!rejection) count *= 2;
  }
  write_together(std::move(collided), pass);
  entries_.save();
}

// The halving may have parted rows that trade their values.
void QuarantiningWriter::write_together(std::vector<Delivery> collided, Pass pass) {
  const auto is_entry = [&](const Delivery& each) {
    const auto found = entries_.items().find(id_of(each));
    return found != entries_.items().end() && !found->second.ended_at;
  };
  std::erase_if(collided,
                [&](const Delivery& each) { return !is_entry(each) && !rejections_.is_last(each); });
  const auto entries = static_cast<std::size_t>(std::ranges::count_if(collided, is_entry));
  if (!collided.empty() && !write_some(collided, pass, true)) quarantined_.rows -= entries;
}

std::optional<TableError> QuarantiningWriter::write_some(std::span<const Delivery> deliveries, Pass pass,
                                                         bool sifts) {
  std::vector<Delivery> passing;
  std::vector<Delivery> waiting;
  if (!entries_.items().empty()) {
    Ids passing_ids;
    Ids blocked_rows;
    for (const Delivery& each : deliveries) {
      const std::string row = row_of(each);
      const bool waits = blocked_rows.contains(row) || must_wait(each, passing_ids);
      (waits ? waiting : passing).push_back(each);
      if (waits) blocked_rows.insert(row);
      if (!waits && entries_.items().contains(id_of(each))) passing_ids.insert(id_of(each));
    }
    deliveries = passing;
  }
  if (!sifts) {
    sink_.write({deliveries, pass, range_});
  } else if (std::optional<TableError> rejection = try_write(deliveries, pass)) {
    return rejection;
  }
  const bool has_rejections = !entries_.items().empty() || rejections_.awaits_any();
  for (const Delivery& each : deliveries) {
    if (each.event.label != Label::kReset) ++written_[each.event.label];
    if (has_rejections) track_written(each);
  }
  for (const Delivery& each : waiting) set_aside(each, {});
  return std::nullopt;
}

// A version that later ones have passed takes its place by its number. It lasts for no time, so that it
// overlaps none of its neighbours.
std::optional<TableError> QuarantiningWriter::try_write(std::span<const Delivery> deliveries, Pass pass) {
  if (retried_.empty() || pass == Pass::kFirst) return isolation_->try_write({deliveries, pass, range_});
  std::vector<Delivery> closed;
  for (const Delivery& each : deliveries) {
    closed.push_back(each);
    Event& end = closed.emplace_back(each).event;
    end.label = Label::kDeleted;
    end.after = {};
    ++end.seq;
  }
  std::optional<TableError> rejection = isolation_->try_write({closed, pass, range_});
  if (!rejection || deliveries.size() > 1) return rejection;
  return TableError(rejection->within("table " + deliveries[0].schema->name.text()), rejection->table());
}

void QuarantiningWriter::track_written(const Delivery& delivery) {
  rejections_.track_written(delivery);
  if (delivery.quarantine_entry != 0) {
    const std::string& id = retried_.at(delivery.quarantine_entry - 1);
    released_.insert(id);
    entries_.forget(id);
  } else {
    replace_entries(delivery);
  }
  if (keeps_each(delivery)) end_earlier_entries(delivery);
}

// The value that the target rejects may be one that the table has lost since, with its column. Or it is in
// the image of the version before, which was rejected itself.
bool QuarantiningWriter::write_without_stale_values(const Delivery& delivery, Pass pass) {
  const Schema& newest = *tables_.at(delivery.schema->table_id).spec.schema;
  const Event& event = delivery.event;
  const auto is_written = [&](std::string_view before, std::string_view after) {
    Delivery reduced = delivery;
    reduced.event.before = before;
    reduced.event.after = after;
    return !write_some({&reduced, 1}, pass, true);
  };
  const std::vector<std::string> befores = without_gone_values(event.before, *delivery.schema, newest);
  const std::string_view before = befores.empty() ? event.before : befores.back();
  for (const std::string& after : without_gone_values(event.after, *delivery.schema, newest)) {
    if (is_written(before, after)) return true;
  }
  if (!befores.empty() && is_written(before, event.after)) return true;
  return !event.before.empty() && first_rejected(delivery) && is_written({}, event.after);
}

void QuarantiningWriter::reject(const Delivery& delivery, const TableError& error, Pass pass) {
  // The rows that follow a reset would stand beside the old ones.
  if (delivery.event.label == Label::kReset) throw TableError(error);
  if (!error.is_collision() && write_without_stale_values(delivery, pass)) return;
  // A row whose very key is rejected has never reached the target.
  const bool is_needless = delivery.event.label == Label::kDeleted && first_rejected(delivery) == Label::kNew;
  if (is_needless) {
    track_written(delivery);
    if (!keeps_each(delivery) || first_rejected(delivery) != Label::kNew) return;
  }
  const bool has_room = quarantines_ && entries_.items().size() < kMostQuarantined;
  if (!has_room && !is_needless && retried_.empty() && pass_over(delivery, error, pass)) return;
  replace_entries(delivery);
  set_aside(delivery, error.what());
}

// Returns false if the event belongs in the quarantine all the same, as one of a target that keeps each.
// Throws if it stops the table.
bool QuarantiningWriter::pass_over(const Delivery& delivery, const TableError& error, Pass pass) {
  const bool has_new_transform = is_outdated(delivery.event.schema);
  const bool may_fit_soon = error.is_collision() && !quarantines_ && !delivery.event.key.empty();
  // A topic could never take the version later, so only a new transform gives it up.
  const bool is_replaced = (has_new_transform || !sink_.keeps_events()) &&
                           rejections_.is_replaced(delivery, tables_.at(delivery.schema->table_id));
  if (!is_replaced && !may_fit_soon) {
    if (quarantines_) return false;
    throw TableError(error);
  }
  // What a replay meets again has had its later events once, which may lie past the replay's end.
  if (pass == Pass::kFirst || !is_replaced) rejections_.await(delivery, error);
  if (keeps_each(delivery) && (!has_new_transform || may_fit_soon)) {
    if (!entries_.items().contains(id_of(delivery))) tentative_.insert(id_of(delivery));
    return false;
  }
  if (!may_fit_soon) mended_.add(error.what());
  return true;
}

// The label of the first of the row's earlier events that the target lacks.
std::optional<Label> QuarantiningWriter::first_rejected(const Delivery& delivery) const {
  if (delivery.event.key.empty()) return std::nullopt;
  const std::string row = row_of(delivery);
  const auto first = entries_.items().lower_bound(row);
  const bool is_earlier = first != entries_.items().end() && first->first.starts_with(row) &&
                          first->second.seq < delivery.event.seq;
  // A version that others have passed says nothing of what the target has now.
  if (is_earlier && !first->second.ended_at) return first->second.label;
  if (const std::optional<Label> label = rejections_.first_label(delivery)) return label;
  return is_earlier ? std::optional(Label::kChanged) : std::nullopt;
}

// Whether the table has another transform now than in that version.
bool QuarantiningWriter::is_outdated(SchemaId version) const {
  const Schema& old = stream_.catalog().schema(version);
  return old.transform != tables_.at(old.table_id).spec.schema->transform;
}

bool QuarantiningWriter::keeps_each(const Delivery& delivery) const {
  return tables_.at(delivery.schema->table_id).spec.load >= Load::kHistory;
}

// The versions of a history close one another, so one that passes a rejected version ends it. A topic's last
// record counts, so there the later versions wait, unless a new transform has given the rejected one up.
bool QuarantiningWriter::must_wait(const Delivery& delivery, const Ids& passing) {
  const TableId table = delivery.schema->table_id;
  if ((tables_.at(table).spec.load != Load::kHistory && !sink_.keeps_events()) || delivery.event.key.empty())
    return false;
  const auto previous = entries_.previous(row_of(delivery), id_of(delivery));
  if (previous == entries_.items().end() || passing.contains(previous->first) || previous->second.ended_at)
    return false;
  const bool may_pass = previous->second.is_rejected && delivery.event.label != Label::kIdentical &&
                        (!sink_.keeps_events() || is_outdated(previous->second.version));
  if (may_pass) entries_.end(previous->first, delivery.event.origin.time);
  return !may_pass;
}

void QuarantiningWriter::replace_entries(const Delivery& delivery) {
  const Event& event = delivery.event;
  const TableId table = delivery.schema->table_id;
  if (event.label == Label::kIdentical) return;
  if (event.label == Label::kReset && !keeps_each(delivery)) {
    erase(quarantine_id(table), quarantine_id(table + 1));
  } else if (!event.key.empty()) {
    erase(quarantine_id(table, event.key, keeps_each(delivery) ? event.seq : 0),
          quarantine_id(table, event.key, event.seq + 1));
  } else if (event.label == Label::kReset) {  // The rows without a key that follow may be coming again.
    erase(quarantine_id(table, {}, event.seq), quarantine_id(table, {}, UINT64_MAX));
  }
}

// In a target that keeps each version, a later one replaces only those that an earlier transform had made.
void QuarantiningWriter::end_earlier_entries(const Delivery& delivery) {
  const Event& event = delivery.event;
  const bool is_reset = event.label == Label::kReset;
  if (event.label == Label::kIdentical || (event.key.empty() && !is_reset)) return;
  const TableId table = delivery.schema->table_id;
  const std::string prefix = is_reset ? quarantine_id(table) : row_of(delivery);
  const QuarantineIndex::Items& items = entries_.items();
  for (auto item = items.lower_bound(prefix); item != items.end() && item->first.starts_with(prefix);) {
    const bool is_earlier = item->second.seq < event.seq && item->second.is_rejected;
    if (is_earlier && is_outdated(item->second.version)) {
      item = entries_.erase(item);
      continue;
    }
    if (!is_reset) return;
    if (is_earlier && tables_.at(table).spec.load == Load::kHistory)
      entries_.end(item->first, event.origin.time);
    ++item;
  }
}

void QuarantiningWriter::erase(const std::string& first, const std::string& limit) {
  const QuarantineIndex::Items& items = entries_.items();
  for (auto item = items.lower_bound(first); item != items.end() && item->first < limit;)
    item = entries_.erase(item);
}

void QuarantiningWriter::set_aside(const Delivery& delivery, std::string_view error) {
  if (delivery.event.label == Label::kIdentical) return;
  const QuarantineIndex::Items& items = entries_.items();
  std::string id = id_of(delivery);
  const bool is_retried = delivery.quarantine_entry != 0;
  if (is_retried) {
    id = retried_.at(delivery.quarantine_entry - 1);
  } else if (delivery.event.key.empty()) {  // The rows of a backfill share their number.
    const bool is_tentative = tentative_.erase(id) > 0;
    put_fixed(id, std::uint64_t{quarantined_.rows});
    if (is_tentative) tentative_.insert(id);
  }
  if (items.size() >= kMostQuarantined && !items.contains(id)) {
    throw TableError(Error(Fault::kOperatorAction,
                           fmt::format("table {}: the quarantine is full, with {} rows",
                                       delivery.schema->name.text(), items.size()),
                           "mend the target and run `tailrace quarantine retry`, or give them up with "
                           "`tailrace quarantine drop`"),
                     delivery.schema->table_id);
  }
  // A version that waits is tried together with the one before it.
  const auto previous = entries_.previous(row_of(delivery), id);
  if (error.empty() && previous != items.end() && entries_.due().contains(previous->first))
    entries_.due().insert(id);
  entries_.put(id, delivery.event, error);
  released_.erase(id);
  if (!is_retried) RowCensus::count_rejection(sink_, tables_.at(delivery.schema->table_id).spec);
  if (!error.empty()) quarantined_.add(error);
}

void QuarantiningWriter::before_backfill(const AssessedTable& assessed) {
  const TableId table = assessed.spec.schema->table_id;
  if (assessed.spec.load >= Load::kHistory) return;
  const QuarantineIndex::Items& items = entries_.items();
  const auto limit = items.lower_bound(quarantine_id(table + 1));
  for (auto item = items.lower_bound(quarantine_id(table)); item != limit;)
    entries_.forget(*released_.insert((item++)->first).first);
}

bool QuarantiningWriter::write_due(Seq loaded) {
  constexpr std::size_t kMostBytes = std::size_t{12} << 20U;
  Ids& due = entries_.due();
  std::deque<std::string> entries;
  std::vector<Delivery> open;
  std::vector<Delivery> ended;
  std::size_t bytes = 0;
  for (auto id = due.begin(); id != due.end() && bytes < kMostBytes;) {
    const auto table = ByteReader(*id).fixed<TableId>();
    const auto assessed = tables_.find(table);
    if (assessed == tables_.end() || !assessed->second.state.is_streaming()) {
      id = due.lower_bound(quarantine_id(table + 1));
      continue;
    }
    bytes += entries.emplace_back(entries_.read(*id)).size();
    const Quarantined entry = Quarantined::decode(entries.back());
    const Schema& version = stream_.catalog().schema(entry.event.schema);
    const bool fits = assessed->second.holds_events ? !entry.ended_at
                                                    : version.key_signature() == assessed->second.state.key;
    if (entry.event.seq <= loaded && fits) {
      retried_.push_back(*id);
      (entry.ended_at ? ended : open)
          .push_back({.schema = &version,
                      .event = entry.event,
                      .quarantine_entry = static_cast<std::uint32_t>(retried_.size())});
    }
    id = due.erase(id);
  }
  const bool has_any = !retried_.empty();
  write_entries(std::move(ended), Pass::kReplay);
  write_entries(std::move(open), Pass::kFirst);
  retried_.clear();
  return has_any;
}

void QuarantiningWriter::write_entries(std::vector<Delivery> deliveries, Pass pass) {
  std::ranges::stable_sort(deliveries, {}, [](const Delivery& each) { return each.event.seq; });
  if (!deliveries.empty()) write({.deliveries = deliveries, .pass = pass}, can_sift());
}

void QuarantiningWriter::flush(const StreamOffset& offset) {
  rejections_.check_settled();
  const bool releases = !released_.empty();
  if (releases) {
    const PendingRelease release{random_id(), std::exchange(released_, {})};
    sink_.set_metadata(kReleased, release.token);
    stream_.save_metadata(released_key(route_), encode_record(release));
  }
  sink_.flush(offset);
  tentative_.clear();
  rejections_.clear();
  if (releases) finish_release();
  for (const Label label : kLabels) committed_[label] += std::exchange(written_[label], 0);
  const Tally mended = std::exchange(mended_, {});
  if (mended.rows > 0) {
    log::warn(fmt::format("{}: {} rejected row(s) were replaced by later versions; the first: {}",
                          route_.describe(), mended.rows, mended.first_error));
  }
  const Tally quarantined = std::exchange(quarantined_, {});
  if (quarantined.rows > 0) {
    log::warn(fmt::format(
        "{}: {} row(s) went into quarantine; the first: {}\n  hint: `tailrace quarantine` lists them",
        route_.describe(), quarantined.rows, quarantined.first_error));
  }
}

void QuarantiningWriter::finish_release() {
  const auto release = decode_record<PendingRelease>(stream_.metadata(released_key(route_)).value_or(""));
  if (release.token.empty()) return;
  if (release.token == sink_.metadata(kReleased)) {
    for (const std::string& id : release.ids) entries_.erase(id);
  }
  entries_.save();
  stream_.save_metadata(released_key(route_), "");
}

void QuarantiningWriter::discard() {
  // A table that has committed by itself will not get the events of these entries again.
  if (sink_.traits().atomicity == Atomicity::kTable) tentative_.clear();
  for (const std::string& id : std::exchange(tentative_, {})) entries_.erase(id);
  entries_.reload();
  sink_.discard();
  rejections_.clear();
  retried_.clear();
  released_.clear();
  quarantined_ = mended_ = {};
  written_ = {};
}

}  // namespace tailrace::sinks
