#include "sinks/sql/stale_rows.h"

#include "base/tagged.h"
#include "base/text.h"
#include "sinks/delivery/target_state.h"

namespace tailrace::sinks {
namespace {

constexpr std::size_t kFilterBytes = 512;

// The byte and the bit of a key.
std::pair<std::size_t, unsigned> place_in_filter(std::string_view key) {
  const std::array<char, 16> hash = fingerprint(key);
  const std::size_t number = ByteReader({hash.data(), hash.size()}).fixed<std::uint16_t>();
  return {(number / 8) % kFilterBytes, 1U << (number % 8)};
}

}  // namespace

void StaleRows::Keys::add(std::string_view key) {
  bits_.resize(kFilterBytes);
  const auto [byte, bit] = place_in_filter(key);
  bits_[byte] = static_cast<char>(static_cast<unsigned char>(bits_[byte]) | bit);
}

bool StaleRows::Keys::may_have(std::string_view key) const {
  if (bits_.empty()) return false;
  const auto [byte, bit] = place_in_filter(key);
  return (static_cast<unsigned char>(bits_.at(byte)) & bit) != 0;
}

StaleRows::StaleRows(Sink& sink, const TargetSpec& spec)
    : sink_(&sink),
      state_name_(TargetState::name_for(spec)),
      name_("stale/" + digest(spec.target.text() + spec.shard_suffix())) {}

StaleRows::Keys StaleRows::read() const { return decode_record<Keys>(sink_->metadata(name_)); }

ColumnMasks::IsStale StaleRows::test() const {
  if (!decode_record<TargetState>(sink_->metadata(state_name_)).knows_stale_rows()) return nullptr;
  return [keys = read()](std::string_view key) { return keys.may_have(key); };
}

void StaleRows::add(std::span<const std::string_view> keys) {
  if (keys.empty()) return;
  Keys all = read();
  for (const std::string_view key : keys) all.add(key);
  reset_to(all);
}

void StaleRows::reset_to(const Keys& keys) {
  const std::string record = keys.bits_.empty() ? "" : encode_record(keys);
  if (record != sink_->metadata(name_)) sink_->set_metadata(name_, record);
}

}  // namespace tailrace::sinks
