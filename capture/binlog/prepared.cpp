#include "capture/binlog/prepared.h"

#include "base/tagged.h"

namespace tailrace::capture::binlog {
namespace {

constexpr std::string_view kPreparedKey = "binlog/prepared";
constexpr std::size_t kMostBytes = std::size_t{4} << 20U;

}  // namespace

Prepared::Prepared(const stream::Stream& stream)
    : transactions_(decode_list<decltype(transactions_)>(stream.metadata(kPreparedKey).value_or(""))) {}

bool Prepared::has_room(std::size_t bytes) const {
  for (const auto& [xid, transaction] : transactions_) bytes += transaction.reports.size();
  return bytes <= kMostBytes;
}

const PreparedTransaction& Prepared::find(const std::string& xid) const {
  static const PreparedTransaction unknown;
  const auto found = transactions_.find(xid);
  return found == transactions_.end() ? unknown : found->second;
}

void Prepared::add(const std::string& xid, PreparedTransaction transaction) {
  transactions_[xid] = std::move(transaction);
  has_changed_ = true;
}

void Prepared::remove(const std::string& xid) {
  if (transactions_.erase(xid) > 0) has_changed_ = true;
}

void Prepared::clear() {
  if (!transactions_.empty()) has_changed_ = true;
  transactions_.clear();
}

void Prepared::save_if_changed(BatchBuilder& builder) {
  if (has_changed_) builder.batch().set_metadata(kPreparedKey, encode_list(transactions_));
  has_changed_ = false;
}

}  // namespace tailrace::capture::binlog
