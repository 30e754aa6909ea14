#include "model/normal_json.h"

#include <fmt/core.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>

#include <algorithm>
#include <map>
#include <vector>

#include "base/bytes.h"
#include "base/text.h"

namespace tailrace {
namespace {

// The digits without zeros at either end, and the power of ten of the last.
std::string normal_number(std::string_view text) {
  const std::size_t mark = std::min(text.find_first_of("eE"), text.size());
  std::string_view power = text.substr(std::min(mark + 1, text.size()));
  power.remove_prefix(power.starts_with('+') ? 1 : 0);
  std::int64_t exponent = parse_number<int>(power).value_or(0);
  std::string digits(text.substr(0, mark));
  if (const std::size_t point = digits.find('.'); point != std::string::npos) {
    digits.erase(point, 1);
    exponent -= static_cast<std::int64_t>(digits.size() - point);
  }
  const std::size_t first = digits.find_first_not_of("-0");
  if (first == std::string::npos) return "0";
  const std::size_t end = digits.find_last_not_of('0') + 1;
  return fmt::format("{}{}e{}", text.starts_with('-') ? "-" : "", digits.substr(first, end - first),
                     exponent + static_cast<std::int64_t>(digits.size() - end));
}

// An object or array stands in its parent as a digest, so that deep nesting costs no more than flat.
// RapidJSON fixes the names.
// NOLINTBEGIN(readability-identifier-naming)
struct Handler : rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Handler> {
  struct Level {
    bool is_object = false;
    std::string name;
    std::map<std::string, std::string> members;
    std::string bytes;
  };

  bool Null() { return add("null"); }
  bool Bool(bool value) { return add(value ? "true" : "false"); }
  bool RawNumber(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    return add(normal_number({text, size}));
  }
  bool String(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    return add('"' + std::string(text, size));
  }
  bool Key(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    levels.back().name.assign(text, size);
    return true;
  }
  bool StartObject() { return open(true); }
  bool StartArray() { return open(false); }
  bool EndObject(rapidjson::SizeType /*members*/) { return close('{'); }
  bool EndArray(rapidjson::SizeType /*elements*/) { return close('['); }

  bool open(bool is_object) {
    levels.push_back({.is_object = is_object});
    return true;
  }
  bool close(char mark) {
    Level level = std::move(levels.back());
    levels.pop_back();
    for (const auto& [name, value] : level.members) {
      put_string(level.bytes, name);
      put_string(level.bytes, value);
    }
    return add(mark + digest(level.bytes));
  }
  bool add(const std::string& value) {
    Level& level = levels.back();
    if (level.is_object) {
      level.members[level.name] = value;
    } else {
      put_string(level.bytes, value);
    }
    return true;
  }

  std::vector<Level> levels = std::vector<Level>(1);
};
// NOLINTEND(readability-identifier-naming)

}  // namespace

std::string normal_json(std::string_view text) {
  Handler handler;
  rapidjson::MemoryStream in(text.data(), text.size());
  constexpr unsigned kFlags = rapidjson::kParseNumbersAsStringsFlag | rapidjson::kParseIterativeFlag;
  return rapidjson::Reader().Parse<kFlags>(in, handler).IsError() ? std::string(text)
                                                                  : handler.levels[0].bytes;
}

}  // namespace tailrace
