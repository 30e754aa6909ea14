#include "sinks/quarantine/quarantine.h"

#include "base/tagged.h"
#include "stream/catalog/redactor.h"

namespace tailrace::sinks {
namespace {

constexpr std::string_view kQuarantinePrefix = "quarantine/";

std::string quarantine_key(const std::string& sink, std::string_view id) {
  return (std::string(kQuarantinePrefix) + sink + "/").append(id);
}

Quarantined redacted(Quarantined entry, stream::Redactor& redactor) {
  entry.event = redactor.event(entry.event);
  if (!entry.error.empty() && redactor.hides_any(entry.event.schema)) entry.error = stream::kWithheldMessage;
  return entry;
}

}  // namespace

std::string Quarantined::encode() const { return encode_record(*this); }

Quarantined Quarantined::decode(std::string_view bytes) { return decode_record<Quarantined>(bytes); }

std::string quarantine_id(TableId table) {
  std::string id;
  put_fixed(id, table);
  return id;
}

// No key of a table is the start of another. The byte in front keeps an empty one apart.
std::string quarantine_id(TableId table, std::string_view key) {
  return quarantine_id(table).append(key.empty() ? "-" : "k").append(key);
}

std::string quarantine_id(TableId table, std::string_view key, Seq seq) {
  std::string id = quarantine_id(table, key);
  put_fixed(id, seq);
  return id;
}

void each_quarantined(const stream::Stream& stream, const std::string& sink,
                      const std::function<void(std::string_view, const Quarantined&)>& visit) {
  stream::Redactor redactor(stream.hidden());
  stream.each_metadata(quarantine_key(sink, {}), [&](std::string_view id, std::string_view bytes) {
    const Quarantined entry = Quarantined::decode(bytes);
    if (!redactor.hides_key(entry.event.schema)) visit(id, redacted(entry, redactor));
    return true;
  });
}

std::string read_quarantined(const stream::Stream& stream, const std::string& sink, const std::string& id) {
  std::string stored = stream.metadata(quarantine_key(sink, id)).value_or("");
  if (stored.empty() || stream.hidden().is_empty()) return stored;
  stream::Redactor redactor(stream.hidden());
  return redacted(Quarantined::decode(stored), redactor).encode();
}

std::uint64_t count_quarantined(const stream::Stream& stream, const std::string& sink, TableId table) {
  std::uint64_t count = 0;
  stream.each_metadata(quarantine_key(sink, quarantine_id(table)), [&](std::string_view, std::string_view) {
    ++count;
    return true;
  });
  return count;
}

void erase_from_quarantine(stream::Stream& stream, TableId table,
                           const std::vector<stream::HiddenColumn>& columns) {
  constexpr std::size_t kMostUnsaved = 1000;
  stream::Redactor redactor(stream.catalog(), table, columns);
  std::map<std::string, std::string> metadata;
  stream.each_metadata(kQuarantinePrefix, [&](std::string_view name, std::string_view bytes) {
    const Quarantined entry = Quarantined::decode(bytes);
    std::string kept = redactor.hides_key(entry.event.schema) ? "" : redacted(entry, redactor).encode();
    if (kept != bytes) metadata[std::string(kQuarantinePrefix).append(name)] = std::move(kept);
    if (metadata.size() >= kMostUnsaved) stream.save_metadata(std::exchange(metadata, {}));
    return true;
  });
  stream.save_metadata(metadata);
}

void QuarantineEdits::put(std::string_view id, const Quarantined& entry) {
  constexpr std::size_t kMostUnsavedBytes = std::size_t{8} << 20U;
  bytes_ += (metadata_[quarantine_key(sink_, id)] = entry.encode()).size();
  if (bytes_ >= kMostUnsavedBytes) save();
}

void QuarantineEdits::erase(std::string_view id) { metadata_[quarantine_key(sink_, id)].clear(); }

void QuarantineEdits::save() {
  stream_.save_metadata(std::exchange(metadata_, {}));
  bytes_ = 0;
}

}  // namespace tailrace::sinks
