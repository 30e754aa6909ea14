#include "capture/binlog/prepared.h"

namespace tailrace::capture::binlog {
namespace {

constexpr std::string_view kPreparedKey = "binlog/prepared";
constexpr std::size_t kMostBytes = std::size_t{4} << 20U;

}  // namespace

Prepared::Prepared(const stream::Stream& stream) {
  const std::string note = stream.metadata(kPreparedKey).value_or("");
  for (ByteReader in(note); !in.done();) {
    Held& held = held_[std::string(in.string())];
    held.reports = in.string();
    for (std::set<SchemaId>* schemas : {&held.complete, &held.cascaded}) {
      for (auto count = in.varint(); count > 0; --count) schemas->insert(in.varint<SchemaId>());
    }
  }
}

bool Prepared::has_room(std::size_t bytes) const {
  for (const auto& [xid, held] : held_) bytes += held.reports.size();
  return bytes <= kMostBytes;
}

const Held& Prepared::find(const std::string& xid) const {
  static const Held unknown;
  const auto found = held_.find(xid);
  return found == held_.end() ? unknown : found->second;
}

void Prepared::add(const std::string& xid, Held held) {
  held_[xid] = std::move(held);
  has_changed_ = true;
}

void Prepared::remove(const std::string& xid) {
  if (held_.erase(xid) > 0) has_changed_ = true;
}

void Prepared::clear() {
  if (!std::exchange(held_, {}).empty()) has_changed_ = true;
}

void Prepared::save_if_changed(BatchBuilder& builder) {
  if (!std::exchange(has_changed_, false)) return;
  std::string note;
  for (const auto& [xid, held] : held_) {
    put_string(note, xid);
    put_string(note, held.reports);
    for (const std::set<SchemaId>* schemas : {&held.complete, &held.cascaded}) {
      put_varint(note, schemas->size());
      for (const SchemaId schema : *schemas) put_varint(note, schema);
    }
  }
  builder.batch().set_metadata(kPreparedKey, note);
}

}  // namespace tailrace::capture::binlog
