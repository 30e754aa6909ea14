#include "capture/key_reports.h"

#include <map>
#include <unordered_set>

#include "model/row.h"

namespace tailrace::capture {
namespace {

constexpr std::size_t kMostBytes = std::size_t{8} << 20U;

using RowsByKey = std::map<std::string, std::string, std::less<>>;

std::vector<std::string_view> distinct(std::span<const std::string> keys) {
  std::vector<std::string_view> kept;
  std::unordered_set<std::string_view> seen;
  for (const std::string& key : keys) {
    if (!row_has(key, Kind::kNull) && seen.insert(key).second) kept.emplace_back(key);
  }
  return kept;
}

// Returns false if the rows of several keys are too large to hold.
bool read_rows(db::Database& database, const Table& table, std::span<const std::string_view> keys,
               RowsByKey& rows) {
  const bool is_unique = table.plan.info.is_unique(table.schema->key_names(), false);
  std::size_t bytes = 0;
  const auto fits = [&] { return bytes <= kMostBytes || keys.size() == 1; };
  std::string key;
  rows.clear();
  if (keys.empty()) return true;
  database.reader(table.plan.info, *table.schema)->read_keys(keys, [&](std::string_view row) {
    table.key_of(row, key);
    std::string& earlier = rows[key];
    if (!is_unique && !earlier.empty() && earlier != row)
      throw table.repeated_key(table.schema->describe_key(key));
    earlier = row;
    bytes += row.size();
    return fits();
  });
  return fits();
}

}  // namespace

std::size_t report_keys(const Context& context, const Table& table, std::span<const std::string> keys) {
  RowsByKey rows;
  std::vector<std::string_view> wanted = distinct(keys);
  while (!read_rows(context.database, table, wanted, rows)) {
    keys = keys.first(std::max<std::size_t>(1, rows.size() / 2));
    wanted = distinct(keys);
  }
  if (wanted.empty()) return keys.size();
  confirm_hiding(context.database, table.plan);

  ReportBatch& batch = context.builder.batch();
  batch.origin({.time = wall_clock()});
  for (const std::string_view key : wanted) {
    context.pending.touch(*table.schema, key);
    if (const auto found = rows.find(key); found != rows.end()) {
      batch.row(table.schema->id, key, found->second);
      rows.erase(found);
    } else {
      batch.gone(table.schema->id, key);
    }
  }
  // The source's collation may find 'A' under the key 'a', which to us is another key.
  for (const auto& [key, row] : rows) {
    context.pending.touch(*table.schema, key);
    batch.row(table.schema->id, key, row);
  }
  return keys.size();
}

}  // namespace tailrace::capture
