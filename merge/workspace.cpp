#include "merge/workspace.h"

#include <algorithm>

#include "base/error.h"
#include "model/row.h"

namespace tailrace::merge {

void Workspace::assign_slots(const stream::Catalog& catalog, std::span<const Report> reports) {
  struct Use {
    std::uint64_t prefix;
    const Schema* schema;
    TableId table;
    std::uint32_t place;
  };
  std::vector<Use> uses;
  uses.reserve(reports.size());
  const Schema* schema = nullptr;
  for (std::uint32_t at = 0; at < reports.size(); ++at) {
    const Report& report = reports[at];
    if (report.kind == ReportKind::kMetadata) continue;
    if (schema == nullptr || schema->id != report.schema) schema = &catalog.schema(report.schema);
    uses.push_back({sort_prefix(report.key), schema, schema->table_id, 2 * at});
    if (!report.old_key.empty() && !report.has_violation())
      uses.push_back({sort_prefix(report.old_key), schema, schema->table_id, (2 * at) + 1});
  }
  const auto key_of = [&](const Use& use) {
    return use.place % 2 == 0 ? reports[use.place / 2].key : reports[use.place / 2].old_key;
  };
  const auto is_before = [&](const Use& a, const Use& b) {
    if (a.table != b.table) return a.table < b.table;
    return a.prefix != b.prefix ? a.prefix < b.prefix : key_of(a) < key_of(b);
  };
  if (!std::ranges::is_sorted(uses, is_before)) std::ranges::sort(uses, is_before);

  places_.resize(2 * reports.size());
  slots_.reserve(uses.size());
  const Use* last = nullptr;
  for (const Use& use : uses) {
    if (last == nullptr || is_before(*last, use))
      slots_.push_back({.schema = use.schema, .key = key_of(use)});
    last = &use;
    places_[use.place] = static_cast<std::uint32_t>(slots_.size() - 1);
  }
}

std::size_t Workspace::table_end(std::size_t first) const {
  std::size_t end = first;
  while (end < slots_.size() && slots_[end].schema->table_id == slots_[first].schema->table_id) ++end;
  return end;
}

bool Workspace::load(const stream::Stream& stream, std::span<const Report> reports, bool dense,
                     std::size_t max_bytes) {
  assign_slots(stream.catalog(), reports);
  std::size_t bytes = 0;
  std::vector<std::string_view> keys;
  std::vector<bool> gaps;
  stream::Upgrader upgrader(stream.catalog());
  for (std::size_t first = 0; first < slots_.size() && bytes <= max_bytes; first += keys.size()) {
    const std::span<Slot> slots = std::span(slots_).subspan(first, table_end(first) - first);
    keys.clear();
    for (const Slot& slot : slots) keys.push_back(slot.key);
    const auto found = [&](std::size_t at, const stream::Entry& entry) {
      Slot& slot = slots[at];
      const bool is_row = !entry.row().empty();
      slot.entry = {
          .form = entry.form,
          .schema = is_row ? slot.schema->id : entry.schema,
          .bytes = keep(is_row ? upgrader.upgrade(entry.bytes, entry.schema, *slot.schema) : entry.bytes),
          .is_withheld = entry.is_withheld};
      if (entry.exists()) slot.aged = upgrader.gap(entry.row(), entry.schema, *slot.schema);
      bytes += entry.bytes.size();
      return bytes <= max_bytes;
    };
    if (dense) {
      stream.index().find_run(slots[0].schema->table_id, keys, found, gaps);
      for (std::size_t at = 0; at < slots.size(); ++at) slots[at].gap_before = gaps[at];
    } else {
      stream.index().find(slots[0].schema->table_id, keys, found);
    }
  }
  return bytes <= max_bytes;
}

void Workspace::prefetch_after(std::size_t at) const {
  constexpr std::size_t kAhead = 8;
  constexpr std::size_t kLineBytes = 64;
  if (slots_.empty() || 2 * (at + (2 * kAhead)) >= places_.size()) return;
  const Slot& later = slots_[places_[2 * (at + (2 * kAhead))]];
  __builtin_prefetch(&later);
  __builtin_prefetch(&later.gap_before);
  const std::string_view row = slots_[places_[2 * (at + kAhead)]].entry.bytes;
  __builtin_prefetch(row.data());
  if (row.size() > kLineBytes) __builtin_prefetch(&row[kLineBytes]);
}

Workspace::Slot& Workspace::find(TableId table, std::string_view key) {
  const auto found = std::ranges::lower_bound(slots_, std::pair(table, key), {}, [](const Slot& slot) {
    return std::pair(slot.schema->table_id, slot.key);
  });
  require(found != slots_.end() && found->key == key);
  return *found;
}

std::string_view Workspace::keep(std::string_view bytes) {
  char* const copy = static_cast<char*>(arena_.allocate(bytes.size(), 1));
  std::ranges::copy(bytes, copy);
  return {copy, bytes.size()};
}

void Workspace::store(stream::Checkpoint& checkpoint) const {
  for (std::size_t first = 0; first < slots_.size();) {
    const std::span<const Slot> slots = std::span(slots_).subspan(first, table_end(first) - first);
    const TableId table = slots[0].schema->table_id;
    for (const Slot& slot : slots) {
      if (slot.change == Change::kLogged) checkpoint.put_entry(table, slot.key, slot.entry);
      if (slot.change == Change::kUnlogged) checkpoint.put_unlogged_entry(table, slot.key, slot.entry);
    }
    const stream::TableState& state = checkpoint.table(table);
    if (state.scan == stream::Scan::kAgain) mark_seen(checkpoint, {table, state.scans_begun}, slots);
    first += slots.size();
  }
}

void Workspace::mark_seen(stream::Checkpoint& checkpoint, stream::ScanId scan, std::span<const Slot> slots) {
  for (std::size_t first = 0; first < slots.size(); ++first) {
    if (!slots[first].reported) continue;
    std::size_t last = first;
    while (last + 1 < slots.size() && slots[last + 1].reported && !slots[last + 1].gap_before) ++last;
    stream::RowIndex::mark_seen(checkpoint.batch(), scan, slots[first].key, slots[last].key);
    first = last;
  }
}

}  // namespace tailrace::merge
