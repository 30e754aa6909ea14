#include "db/type_spelling.h"

#include <vector>

#include "base/text.h"

namespace tailrace::db {

TypeSpelling::TypeSpelling(std::string_view sql) : name(lower_case(sql)) {
  const std::size_t open = sql.find('(');
  const std::size_t close = sql.rfind(')');
  if (open == std::string_view::npos || close == std::string_view::npos || close < open) return;
  name.erase(open, close + 1 - open);
  arguments = sql.substr(open + 1, close - open - 1);
}

void TypeSpelling::apply_sizes(Type& type) const {
  using enum TypeFamily;
  const std::vector<std::string_view> sizes = split(arguments, ',');
  const std::optional<int> first = parse_number<int>(trimmed(sizes[0]));
  if (!first) return;
  switch (type.family) {
    case kDecimal:
    case kFloat:
      type.precision = first;
      type.scale = sizes.size() > 1 ? parse_number<int>(trimmed(sizes[1])).value_or(0) : 0;
      break;
    case kTime:
    case kTimeTz:
    case kTimestamp:
    case kTimestampTz:
    case kInterval:
    case kYear:
    case kMoney:
      type.precision = first;
      break;
    case kBits:
    case kVaryingBits:
    case kPaddedText:
    case kText:
    case kPaddedBytes:
    case kBytes:
      type.length = first;
      break;
    default:  // An integer's is only a width for display.
      break;
  }
}

}  // namespace tailrace::db
