#include "quality/profile.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "model/row.h"
#include "transform/cell_text.h"
#include "transform/expression/casts.h"
#include "transform/expression/unicode.h"

namespace tailrace::quality {
namespace {

constexpr std::size_t kLongestKept = 200;

Value decoded(const std::string& cell) { return cell.empty() ? Value() : RowReader(cell).next(); }

// A SQLite column may mix integers and floats.
int order_of(const Value& one, const Value& other) {
  if (one.kind == other.kind && one.kind != Kind::kUnsigned) return transform::compare(one, other);
  if (one.kind > Kind::kFloat64 || other.kind > Kind::kFloat64 || one.kind == Kind::kBool ||
      other.kind == Kind::kBool)
    return one.kind < other.kind ? -1 : 1;
  transform::Frame frame;
  return transform::compare(transform::cast(one, {Kind::kDecimal}, frame),
                            transform::cast(other, {Kind::kDecimal}, frame));
}

}  // namespace

void Profile::add(const Value& value, const std::function<std::string()>& describe) {
  if (value.is_null()) {
    nulls_.add(describe);
    return;
  }
  scratch_.clear();
  const bool is_long =
      value.bytes.size() > kLongestKept && value.kind != Kind::kDecimal && value.kind != Kind::kUuid;
  put_value(scratch_, is_long
                          ? Value::of(value.kind, transform::first_characters(value.bytes, kLongestKept / 4))
                          : value);
  if (least_.empty() || order_of(value, least()) < 0) least_ = scratch_;
  if (greatest_.empty() || order_of(value, greatest()) > 0) greatest_ = scratch_;
  if (has_many_) return;
  if (is_long) put_value(scratch_ = "", Value::of(Kind::kBytes, digest(value.bytes)));
  Seen& seen = seen_[scratch_];
  if (seen.count++ == 0) seen.first_row = describe();
  has_many_ = seen_.size() > kMostDistinct;
  if (has_many_) seen_.clear();
}

std::optional<std::size_t> Profile::distinct() const {
  return has_many_ ? std::nullopt : std::optional(seen_.size());
}

Value Profile::least() const { return decoded(least_); }
Value Profile::greatest() const { return decoded(greatest_); }

Tally Profile::near_misses() const {
  constexpr std::uint64_t kHowMuchCommoner = 3;
  struct Spelling {
    Value value;
    std::string simple;
    const Seen* seen;
  };
  std::vector<Spelling> all;
  for (const auto& [cell, seen] : seen_) {
    const Value value = decoded(cell);
    if (value.kind == Kind::kText && is_utf8(value.bytes))
      all.push_back({value, transform::simplified(value.bytes), &seen});
  }
  std::ranges::stable_sort(all, std::greater(), [](const Spelling& each) { return each.seen->count; });
  Tally misses;
  for (auto rare = all.begin(); rare != all.end(); ++rare) {
    const auto known = std::find_if(all.begin(), rare, [&](const Spelling& common) {
      return common.simple == rare->simple || (common.seen->count >= kHowMuchCommoner * rare->seen->count &&
                                               transform::is_near(common.simple, rare->simple));
    });
    if (known != rare)
      misses.add(
          [&] {
            return fmt::format("{}: '{}' for '{}'", rare->seen->first_row, transform::as_cell(rare->value),
                               transform::as_cell(known->value));
          },
          rare->seen->count);
  }
  return misses;
}

}  // namespace tailrace::quality
