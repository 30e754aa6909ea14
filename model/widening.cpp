#include "model/widening.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace tailrace {
namespace {

constexpr std::int64_t kNoLimit = std::int64_t{1} << 40U;

std::int64_t magnitude_bits(const Type& integer) {
  return std::int64_t{integer.width} - (integer.is_unsigned ? 0 : 1);
}

std::int64_t digits_before_point(const Type& decimal) {
  return decimal.precision ? std::int64_t{*decimal.precision} - decimal.scale : kNoLimit;
}

std::int64_t digits_after_point(const Type& decimal) { return decimal.precision ? decimal.scale : kNoLimit; }

std::int64_t longest_value(const Type& type) {
  if (type.labels.empty()) {
    const std::optional<int> limit = type.length ? type.length : type.max_bytes;
    return limit ? *limit : kNoLimit;
  }
  std::int64_t longest = 0;
  for (const std::string& label : type.labels) {
    // A set may hold all of its labels at once, with commas between them.
    longest = type.family == TypeFamily::kSet ? longest + std::ssize(label) + 1
                                              : std::max<std::int64_t>(longest, std::ssize(label));
  }
  return longest;
}

bool has_characters_of(const std::string& wide, const std::string& narrow) {
  if (narrow.empty() || wide == narrow || wide == "utf8mb4") return true;
  return (wide == "utf8mb3" || wide == "utf8") ? narrow == "ascii" || narrow.starts_with("latin")
                                               : narrow == "ascii" && wide.starts_with("latin");
}

bool text_holds(std::int64_t room, const Type& narrow) {
  using enum TypeFamily;
  constexpr std::int64_t kLongestScalar = 255;
  switch (narrow.family) {
    case kText:
    case kPaddedText:
    case kEnum:
    case kSet:
      return room >= longest_value(narrow);
    case kInteger:
      return room > (magnitude_bits(narrow) / 3) + 1;
    case kDecimal:
      return room >= std::min(kNoLimit, digits_before_point(narrow) + digits_after_point(narrow) + 3);
    case kFloat:
      return !narrow.precision && room >= kLongestScalar;
    case kDate:
    case kTime:
    case kTimestamp:
    case kTimestampTz:
    case kUuid:
      return room >= kLongestScalar;
    case kJson:
    case kBinaryJson:
      return room == kNoLimit;
    default:
      return false;
  }
}

bool holds_all_in_family(const Type& wide, const Type& narrow) {
  using enum TypeFamily;
  switch (wide.family) {
    case kInteger:
      return magnitude_bits(wide) >= magnitude_bits(narrow);
    case kDecimal:
      return holds_digits(wide, digits_before_point(narrow), digits_after_point(narrow));
    case kFloat:  // One with a precision rounds to decimals.
      return !wide.precision && !narrow.precision && wide.width >= narrow.width;
    case kBits:
    case kPaddedText:
    case kBytes:
      return longest_value(wide) >= longest_value(narrow);
    case kEnum:
    case kSet:
      return std::ranges::all_of(narrow.labels, [&](const std::string& label) {
        return std::ranges::count(wide.labels, label) > 0;
      });
    case kTime:
    case kTimestamp:
    case kTimestampTz:
      return wide.width >= narrow.width && wide.precision >= narrow.precision;
    case kJson:
    case kBinaryJson:
      return true;
    default:
      return false;
  }
}

}  // namespace

bool holds_all_of(const Type& wide, const Type& narrow) {
  if (wide.is_user_defined) return wide == narrow;
  // Where no types are enforced, a declared one still converts some values.
  if (wide.builtin.empty()) return wide == narrow || (wide.declared.empty() && narrow.builtin.empty());
  if (wide.declared == (narrow.is_user_defined ? narrow.builtin : narrow.declared)) return true;
  if (wide.element.has_value() != narrow.element.has_value()) return false;
  if (!has_characters_of(wide.charset(), narrow.charset())) return false;
  if (wide.family == TypeFamily::kText) return text_holds(longest_value(wide), narrow);
  if (wide.is_unsigned && !narrow.is_unsigned) return false;
  if (wide.family == TypeFamily::kDecimal && narrow.family == TypeFamily::kInteger)
    return digits_before_point(wide) > magnitude_bits(narrow) * 30103 / 100000;  // So many digits make a bit.
  if (wide.family == TypeFamily::kJson && narrow.family == TypeFamily::kBinaryJson) return true;
  return wide.family == narrow.family && holds_all_in_family(wide, narrow);
}

bool holds_integer(const Type& type, std::int64_t number) {
  const auto needed = std::bit_width(static_cast<std::uint64_t>(number < 0 ? ~number : number));
  return type.is(TypeFamily::kInteger) && (number >= 0 || !type.is_unsigned) &&
         std::cmp_less_equal(needed, magnitude_bits(type));
}

bool holds_digits(const Type& type, std::int64_t before_point, std::int64_t after_point) {
  return type.family == TypeFamily::kDecimal && digits_before_point(type) >= before_point &&
         digits_after_point(type) >= after_point;
}

bool holds_characters(const Type& type, std::int64_t count) {
  return (type.is(TypeFamily::kText) || type.is(TypeFamily::kPaddedText)) && longest_value(type) >= count;
}

}  // namespace tailrace
