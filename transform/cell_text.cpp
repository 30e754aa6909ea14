#include "transform/cell_text.h"

#include <algorithm>
#include <cctype>

#include "model/value_text.h"
#include "transform/expression/unicode.h"

namespace tailrace::transform {

std::string as_cell(const Value& value) {
  constexpr std::int64_t kLongest = 40;
  const std::string text = to_text(value);
  std::string cell(first_characters(text, kLongest));
  std::ranges::replace_if(cell, [](unsigned char each) { return std::iscntrl(each) != 0; }, '?');
  return cell.size() < text.size() ? cell + "..." : cell;
}

}  // namespace tailrace::transform
