#include "capture/partial_rows.h"

#include <algorithm>
#include <ranges>

#include "model/row.h"

namespace tailrace::capture {
namespace {

bool is_unknown(std::string_view cell) { return row_has(cell, Kind::kUnchanged); }

std::string cell_of(Kind kind) {
  std::string cell;
  put_value(cell, {.kind = kind});
  return cell;
}

bool intersect(const std::set<std::size_t>& one, const std::set<std::size_t>& other) {
  return std::ranges::any_of(one, [&](std::size_t slot) { return other.contains(slot); });
}

}  // namespace

std::string PreviousRows::find(const Schema& version, std::string_view key) {
  read_batch();
  const std::vector<Row>& rows = reported_[{version.table_id, std::string(key)}];
  std::vector<std::string> cells(version.columns.size(), cell_of(Kind::kUnchanged));
  // Returns whether values are still to be found in an earlier row.
  const auto take = [&](const Row& row, bool is_indexed) {
    if (row.bytes.empty()) return false;
    const std::string arranged = in_version(row, version, is_indexed);
    RowReader values(arranged);
    for (std::string& cell : cells) {
      if (const std::string_view value = values.next_encoded(); is_unknown(cell)) cell = value;
    }
    return row_has(row.bytes, Kind::kUnchanged);
  };
  if (std::ranges::all_of(rows | std::views::reverse, [&](const Row& row) { return take(row, false); }) &&
      !is_spilled_)
    take(indexed(version, key), true);
  std::string row;
  for (const std::string& cell : cells) row += cell;
  return row;
}

void PreviousRows::forget() {
  reported_.clear();
  read_bytes_ = 0;
  is_spilled_ = true;
}

void PreviousRows::read_batch() {
  const std::string_view unread = batch_.bytes().substr(std::exchange(read_bytes_, batch_.bytes().size()));
  for (const Report& report : Reports::decode(unread).items) {
    if (report.kind == ReportKind::kMetadata || report.is_table_wide()) continue;
    const Schema& version = stream_.catalog().schema(report.schema);
    if (version.transform.empty()) continue;
    std::vector<Row>& rows = reported_[{version.table_id, std::string(report.key)}];
    if (report.kind != ReportKind::kPartialRow) rows.clear();
    const bool is_known = report.kind != ReportKind::kVagueRow && report.kind != ReportKind::kHeldRow;
    rows.push_back({report.schema, std::string(is_known ? report.row : "")});
  }
}

// The index knows a value only if it has followed every change to it, which is not so while a scan mends a
// gap.
PreviousRows::Row PreviousRows::indexed(const Schema& version, std::string_view key) {
  if (!snapshot_) {
    consumer_.await_durable();
    snapshot_ = std::make_unique<stream::Snapshot>(stream_);
  }
  const stream::TableState state = stream_.catalog().table(version.table_id);
  const stream::TransformStateStore transform_state = snapshot_->transform_state();
  if (state.scan == stream::Scan::kAgain || state.held_deletes > 0 ||
      transform_state.get(stream::TransformKeySpace::kHeld, version.table_id, key))
    return {};
  const std::string target_key =
      version.source_key.empty()
          ? std::string(key)
          : transform_state.get(stream::TransformKeySpace::kTargetKeys, version.table_id, key).value_or("");
  const std::string_view wanted = target_key;
  Row row;
  snapshot_->index().find(version.table_id, {&wanted, 1}, [&](std::size_t, const stream::Entry& entry) {
    if (entry.form == stream::Entry::Form::kRow && !entry.is_withheld)
      row = {entry.schema, std::string(entry.bytes)};
    return false;
  });
  return row;
}

std::string PreviousRows::in_version(const Row& row, const Schema& version, bool is_indexed) const {
  const Schema& stored = stream_.catalog().schema(row.schema);
  std::vector<std::string_view> cells;
  split_row(row.bytes, cells);
  std::string arranged;
  for (const Column& column : version.columns) {
    const Column* const found = stored.column(column.id);
    const auto at = found == nullptr ? 0 : static_cast<std::size_t>(found - stored.columns.data());
    // An entry is not rewritten for a column that is not compared.
    const bool is_known = found != nullptr &&
                          stream::derivation_of(*found) == stream::derivation_of(column) &&
                          found->type.kind == column.type.kind &&
                          (!is_indexed || std::ranges::binary_search(stored.compared, at));
    arranged += is_known ? cells.at(at) : cell_of(Kind::kUnchanged);
  }
  return arranged;
}

PartialRow::PartialRow(const transform::TransformPlan& transform, const Schema& version,
                       const std::vector<std::size_t>& outputs, std::string_view row)
    : transform_(transform), version_(version), outputs_(outputs) {
  for (RowReader values(row); !values.done();) cells_.emplace_back(values.next_encoded());
  unchanged_slots_ = unknown_slots();
}

void PartialRow::fill_from_previous(std::string_view previous) {
  RowReader values(previous);
  for (std::size_t at = 0; at < version_.columns.size(); ++at) {
    if (const std::string_view cell = values.next_encoded(); !is_unknown(cell))
      previous_[outputs_.empty() ? at : outputs_[at]] = cell;
  }
  const std::size_t inputs = transform_.input_slots.size();
  const std::vector<std::size_t>& slots = transform_.output_slots;
  for (std::size_t at = 0; at < cells_.size(); ++at) {
    const auto copy = at < inputs ? std::ranges::find(slots, transform_.input_slots[at]) : slots.end();
    if (!is_unknown(cells_[at]) || (at < inputs && copy == slots.end())) continue;
    const auto found =
        previous_.find(static_cast<std::size_t>(copy - slots.begin()) + (at < inputs ? 0 : at - inputs));
    if (found != previous_.end()) cells_[at] = found->second;
  }
}

std::set<std::size_t> PartialRow::unknown_slots() const {
  std::set<std::size_t> slots;
  for (std::size_t at = 0; at < transform_.input_slots.size(); ++at) {
    if (is_unknown(cells_.at(at))) slots.insert(transform_.input_slots[at]);
  }
  return slots;
}

bool PartialRow::can_be_evaluated() const {
  const std::set<std::size_t> unknown = unknown_slots();
  if (intersect(unknown, transform_.checked_slots)) return false;
  for (std::size_t at = 0; at < transform_.output_reads.size(); ++at) {
    const std::set<std::size_t>& reads = transform_.output_reads[at];
    if (intersect(reads, unknown) && (!previous_.contains(at) || transform_.output.is_key(at) ||
                                      !std::ranges::includes(unchanged_slots_, reads)))
      return false;
  }
  return true;
}

void PartialRow::fill_from_source(std::string_view present) {
  RowReader values(present);
  for (std::string& cell : cells_) {
    const std::string value = values.done() ? cell_of(Kind::kNull) : std::string(values.next_encoded());
    if (is_unknown(cell)) cell = value;
  }
}

std::string PartialRow::input() const {
  std::string row;
  for (const std::string& cell : cells_) row += is_unknown(cell) ? cell_of(Kind::kNull) : cell;
  return row;
}

std::string PartialRow::complete(std::string_view output) const {
  const std::set<std::size_t> unknown = unknown_slots();
  std::string row;
  RowReader values(output);
  for (std::size_t at = 0; at < transform_.output_reads.size(); ++at) {
    const std::string_view value = values.next_encoded();
    row += intersect(transform_.output_reads[at], unknown) ? previous_.at(at) : value;
  }
  return row;
}

}  // namespace tailrace::capture
