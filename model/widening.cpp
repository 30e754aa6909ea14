#include "model/widening.h"

#include <algorithm>
#include <map>

#include "base/text.h"

namespace tailrace {
namespace {

constexpr std::int64_t kAny = std::int64_t{1} << 40U;
constexpr std::string_view kCollate = " COLLATE ";

enum class Family : std::uint8_t {
  kOther,
  kInteger,
  kBits,
  kDecimal,
  kFloat,
  kPadded,
  kText,
  kLabels,
  kBytes,
  kTime,
  kJson
};

struct Capacity {
  Family family = Family::kOther;
  std::int64_t size = 0;  // In bits, digits before the point, characters, bytes, or decimals of a second.
  std::int64_t scale = 0;
  bool is_unsigned = false;
  std::string name;  // Without what stands in parentheses.
  std::string arguments;
  std::string charset;  // Only MySQL has one.
};

Capacity named(std::string_view name) {
  using enum Family;
  static const std::map<std::string_view, Capacity> known = {{"tinyint", {kInteger, 8}},
                                                             {"smallint", {kInteger, 16}},
                                                             {"mediumint", {kInteger, 24}},
                                                             {"int", {kInteger, 32}},
                                                             {"integer", {kInteger, 32}},
                                                             {"bigint", {kInteger, 64}},
                                                             {"bit", {kBits, 1}},
                                                             {"numeric", {kDecimal, kAny, kAny}},
                                                             {"decimal", {kDecimal, kAny, kAny}},
                                                             {"real", {kFloat, 32}},
                                                             {"float", {kFloat, 32}},
                                                             {"double", {kFloat, 64}},
                                                             {"double precision", {kFloat, 64}},
                                                             {"char", {kPadded, 1}},
                                                             {"character", {kPadded, 1}},
                                                             {"varchar", {kText, kAny}},
                                                             {"character varying", {kText, kAny}},
                                                             {"tinytext", {kText, 255}},
                                                             {"text", {kText, kAny}},
                                                             {"mediumtext", {kText, 1 << 24}},
                                                             {"longtext", {kText, kAny}},
                                                             {"enum", {kLabels}},
                                                             {"set", {kLabels}},
                                                             {"varbinary", {kBytes, kAny}},
                                                             {"tinyblob", {kBytes, 255}},
                                                             {"blob", {kBytes, 65535}},
                                                             {"mediumblob", {kBytes, 1 << 24}},
                                                             {"longblob", {kBytes, kAny}},
                                                             {"time", {kTime, 0}},
                                                             {"datetime", {kTime, 0}},
                                                             {"timestamp", {kTime, 0}},
                                                             {"time without time zone", {kTime, 6}},
                                                             {"timestamp without time zone", {kTime, 6}},
                                                             {"timestamp with time zone", {kTime, 6}},
                                                             {"jsonb", {kJson, 0}},
                                                             {"json", {kJson, 1}}};
  const auto found = known.find(name);
  return found == known.end() ? Capacity{} : found->second;
}

void take_sizes(Capacity& capacity) {
  std::string digits = capacity.arguments;
  std::erase(digits, ' ');
  const std::vector<std::string_view> sizes = split(digits, ',');
  const std::optional<std::int64_t> first = parse_number<std::int64_t>(sizes[0]);
  if (!first || capacity.family == Family::kInteger) return;  // There it is only a width for display.
  capacity.scale = sizes.size() > 1 ? parse_number<std::int64_t>(sizes[1]).value_or(0) : 0;
  capacity.size = *first - capacity.scale;
  if (capacity.family == Family::kFloat) capacity.family = Family::kOther;  // It rounds to decimals.
}

Capacity capacity_of(std::string_view type) {
  const std::size_t collate = type.ends_with(')') ? std::string_view::npos : type.rfind(kCollate);
  const std::string_view collation =
      collate == std::string_view::npos ? "" : type.substr(collate + kCollate.size());
  type = type.substr(0, collate);
  const std::size_t open = std::min(type.find('('), type.size());
  const std::size_t close = open == type.size() ? open : type.rfind(')') + 1;
  std::string name = lower_case(std::string(type.substr(0, open)).append(type.substr(close)));
  const std::size_t sign = name.find(" unsigned");
  name = name.substr(0, sign);

  Capacity capacity = named(name);
  capacity.is_unsigned = sign != std::string::npos;
  capacity.name = name;
  if (close > open) capacity.arguments = type.substr(open + 1, close - open - 2);
  capacity.charset = collation.substr(0, collation.find('_'));
  if (name == "text" && !collation.empty()) capacity.size = 65535;
  if (capacity.family == Family::kInteger && !capacity.is_unsigned) --capacity.size;
  take_sizes(capacity);
  return capacity;
}

bool has_labels_of(const Capacity& wide, const Capacity& narrow) {
  const std::vector<std::string_view> labels = split(wide.arguments, ',');
  return wide.name == narrow.name &&
         std::ranges::all_of(split(narrow.arguments, ','),
                             [&](std::string_view label) { return std::ranges::count(labels, label) > 0; });
}

// A set may hold all of its labels at once.
std::int64_t longest_value(const Capacity& labels) {
  if (labels.name == "set") return std::ssize(labels.arguments);
  std::size_t longest = 0;
  for (std::size_t from = 0, end = 0; end != std::string::npos; from = end + 2) {
    end = labels.arguments.find("','", from);
    longest = std::max(longest, std::min(end, labels.arguments.size() - 1) - from - 1);
  }
  return static_cast<std::int64_t>(longest);
}

bool has_characters_of(const std::string& wide, const std::string& narrow) {
  if (narrow.empty() || wide == narrow || wide == "utf8mb4") return true;
  return (wide == "utf8mb3" || wide == "utf8") ? narrow == "ascii" || narrow.starts_with("latin")
                                               : narrow == "ascii" && wide.starts_with("latin");
}

bool text_holds(const Capacity& wide, const Capacity& narrow) {
  constexpr std::int64_t kLongestScalar = 255;
  switch (narrow.family) {
    case Family::kText:
    case Family::kPadded:
      return wide.size >= narrow.size;
    case Family::kLabels:
      return wide.size >= longest_value(narrow);
    case Family::kInteger:
      return wide.size > (narrow.size / 3) + 1;
    case Family::kDecimal:
      return wide.size >= std::min(kAny, narrow.size + narrow.scale + 3);
    case Family::kTime:
    case Family::kFloat:
      return wide.size >= kLongestScalar;
    case Family::kJson:
      return wide.size == kAny;
    default:
      return (narrow.name == "date" || narrow.name == "uuid") && wide.size >= kLongestScalar;
  }
}

}  // namespace

bool holds_all_of(std::string_view wide, std::string_view narrow) {
  if (wide == narrow) return true;
  if (wide.ends_with("[]") && narrow.ends_with("[]")) {
    wide.remove_suffix(2);
    narrow.remove_suffix(2);
  }
  const Capacity outer = capacity_of(wide);
  const Capacity inner = capacity_of(narrow);
  if (!has_characters_of(outer.charset, inner.charset)) return false;
  if (outer.family == Family::kText) return text_holds(outer, inner);
  if (outer.is_unsigned && !inner.is_unsigned) return false;
  if (outer.family == Family::kDecimal && inner.family == Family::kInteger) {
    return outer.size > inner.size * 30103 / 100000;  // So many digits make a bit.
  }
  if (outer.family != inner.family || outer.family == Family::kOther) return false;
  if (outer.family == Family::kLabels) return has_labels_of(outer, inner);
  return (outer.family != Family::kTime || outer.name == inner.name) && outer.size >= inner.size &&
         outer.scale >= inner.scale;
}

// A type that a user has defined may refuse values of the one that stands in for it.
bool holds_all_of(const Type& wide, const Type& narrow) {
  const auto is_users = [](const Type& type) {
    return !type.declared.starts_with(type.builtin + std::string(kCollate)) && type.declared != type.builtin;
  };
  if (is_users(wide)) return wide == narrow;
  return holds_all_of(wide.declared, is_users(narrow) ? narrow.builtin : narrow.declared);
}

}  // namespace tailrace
