#include "transform/expression/json_path.h"

#include <fmt/core.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>

#include <algorithm>

#include "base/text.h"
#include "transform/expression/syntax.h"

namespace tailrace::transform {
namespace {

// Finds the members or elements of a document, without recursion.
class JsonWalk : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, JsonWalk> {
 public:
  // Throws if it is no JSON.
  JsonWalk(std::string_view document, VisitPart visit)
      : document_(document), stream_(document.data(), document.size()), visit_(std::move(visit)) {
    constexpr unsigned kFlags = rapidjson::kParseIterativeFlag | rapidjson::kParseNumbersAsStringsFlag;
    const rapidjson::ParseResult result = rapidjson::Reader().Parse<kFlags>(stream_, *this);
    if (result.IsError() || stream_.Tell() != document.size())
      throw NoJson(result.IsError() ? result.Offset() : stream_.Tell());
  }

  // Of a document that is a string, without its escapes.
  [[nodiscard]] const std::string& text() const { return text_; }

  // RapidJSON calls these after a name or a plain value, but before a bracket.
  // NOLINTBEGIN(readability-identifier-naming)
  bool Default() { return end_value(stream_.Tell()); }
  bool String(const char* text, rapidjson::SizeType length, bool /*copy*/) {
    if (depth_ == 0) text_.assign(text, length);
    return Default();
  }
  bool Key(const char* text, rapidjson::SizeType length, bool /*copy*/) {
    if (depth_ != 1) return true;
    text_.assign(text, length);
    passed_ = stream_.Tell();
    return true;
  }
  bool StartObject() {
    if (++depth_ == 1) passed_ = stream_.Tell() + 1;
    return true;
  }
  bool StartArray() { return StartObject(); }
  bool EndObject(rapidjson::SizeType /*count*/) {
    --depth_;
    return end_value(stream_.Tell() + 1);
  }
  bool EndArray(rapidjson::SizeType count) { return EndObject(count); }
  // NOLINTEND(readability-identifier-naming)

 private:
  bool end_value(std::size_t end) {
    if (depth_ != 1) return true;
    const std::size_t start = document_.find_first_not_of(" \t\r\n,:", std::exchange(passed_, end));
    visit_(text_, document_.substr(start, end - start));
    return true;
  }

  std::string_view document_;
  rapidjson::MemoryStream stream_;
  VisitPart visit_;
  std::size_t depth_ = 0;
  std::size_t passed_ = 0;  // The end of the last name or part.
  std::string text_;
};

}  // namespace

void each_json_part(std::string_view document, const VisitPart& visit) {
  const JsonWalk walk(document, visit);
}

char json_opening(std::string_view document) {
  const std::size_t at = document.find_first_not_of(" \t\r\n");
  return at == std::string_view::npos ? ' ' : document[at];
}

Value json_as_text(std::string_view part, Frame& frame) {
  if (json_opening(part) == 'n') return {};
  if (json_opening(part) != '"') return Value::text(part);
  const Value text = frame.copy(Kind::kText, JsonWalk(part, nullptr).text());
  if (!is_utf8(text.bytes)) throw BadValue("a json string is no Unicode text");
  return text;
}

JsonPath::JsonPath(std::string_view text) {
  const std::string whole = text.starts_with('$') ? std::string(text.substr(1)) : "." + std::string(text);
  for (std::string_view rest = whole; !rest.empty();) {
    if (!take_step(rest) || steps_.size() > kMostDescent)
      throw Mistake(0, "this is no path",
                    R"(write it as '$.items[0]."unit price"'; [*] takes every element)");
  }
}

bool JsonPath::take_step(std::string_view& rest) {
  const auto take = [&](std::string_view start) {
    return rest.starts_with(start) && (rest.remove_prefix(start.size()), true);
  };
  const auto name_until = [&](std::size_t end) {
    steps_.push_back({Step::Form::kName, std::string(rest.substr(0, end))});
    return take(steps_.back().name);
  };
  if (rest.starts_with("..")) {
    steps_.push_back({Step::Form::kDescend});
    rest.remove_prefix(rest.starts_with("..[") ? 2 : 1);
    if (rest.starts_with("..")) return false;
  }
  if (take(".*") || take("[*]") || take(".[*]")) {
    steps_.emplace_back();
    return true;
  }
  for (const auto& [open, close] : {std::pair{".\"", "\""}, {"['", "']"}, {"[\"", "\"]"}}) {
    if (take(open)) return name_until(rest.find(close)) && take(close);
  }
  if (take(".")) return name_until(rest.find_first_of(".[")) && !steps_.back().name.empty();
  if (!take("[") || !name_until(rest.find(']'))) return false;
  const std::optional<std::int64_t> place = parse_number<std::int64_t>(steps_.back().name);
  steps_.back() = {.form = Step::Form::kPlace, .place = place.value_or(0)};
  return place && take("]");
}

// NOLINTBEGIN(misc-no-recursion): bounded by kMostDescent.
void JsonPath::follow(std::string_view part, std::size_t at, int depth,
                      const std::function<void(std::string_view)>& visit) const {
  if (at == steps_.size()) {
    visit(part);
    return;
  }
  if (depth > kMostDescent)
    throw BadValue(fmt::format("a json document is nested more than {} levels deep", kMostDescent));
  const Step& step = steps_[at];
  if (step.form == Step::Form::kDescend) follow(part, at + 1, depth, visit);
  std::int64_t ahead = step.place;
  if (ahead < 0) each_json_part(part, [&](const std::string&, std::string_view) { ++ahead; });
  std::string_view found;
  each_json_part(part, [&](const std::string& name, std::string_view each) {
    if (step.form >= Step::Form::kAll) {
      follow(each, step.form == Step::Form::kAll ? at + 1 : at, depth + 1, visit);
    } else if (step.form == Step::Form::kName ? name == step.name : ahead == 0) {
      found = each;
    }
    if (ahead >= 0) --ahead;
  });
  if (!found.empty() && json_opening(part) == (step.form == Step::Form::kName ? '{' : '['))
    follow(found, at + 1, depth + 1, visit);
}
// NOLINTEND(misc-no-recursion)

void JsonPath::each(std::string_view document, const std::function<void(std::string_view)>& visit) const {
  if (steps_.empty()) each_json_part(document, [](const std::string&, std::string_view) {});
  follow(document, 0, 0, visit);
}

bool JsonPath::has_start(std::string_view document) const {
  JsonPath start;
  start.steps_.assign(steps_.begin(), std::ranges::find_if(steps_, [](const Step& each) {
                        return each.form >= Step::Form::kAll;
                      }));
  return !start.only(document).is_null();
}

Value JsonPath::only(std::string_view document) const {
  Value found;
  each(document, [&](std::string_view part) {
    if (!found.is_null()) throw BadValue("a path finds several values");
    found = Value::of(Kind::kJson, part);
  });
  return found;
}

}  // namespace tailrace::transform
