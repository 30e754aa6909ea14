#include "merge/row_numbers.h"

#include <algorithm>
#include <utility>

namespace tailrace::merge {

std::span<const Report> RowNumbers::number(std::span<const Report> run) {
  const Schema* schema = nullptr;
  bool has_numbers = false;
  for (std::size_t at = 0; at < run.size(); ++at) {
    if (run[at].kind == ReportKind::kMetadata) continue;
    if (schema == nullptr || schema->id != run[at].schema) {
      schema = &stream_.catalog().schema(run[at].schema);
      has_numbers = is_numbered(*schema);
    }
    if (has_numbers && row_number(run[at].key) == 0) unnumbered_.push_back({.at = at, .schema = schema});
  }
  if (unnumbered_.empty()) return run;

  group(run);
  for (auto first = equals_.begin(); first != equals_.end();) {
    const auto end =
        std::find_if(first, equals_.end(), [&](const Equals& each) { return each.schema != first->schema; });
    count({first, end});
    first = end;
  }
  reports_.assign(run.begin(), run.end());
  for (const Unnumbered& each : unnumbered_) assign(reports_[each.at], equals_[each.equals]);
  return reports_;
}

// A run has each table in one version.
void RowNumbers::group(std::span<const Report> run) {
  std::vector<Unnumbered*> sorted;
  sorted.reserve(unnumbered_.size());
  for (Unnumbered& each : unnumbered_) sorted.push_back(&each);
  std::ranges::sort(sorted, {},
                    [&](const Unnumbered* each) { return std::pair(each->schema->id, run[each->at].key); });
  for (Unnumbered* each : sorted) {
    const std::string_view key = run[each->at].key;
    if (equals_.empty() || equals_.back().schema != each->schema || equals_.back().key != key)
      equals_.push_back({.schema = each->schema, .key = std::string(key)});
    each->equals = equals_.size() - 1;
  }
}

// Each round asks the index once for all rows whose count is still open. The numbers double until one is
// free, and then the rest is halved. Most rows have no equal, and take one round or two.
void RowNumbers::count(std::span<Equals> of_one_table) {
  std::vector<Equals*> open;
  open.reserve(of_one_table.size());
  for (Equals& each : of_one_table) open.push_back(&each);
  while (!open.empty()) {
    for (Equals* each : open) {
      set_row_number(each->key, each->absent == 0 ? std::max<RowNumber>(1, 2 * each->count)
                                                  : each->count + ((each->absent - each->count) / 2));
    }
    const std::vector<bool> is_found = find(open);
    for (std::size_t at = 0; at < open.size(); ++at)
      (is_found[at] ? open[at]->count : open[at]->absent) = row_number(open[at]->key);
    std::erase_if(open, [](const Equals* each) { return each->absent == each->count + 1; });
  }
}

std::vector<bool> RowNumbers::find(const std::vector<Equals*>& wanted) const {
  const TableId table = wanted.front()->schema->table_id;
  std::vector<std::string_view> keys;
  keys.reserve(wanted.size());
  std::vector<bool> is_found;
  is_found.reserve(wanted.size());
  for (const Equals* each : wanted) {
    keys.emplace_back(each->key);
    is_found.push_back(is_of_held_row(each->key) &&
                       checkpoint_.transform_state().get(stream::TransformKeySpace::kHeld, table, each->key));
  }
  stream_.index().find(table, keys, [&](std::size_t at, const stream::Entry& entry) {
    if (entry.exists()) is_found[at] = true;
    return true;
  });
  return is_found;
}

void RowNumbers::assign(Report& report, Equals& equals) {
  const bool is_gone = report.kind == ReportKind::kGone;
  if (is_gone && equals.count == 0) {
    // The index has missed the row, or has it under the id of an earlier version. A scan mends either.
    if (!is_of_held_row(report.key)) checkpoint_.table(equals.schema->table_id).missed_rows = true;
    return;
  }
  const RowNumber number = is_gone ? equals.count-- : ++equals.count;
  std::string& key = bytes_.emplace_back(report.key);
  set_row_number(key, number);
  report.key = key;
  if (is_gone) return;
  std::string& row = bytes_.emplace_back(report.row);
  set_row_number(*equals.schema, row, number);
  report.row = row;
}

}  // namespace tailrace::merge
