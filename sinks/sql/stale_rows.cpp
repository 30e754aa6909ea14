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

bool filter_has(const std::string& filter, std::string_view key) {
  if (filter.empty()) return false;
  const auto [byte, bit] = place_in_filter(key);
  return (static_cast<unsigned char>(filter.at(byte)) & bit) != 0;
}

// Returns whether that changes the filter.
bool add_to_filter(std::string& filter, std::string_view key) {
  if (filter_has(filter, key)) return false;
  filter.resize(kFilterBytes);
  const auto [byte, bit] = place_in_filter(key);
  filter[byte] = static_cast<char>(static_cast<unsigned char>(filter[byte]) | bit);
  return true;
}

}  // namespace

// Each is empty until it has a key.
struct StaleRows::Filters {
  std::string rejected;
  std::string replaced;

  static void fields(auto& self, auto& field) {
    field(1, self.rejected);
    field(2, self.replaced);
  }
};

StaleRows::StaleRows(Sink& sink, const TargetSpec& spec)
    : sink_(&sink),
      state_name_(TargetState::name_for(spec)),
      name_("stale/" + digest(spec.target.text() + spec.shard_suffix())) {}

StaleRows::Filters StaleRows::read() const { return decode_record<Filters>(sink_->metadata(name_)); }

ColumnMasks::IsStale StaleRows::test() const {
  if (!decode_record<TargetState>(sink_->metadata(state_name_)).knows_stale_rows()) return nullptr;
  return [filters = read()](std::string_view key) {
    return filter_has(filters.rejected, key) || filter_has(filters.replaced, key);
  };
}

void StaleRows::add_rejected(std::string_view key) {
  Filters filters = read();
  if (add_to_filter(filters.rejected, key)) sink_->set_metadata(name_, encode_record(filters));
}

void StaleRows::add_replaced(std::span<const std::string_view> keys) {
  if (keys.empty()) return;
  Filters filters = read();
  bool has_changed = false;
  for (const std::string_view key : keys) {
    if (add_to_filter(filters.replaced, key)) has_changed = true;
  }
  if (has_changed) sink_->set_metadata(name_, encode_record(filters));
}

void StaleRows::forget_rejected() {
  Filters filters = read();
  if (filters.rejected.empty()) return;
  filters.rejected.clear();
  sink_->set_metadata(name_, encode_record(filters));
}

}  // namespace tailrace::sinks
