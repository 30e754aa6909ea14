#include "flows/fields.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "transform/expression/casts.h"
#include "transform/expression/unicode.h"

namespace tailrace::flows {

std::vector<std::string> names_of(const Fields& fields) {
  std::vector<std::string> names;
  names.reserve(fields.size());
  for (const Field& field : fields) names.push_back(field.name);
  return names;
}

std::optional<std::size_t> find_field(const Fields& fields, std::string_view name) {
  const auto found = std::ranges::find(fields, name, &Field::name);
  return found == fields.end() ? std::nullopt : std::optional<std::size_t>(found - fields.begin());
}

bool is_only_so_spelt(const Fields& fields, const std::string& name) {
  return std::ranges::count(names_of(fields), lower_case(name), lower_case) == 1;
}

Positions all_of(const Fields& fields) { return all_but(fields, {}); }

Positions all_but(const Fields& fields, const Positions& left_out) {
  Positions positions;
  for (std::size_t at = 0; at < fields.size(); ++at) {
    if (std::ranges::count(left_out, at) == 0) positions.push_back(at);
  }
  return positions;
}

Fields pick(const Fields& fields, const Positions& positions) {
  Fields picked;
  for (const std::size_t position : positions) picked.push_back(fields[position]);
  return picked;
}

Value convert(const Value& value, const Field& to, Frame& frame) {
  try {
    return transform::cast_exactly(value, to.type, frame);
  } catch (const BadValue& failure) {
    throw BadValue(fmt::format(R"(field "{}": {})", to.name, failure.what()));
  }
}

std::string bare_name(std::string_view name) {
  constexpr std::size_t kLongest = 1000;
  std::string bare = transform::simplified(name.substr(0, kLongest));
  std::erase_if(bare,
                [](char each) { return std::string_view(" _-.:").find(each) != std::string_view::npos; });
  return bare;
}

}  // namespace tailrace::flows
