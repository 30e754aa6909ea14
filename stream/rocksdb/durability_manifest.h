#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/system.h"

namespace tailrace::stream {

// What a store is known to have made durable, kept in a file beside RocksDB's own.
//
// RocksDB takes a journal or manifest that is cut short, garbled or gone for the work of a crash, and opens
// without what followed. A crash takes only what was never synced, so this tells the two apart. It is written
// after each sync and needs none itself: an older one only claims less.
struct DurabilityManifest {
  // Nothing if the folder holds no store yet. Throws if it is damaged, or of another format.
  static std::optional<DurabilityManifest> read(const std::filesystem::path& folder);

  // Replaces the file durably, and returns it for update().
  [[nodiscard]] Descriptor create(const std::filesystem::path& folder) const;
  // A failure leaves the older one.
  void update(const Descriptor& file) const;

  // Returns false if the manifest cannot be read.
  bool record_manifest(const std::filesystem::path& file, std::uint64_t bytes);
  void record_journal(std::uint64_t number, std::uint64_t bytes);

  // Throws if the manifest is there, and is not what it was. RocksDB notices one that is missing.
  void check_manifest(const std::filesystem::path& folder) const;
  // The number of the last journal that is gone or cut short, or 0. The store may have ceased to need it.
  [[nodiscard]] std::uint64_t last_broken_journal(const std::filesystem::path& folder) const;

  std::uint64_t writes = 0;  // Synced ones, since the store was made.
  std::string manifest;
  std::uint64_t manifest_bytes = 0;
  std::string manifest_digest;
  std::map<std::uint64_t, std::uint64_t> journals;  // The synced bytes of each of RocksDB's write-ahead logs.
};

[[nodiscard]] std::string journal_name(std::uint64_t number);

// It names the way back.
[[nodiscard]] Error damaged_store(const std::filesystem::path& folder, std::string_view sign);

}  // namespace tailrace::stream
