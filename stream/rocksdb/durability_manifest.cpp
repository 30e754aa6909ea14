#include "stream/rocksdb/durability_manifest.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/text.h"
#include "model/format.h"

namespace tailrace::stream {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDurabilityManifestName = "WITNESS";
constexpr std::string_view kFormatWord = "format ";
constexpr std::size_t kDurabilityManifestBytes = 512;  // A disk writes one sector whole or not at all.
constexpr std::size_t kDigestDigits = 16;
constexpr std::size_t kMostJournals = 32;

std::string encode_durability_manifest(const DurabilityManifest& durability) {
  std::string out = fmt::format("{}{}\n", kFormatWord, kFormatVersion);
  put_varint(out, durability.writes);
  put_string(out, durability.manifest);
  put_varint(out, durability.manifest_bytes);
  put_string(out, durability.manifest_digest);
  put_varint(out, durability.journals.size());
  for (const auto& [number, bytes] : durability.journals) {
    put_varint(out, number);
    put_varint(out, bytes);
  }
  require(out.size() <= kDurabilityManifestBytes - kDigestDigits);
  out.resize(kDurabilityManifestBytes - kDigestDigits);
  return out + digest(out, kDigestDigits);
}

// Up to `most` bytes from `start` on. Nothing if the file cannot be read, with the reason in errno.
std::optional<std::string> read_range(const fs::path& path, std::uint64_t start, std::size_t most) {
  std::string bytes(most, '\0');
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const ssize_t got = file.is_open() ? pread(file.get(), bytes.data(), most, static_cast<off_t>(start)) : -1;
  if (got < 0) return std::nullopt;
  bytes.resize(static_cast<std::size_t>(got));
  return bytes;
}

// RocksDB itself reports damage before the last block.
std::optional<std::string> digest_of_end(const fs::path& file, std::uint64_t bytes) {
  const std::size_t size = std::min<std::size_t>(bytes, std::size_t{32} << 10U);
  const std::optional<std::string> end = read_range(file, bytes - size, size);
  return end ? std::optional(digest(*end, kDigestDigits)) : std::nullopt;
}

bool holds_data(const fs::path& folder) {
  return fs::exists(folder) &&
         std::ranges::any_of(fs::directory_iterator(folder), [](const fs::directory_entry& file) {
           const fs::path ending = file.path().extension();
           return ending == ".sst" || (ending == ".log" && file.file_size() > 0);
         });
}

}  // namespace

std::optional<DurabilityManifest> DurabilityManifest::read(const fs::path& folder) {
  const std::optional<std::string> stored =
      read_range(folder / kDurabilityManifestName, 0, kDurabilityManifestBytes);
  if (!stored) {
    if (errno != ENOENT) throw os_error("read " + (folder / kDurabilityManifestName).string());
    if (holds_data(folder))
      throw damaged_store(folder, fmt::format("{} is missing", kDurabilityManifestName));
    return std::nullopt;
  }
  const std::string_view bytes = *stored;
  const std::string_view line = bytes.substr(0, bytes.find('\n'));
  if (line.starts_with(kFormatWord) && parse_number<int>(line.substr(kFormatWord.size())))
    check_format("state folder " + folder.string(), line.substr(kFormatWord.size()));
  const std::string_view body = bytes.substr(0, kDurabilityManifestBytes - kDigestDigits);
  if (bytes.substr(body.size()) != digest(body, kDigestDigits))
    throw damaged_store(folder, fmt::format("{} has a wrong checksum", kDurabilityManifestName));
  ByteReader in(body);
  in.take(line.size() + 1);
  DurabilityManifest durability{.writes = in.varint(),
                                .manifest = std::string(in.string()),
                                .manifest_bytes = in.varint(),
                                .manifest_digest = std::string(in.string())};
  for (std::uint64_t left = in.varint(); left > 0; --left)
    durability.journals.insert({in.varint(), in.varint()});
  return durability;
}

Descriptor DurabilityManifest::create(const fs::path& folder) const {
  const std::string draft = (folder / kDurabilityManifestName).string() + ".new";
  Descriptor file = Descriptor::open(draft, O_WRONLY | O_CREAT | O_TRUNC);
  file.write(encode_durability_manifest(*this), draft);
  file.sync(draft);
  if (std::rename(draft.c_str(), (folder / kDurabilityManifestName).c_str()) != 0)
    throw os_error("rename " + draft);
  Descriptor::open(folder, O_RDONLY | O_DIRECTORY).sync(folder.string());
  return file;
}

void DurabilityManifest::update(const Descriptor& file) const {
  const std::string bytes = encode_durability_manifest(*this);
  [[maybe_unused]] const ssize_t written = pwrite(file.get(), bytes.data(), bytes.size(), 0);
}

bool DurabilityManifest::record_manifest(const fs::path& file, std::uint64_t bytes) {
  const std::optional<std::string> found = digest_of_end(file, bytes);
  if (!found) return false;
  manifest = file.filename();
  manifest_bytes = bytes;
  manifest_digest = *found;
  return true;
}

void DurabilityManifest::record_journal(std::uint64_t number, std::uint64_t bytes) {
  if (bytes > 0) journals[number] = bytes;  // An empty one may not be durable yet.
  if (journals.size() > kMostJournals) journals.erase(journals.begin());
}

void DurabilityManifest::check_manifest(const fs::path& folder) const {
  if (digest_of_end(folder / manifest, manifest_bytes).value_or(manifest_digest) != manifest_digest)
    throw damaged_store(folder, manifest + " is changed or cut short");
}

std::uint64_t DurabilityManifest::last_broken_journal(const fs::path& folder) const {
  std::uint64_t last = 0;
  for (const auto& [number, bytes] : journals) {
    std::error_code gone;
    if (fs::file_size(folder / journal_name(number), gone) < bytes || gone) last = number;
  }
  return last;
}

std::string journal_name(std::uint64_t number) { return fmt::format("{:06}.log", number); }

Error damaged_store(const fs::path& folder, std::string_view sign) {
  return {Fault::kOperatorAction, fmt::format("state folder {} is damaged: {}", folder.string(), sign),
          "check the disk. Stop Tailrace, move that folder out of the state folder or put a backup in its "
          "place, and run `tailrace resync --all`"};
}

}  // namespace tailrace::stream
