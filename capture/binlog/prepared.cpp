#include "capture/binlog/prepared.h"

#include "base/tagged.h"

namespace tailrace::capture::binlog {
namespace {

constexpr std::string_view kPreparedKey = "binlog/prepared";
constexpr std::size_t kMostBytes = std::size_t{4} << 20U;

}  // namespace

Prepared::Prepared(const stream::Stream& stream)
    : held_(decode_list<decltype(held_)>(stream.metadata(kPreparedKey).value_or(""))) {}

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
  if (has_changed_) builder.batch().set_metadata(kPreparedKey, encode_list(held_));
  has_changed_ = false;
}

}  // namespace tailrace::capture::binlog
