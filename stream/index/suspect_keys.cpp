#include "stream/index/suspect_keys.h"

#include <fmt/core.h>

namespace tailrace::stream {
namespace {

std::string suspect_keys_prefix(TableId table) { return fmt::format("doubted/{}/", table); }

}  // namespace

void mark_suspect_keys(Stream& stream, TableId table,
                       const std::map<std::string, std::string>& fingerprints) {
  std::map<std::string, std::string> entries;
  for (const auto& [key, hash] : fingerprints)
    entries[suspect_keys_prefix(table) + key] = hash.empty() ? "-" : hash;
  stream.save_metadata(entries);
}

bool has_suspect_keys(const Stream& stream, TableId table) {
  bool found = false;
  stream.each_metadata(suspect_keys_prefix(table),
                       [&](std::string_view, std::string_view) { return !(found = true); });
  return found;
}

void settle_suspect_keys(const Stream& stream, TableId table, Checkpoint& checkpoint) {
  constexpr std::size_t kMostBytes = std::size_t{32} << 20U;
  stream.each_metadata(suspect_keys_prefix(table), [&](std::string_view key, std::string_view hash) {
    stream.index().find(table, {&key, 1}, [&](std::size_t, const Entry& entry) {
      if (entry.bytes == hash)
        checkpoint.put_unlogged_entry(table, key,
                                      {.form = Entry::Form::kFingerprint, .schema = entry.schema});
      return true;
    });
    checkpoint.remove_metadata(suspect_keys_prefix(table).append(key));
    return checkpoint.bytes() < kMostBytes;
  });
}

}  // namespace tailrace::stream
