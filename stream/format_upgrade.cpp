#include "stream/format_upgrade.h"

#include <optional>

#include "model/report.h"

namespace tailrace::stream {
namespace {

using Rewrite = std::function<std::string(std::string_view key, std::string_view value)>;

void rewrite_family(Store& store, Family family, const Rewrite& rewrite) {
  constexpr std::size_t kBatchBytes = std::size_t{4} << 20U;
  std::optional<Store::Batch> batch;
  for (Store::Cursor cursor(store, family, {}, "\xff"); cursor.valid(); cursor.next()) {
    const std::string value = rewrite(cursor.key(), cursor.value());
    if (value == cursor.value()) continue;
    if (!batch) batch.emplace(store);
    batch->put(family, cursor.key(), value);
    if (batch->bytes() < kBatchBytes) continue;
    store.write(*batch);
    batch.reset();
  }
  if (batch) store.write(*batch);
}

// A transaction that waits in the spool carries the metadata that its checkpoint will store.
std::string rewrite_spool_part(std::string_view part, const Rewrite& rewrite) {
  std::string out;
  std::size_t copied = 0;
  for (const Report& report : Reports::decode(part).items) {
    if (report.kind != ReportKind::kMetadata) continue;
    const auto key_end = static_cast<std::size_t>(report.key.end() - part.begin());
    out.append(part.substr(copied, key_end - copied));
    put_string(out, rewrite(metadata_store_key(report.key), report.row));
    copied = static_cast<std::size_t>(report.row.end() - part.begin());
  }
  return out.append(part.substr(copied));
}

}  // namespace

// Opening for writing has already made the durability manifest name the present format, so no earlier release
// meets a converted record.
Store& in_present_format(Store& store, Access access, MigrateRecord migrate) {
  const std::string present = std::to_string(kFormatVersion);
  if (migrate == nullptr || store.get(Family::kMeta, kFormatKey) == present) return store;
  if (access == Access::kRead) {
    store.read_through(migrate);
    return store;
  }
  const ReadRecord read = [&](std::string_view key) { return store.get(Family::kMeta, key).value_or(""); };
  const Rewrite rewrite = [&](std::string_view key, std::string_view value) {
    return migrate(key, value, read);
  };
  rewrite_family(store, Family::kSpool,
                 [&](std::string_view, std::string_view part) { return rewrite_spool_part(part, rewrite); });
  rewrite_family(store, Family::kMeta, rewrite);
  store.write(Family::kMeta, kFormatKey, present);
  return store;
}

}  // namespace tailrace::stream
