#pragma once

#include <map>
#include <string>

#include "stream/checkpoint.h"

// A target that is backfilled from the source may get a row that differs from its fingerprint in the index.
// If the source then changes back, no poll would see a difference. So its key is a suspect: unless its entry
// changes first, the next scan reports it whatever it holds.
namespace tailrace::stream {

// Takes the fingerprint that the index had under each key. Any thread may call these two.
void mark_suspect_keys(Stream& stream, TableId table, const std::map<std::string, std::string>& fingerprints);
[[nodiscard]] bool has_suspect_keys(const Stream& stream, TableId table);

// Comes at the start of a scan. It settles a bounded number.
void settle_suspect_keys(const Stream& stream, TableId table, Checkpoint& checkpoint);

}  // namespace tailrace::stream
