#include "capture/scan/chunk.h"

#include <string>
#include <unordered_map>

#include "base/bytes.h"

namespace tailrace::capture {
namespace {

ReportBatch without_keys(const ReportBatch& chunk, ScratchFile& keys) {
  struct Verdict {
    bool left_out = false;
  };
  const Reports reports = Reports::decode(chunk.bytes());
  std::unordered_map<std::string_view, Verdict> by_key(reports.items.size());
  for (const Report& report : reports.items) by_key.try_emplace(report.key);
  while (!keys.empty()) {
    const std::string block = keys.take_block();
    for (ByteReader in(block); !in.done();) {
      if (const auto found = by_key.find(in.string()); found != by_key.end()) found->second.left_out = true;
    }
  }
  ReportBatch kept;
  kept.reserve(chunk.bytes().size());
  kept.origin(reports.origins.back());
  for (const Report& report : reports.items) {
    if (!by_key[report.key].left_out) kept.add(report);
  }
  return kept;
}

}  // namespace

void ChangedKeys::add(std::string_view key) {
  put_string(keys_.tail(), key);
  keys_.end_record();
}

void ChangedKeys::report_others(ReportBatch chunk, ReportBatch& out) {
  if (!keys_.empty()) chunk = without_keys(chunk, keys_);
  if (out.empty()) {
    out = std::move(chunk);
  } else {
    out.append(chunk);
  }
}

std::shared_ptr<ChangedKeys> PendingChunks::watch(const Schema& schema) {
  auto keys = std::make_shared<ChangedKeys>(folder_);
  watches_.push_back({.schema = schema.id, .has_key = !schema.key.empty(), .keys = keys});
  return keys;
}

void PendingChunks::hear(const ReportBatch& batch) {
  if (watches_.empty()) return;
  for (const Report& report : Reports::decode(batch.bytes()).items) {
    if (report.is_table_wide()) {
      drop(report.schema);
      continue;
    }
    add(report.schema, report.key);
    if (!report.old_key.empty()) add(report.schema, report.old_key);
  }
}

void PendingChunks::forget_ended() {
  std::erase_if(watches_, [](const Watch& each) { return each.keys.expired(); });
}

void PendingChunks::add(SchemaId schema, std::string_view key) {
  for (const Watch& each : watches_) {
    if (each.schema != schema || !each.has_key) continue;
    if (const std::shared_ptr<ChangedKeys> keys = each.keys.lock()) keys->add(key);
  }
}

void PendingChunks::drop(SchemaId schema) {
  for (const Watch& each : watches_) {
    if (each.schema != schema) continue;
    if (const std::shared_ptr<ChangedKeys> keys = each.keys.lock()) keys->change_all();
  }
}

}  // namespace tailrace::capture
