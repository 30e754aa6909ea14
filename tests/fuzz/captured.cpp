#include "tests/fuzz/captured.h"

#include <algorithm>

#include "base/text.h"
#include "model/row.h"
#include "tests/fuzz/target.h"

namespace tailrace::fuzz {

capture::Table live_table(std::uint32_t id, const TableName& name,
                          const std::vector<db::ColumnInfo>& columns) {
  const db::TableInfo info{.name = name, .id = id, .columns = columns};
  Schema schema = info.schema_of(info.column_names());
  schema.id = schema.table_id = id;
  schema.key = {0};
  capture::Table table;
  table.plan = {.name = name, .info = info};
  table.schema = std::make_shared<const Schema>(schema);
  table.phase.apply(capture::PhaseEvent::kResume);
  return table;
}

Captured::Captured(std::vector<capture::Table> tables)
    : tables_(std::move(tables)), changes_(pending_.watch(*tables_[0].schema)) {}

std::vector<capture::Table*> Captured::tables() {
  std::vector<capture::Table*> all;
  all.reserve(tables_.size());
  for (capture::Table& table : tables_) all.push_back(&table);
  return all;
}

std::string Captured::finish() {
  builder_.flush();
  for (const capture::Table& table : tables_) {
    if (table.phase != capture::Phase::kFollowing || table.progress.owes_scan())
      heard_.push_back("scan " + table.plan.name.table);
  }
  return join(heard_, " ");
}

void Captured::send(ReportBatch batch) {
  expect_no_error([&] {
    const Reports reports = Reports::decode(batch.bytes());
    std::string time;
    for (const Origin& origin : reports.origins) put_instant(time, origin.time);
    for (const Report& report : reports.items) {
      if (report.kind != ReportKind::kMetadata) hear(report);
    }
  });
}

void Captured::hear(const Report& report) {
  const auto table =
      std::ranges::find(tables_, report.schema, [](const capture::Table& each) { return each.schema->id; });
  expect(table != tables_.end() && report.origin > 0, "a known table and an origin");
  if (report.kind == ReportKind::kTruncate) {
    heard_.push_back("truncate " + table->plan.name.table);
    return;
  }
  expect(!report.key.empty() && !row_has(report.key, Kind::kUnchanged), "a whole key");
  if (report.kind == ReportKind::kGone) {
    heard_.push_back("gone" + shown(report.key));
    return;
  }
  std::vector<std::string_view> cells;
  split_row(report.row, cells);
  expect(cells.size() == table->schema->columns.size(), "a value for each column");
  expect(cells[0] == report.key, "the row's own key");
  expect(row_has(report.row, Kind::kUnchanged) == (report.kind != ReportKind::kRow),
         "gaps only in partial rows");
  heard_.push_back((report.old_key.empty() ? "" : shown(report.old_key) + "->") + shown(report.row));
}

}  // namespace tailrace::fuzz
