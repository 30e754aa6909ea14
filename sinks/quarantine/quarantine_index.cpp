#include "sinks/quarantine/quarantine_index.h"

#include <utility>

#include "model/row_difference.h"

namespace tailrace::sinks {

QuarantineIndex::QuarantineIndex(stream::Stream& stream, const std::string& sink)
    : stream_(stream), sink_(sink), edits_(stream, sink) {}

QuarantineIndex::Items::const_iterator QuarantineIndex::previous(const std::string& row,
                                                                 const std::string& id) const {
  const auto next = items_.lower_bound(id);
  return next != items_.begin() && std::prev(next)->first.starts_with(row) ? std::prev(next) : items_.end();
}

std::string QuarantineIndex::read(const std::string& id) const {
  return read_quarantined(stream_, sink_, id);
}

void QuarantineIndex::put(const std::string& id, const Event& event, std::string_view error) {
  Item& item = items_[id];
  item = {.seq = event.seq,
          .version = event.schema,
          .label = event.label,
          .is_rejected = !error.empty(),
          .ended_at = item.ended_at};
  Event whole = event;
  std::string before;
  if (event.is_incremental) {
    restore_before(event.after, event.difference, before);
    whole.before = before;
  }
  edits_.put(id, {.event = whole, .error = error, .ended_at = item.ended_at});
}

void QuarantineIndex::end(const std::string& id, Instant time) {
  Item& item = items_.at(id);
  if (item.ended_at) return;
  item.ended_at = time;
  newly_ended_.insert(id);
}

void QuarantineIndex::make_due(TableId table) {
  save();
  const auto limit = items_.lower_bound(quarantine_id(table + 1));
  for (auto item = items_.lower_bound(quarantine_id(table)); item != limit; ++item) {
    const std::string bytes = read(item->first);
    Quarantined entry = Quarantined::decode(bytes);
    entry.is_due = true;
    edits_.put(item->first, entry);
    due_.insert(item->first);
  }
  save();
}

QuarantineIndex::Items::const_iterator QuarantineIndex::erase(Items::const_iterator item) {
  const auto next = std::next(item);
  erase(std::string(item->first));
  return next;
}

void QuarantineIndex::erase(const std::string& id) {
  edits_.erase(id);
  forget(id);
}

void QuarantineIndex::forget(const std::string& id) {
  due_.erase(id);
  newly_ended_.erase(id);
  items_.erase(id);
}

void QuarantineIndex::save() {
  edits_.save();
  if (newly_ended_.empty()) return;
  for (const std::string& id : std::exchange(newly_ended_, {})) {
    const std::string bytes = read(id);
    Quarantined entry = Quarantined::decode(bytes);
    entry.ended_at = items_.at(id).ended_at;
    edits_.put(id, entry);
  }
  edits_.save();
}

void QuarantineIndex::reload() {
  save();
  items_.clear();
  due_.clear();
  each_quarantined(stream_, sink_, [&](std::string_view id, const Quarantined& entry) {
    items_.emplace(id, Item{.seq = entry.event.seq,
                            .version = entry.event.schema,
                            .label = entry.event.label,
                            .is_rejected = !entry.error.empty(),
                            .ended_at = entry.ended_at});
    if (entry.is_due) due_.emplace(id);
  });
}

}  // namespace tailrace::sinks
