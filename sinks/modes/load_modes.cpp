#include "sinks/modes/load_modes.h"

#include <algorithm>

namespace tailrace::sinks {
namespace {

Value seq_value(Seq seq) { return Value::integer(static_cast<std::int64_t>(seq)); }

bool has_label(TableBatch::Events events, Label label) {
  return std::ranges::any_of(events, [&](const Event* event) { return event->label == label; });
}

// NULL in every other column, and in all if `key` is empty.
std::string row_of_key(const Schema& version, std::string_view key) {
  std::vector<Value> values(version.columns.size());
  if (!version.shard.empty()) values.back() = Value::text(version.shard);
  RowReader reader(key);
  for (std::size_t at = 0; !reader.done(); ++at) values[version.key[at]] = reader.next();
  std::string row;
  for (const Value& value : values) put_value(row, value);
  return row;
}

void add_update(TableBatch::Events events, std::string_view row, ColumnMasks* masks, RowChanges& out) {
  out.changed.push_back({events[0]->key, row});
  if (masks != nullptr) masks->add(events, row);
}

}  // namespace

std::string_view RowBuilder::row(std::string_view values, std::initializer_list<Value> own) {
  if (!map_ && own.size() == 0) return values;
  scratch_ = map_ ? "" : values;
  if (map_) map_(values, scratch_);
  for (const Value& value : own) put_value(scratch_, value);
  return keep_scratch();
}

std::string_view RowBuilder::extend(std::string_view bytes, const Value& value, std::size_t count) {
  scratch_ = bytes;
  for (; count > 0; --count) put_value(scratch_, value);
  return keep_scratch();
}

std::string_view RowBuilder::keep_scratch() {
  char* const copy = static_cast<char*>(arena_.allocate(scratch_.size(), 1));
  std::ranges::copy(scratch_, copy);
  return {copy, scratch_.size()};
}

RowChanges upsert_changes(const TableBatch& batch, bool has_other_columns, RowBuilder& rows,
                          ColumnMasks* masks) {
  RowChanges out{.clears = batch.reset != nullptr};
  batch.each_key([&](TableBatch::Events events) {
    const Event& last = *events.back();
    const bool is_reborn = has_other_columns && has_label(events, Label::kDeleted);
    if (last.label == Label::kDeleted || is_reborn) out.removed.push_back({.key = last.key});
    if (last.label == Label::kDeleted) return;
    const std::string_view row = rows.row(last.after);
    if (events[0]->label == Label::kNew || is_reborn) {
      out.added.push_back({last.key, row});
    } else {
      add_update(events, row, masks, out);
    }
  });
  return out;
}

RowChanges soft_delete_changes(const TableBatch& batch, bool has_other_columns, RowBuilder& rows,
                               ColumnMasks* masks) {
  RowChanges out;
  if (batch.reset != nullptr) out.all_end_at = batch.reset->origin.time;
  batch.each_key([&](TableBatch::Events events) {
    const Event& last = *events.back();
    if (has_other_columns && has_label(events, Label::kNew)) out.returning.push_back({.key = last.key});
    const Value end = last.label == Label::kDeleted ? instant_value(last.origin.time) : Value();
    const Event& with_row = end.is_null() || events.size() == 1 ? last : *events[events.size() - 2];
    if (with_row.after.empty()) {
      out.ended.push_back({last.key, rows.extend(last.key, end)});
    } else if (!end.is_null()) {
      out.gone.push_back({last.key, rows.row(with_row.after, {end})});
    } else if (events[0]->label == Label::kNew) {
      out.added.push_back({last.key, rows.row(with_row.after, {end})});
    } else {
      add_update(events, rows.row(with_row.after, {end}), masks, out);
    }
  });
  return out;
}

RowChanges history_changes(const TableBatch& batch, Pass pass, const std::set<Seq>& present, Instant& latest,
                           RowBuilder& rows) {
  const Instant floor = pass == Pass::kReplay ? INT64_MIN : latest;
  RowChanges out;
  if (batch.reset != nullptr) out.all_end_at = std::max(floor, batch.reset->origin.time);
  batch.each_key([&](TableBatch::Events events) {
    Instant time = std::max(floor, events[0]->origin.time);
    // Also for a new key: a target that was kept or repaired may have a version of it.
    out.ended.push_back({events[0]->key, rows.extend(events[0]->key, instant_value(time))});
    for (std::size_t at = 0; at < events.size(); ++at) {
      const Event& event = *events[at];
      const Value from = instant_value(time);
      const bool is_last = at + 1 == events.size();
      if (!is_last) time = std::max(time, events[at + 1]->origin.time);
      if (event.label == Label::kDeleted || present.contains(event.seq)) continue;
      const Value seq = seq_value(event.seq);
      out.added.push_back({rows.extend(event.key, seq),
                           rows.row(event.after, {seq, from, is_last ? Value() : instant_value(time)})});
    }
    latest = std::max(latest, time);
  });
  return out;
}

RowChanges append_changes(const TableBatch& batch, const std::set<Seq>& present, RowBuilder& rows) {
  RowChanges out;
  const auto add = [&](const Event& event) {
    if (present.contains(event.seq)) return;
    const std::string_view image = event.after.empty() ? event.before : event.after;
    const std::string bare = image.empty() ? row_of_key(*batch.schema, event.key) : "";
    out.added.push_back({event.key, rows.row(image.empty() ? bare : image,
                                             {seq_value(event.seq), Value::text(label_name(event.label))})});
  };
  if (batch.reset != nullptr) add(*batch.reset);
  for (const Event* event : batch.events) add(*event);
  return out;
}

}  // namespace tailrace::sinks
