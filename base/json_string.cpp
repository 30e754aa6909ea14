#include "base/json_string.h"

#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <array>
#include <cstdint>

namespace tailrace {

bool is_plain_ascii(std::string_view text) {
  static constexpr std::array<std::uint8_t, 256> kIsOdd = [] {
    std::array<std::uint8_t, 256> odd{};
    for (std::size_t each = 0; each < odd.size(); ++each) odd[each] = each < ' ' || each > '~' ? 1 : 0;
    odd['"'] = odd['\\'] = 1;
    return odd;
  }();
  unsigned found = 0;
  for (const char each : text) found |= kIsOdd[static_cast<std::uint8_t>(each)];
  return found == 0;
}

void put_json_string(std::string& out, std::string_view text) {
  if (is_plain_ascii(text)) {
    ((out += '"') += text) += '"';
    return;
  }
  rapidjson::StringBuffer escaped;
  rapidjson::Writer<rapidjson::StringBuffer> writer(escaped);
  writer.String(text.data(), static_cast<rapidjson::SizeType>(text.size()));
  out.append(escaped.GetString(), escaped.GetSize());
}

std::string json_strings(const std::vector<std::string>& texts) {
  std::string array = "[";
  for (const std::string& text : texts) put_json_string(array += array.size() == 1 ? "" : ", ", text);
  return array + "]";
}

std::string json_string(std::string_view text) {
  std::string out;
  put_json_string(out, text);
  return out;
}

}  // namespace tailrace
