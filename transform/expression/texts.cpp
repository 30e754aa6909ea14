// Functions on text.

#include <algorithm>

#include "base/text.h"
#include "transform/expression/function.h"
#include "transform/expression/unicode.h"

namespace tailrace::transform {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

std::string_view without_first(std::string_view text, std::int64_t count) {
  return text.substr(first_characters(text, count).size());
}

Value substring(Arguments in, Frame& /*frame*/) {
  const std::int64_t start = std::max<std::int64_t>(in[1].number, INT32_MIN);
  const std::string_view rest = without_first(in[0].bytes, start - 1);
  if (in.size() == 2) return Value::text(rest);
  if (in[2].number < 0) throw BadValue("the length of a substring is negative");
  return Value::text(first_characters(rest, in[2].number + std::min<std::int64_t>(start - 1, 0)));
}

Value left(Arguments in, Frame& /*frame*/) {
  const std::int64_t count = in[1].number;
  return Value::text(
      first_characters(in[0].bytes, count < 0 ? count_characters(in[0].bytes) + count : count));
}

Value right(Arguments in, Frame& /*frame*/) {
  const std::int64_t count = std::max(in[1].number, -INT64_MAX);
  return Value::text(without_first(in[0].bytes, count < 0 ? -count : count_characters(in[0].bytes) - count));
}

template <bool AtStart, bool AtEnd>
Value trim(Arguments in, Frame& /*frame*/) {
  const std::string_view unwanted = in.size() > 1 ? in[1].bytes : " ";
  const std::string_view text = in[0].bytes;
  std::size_t first = kNowhere;
  std::size_t end = 0;
  for (std::size_t at = 0, length = 0; at < text.size(); at += length) {
    length = character_bytes(text.substr(at));
    if (unwanted.find(text.substr(at, length)) != kNowhere) continue;
    first = std::min(first, at);
    end = at + length;
  }
  if (first == kNowhere) return Value::text({});
  return Value::text(text.substr(0, AtEnd ? end : kNowhere).substr(AtStart ? first : 0));
}

template <Case Wanted>
Value in_case(Arguments in, Frame& frame) {
  std::string& out = frame.text();
  put_in_case(out, in[0].bytes, Wanted);
  return frame.made(Kind::kText, out);
}

Value unaccent(Arguments in, Frame& frame) {
  std::string& out = frame.text();
  put_without_accents(out, in[0].bytes);
  return frame.made(Kind::kText, out);
}

Value replace(Arguments in, Frame& frame) {
  std::string_view rest = in[0].bytes;
  const std::string_view old = in[1].bytes;
  if (old.empty()) return in[0];
  std::string& out = frame.text();
  for (std::size_t at = rest.find(old); at != kNowhere; at = rest.find(old)) {
    frame.check_room(out.size());
    out.append(rest.substr(0, at)).append(in[2].bytes);
    rest.remove_prefix(at + old.size());
  }
  return frame.made(Kind::kText, out += rest);
}

Value translate(Arguments in, Frame& frame) {
  std::string& out = frame.text();
  for (std::string_view rest = in[0].bytes; !rest.empty();) {
    const std::string_view each = first_characters(rest, 1);
    const std::size_t at = in[1].bytes.find(each);
    out += at == kNowhere
               ? each
               : first_characters(without_first(in[2].bytes, count_characters(in[1].bytes.substr(0, at))), 1);
    rest.remove_prefix(each.size());
  }
  return frame.made(Kind::kText, out);
}

Value split_part(Arguments in, Frame& /*frame*/) {
  const std::string_view separator = in[1].bytes;
  const auto find_in = [&](std::string_view text, std::size_t from) {
    return separator.empty() ? kNowhere : text.find(separator, from);
  };
  std::string_view rest = in[0].bytes;
  std::int64_t number = in[2].number;
  if (number == 0) throw BadValue("the parts of split_part count from 1");
  if (number < 0) {
    number += 2;
    for (std::size_t at = find_in(rest, 0); at != kNowhere; at = find_in(rest, at + separator.size()))
      ++number;
  }
  for (; number > 1; --number) {
    const std::size_t at = find_in(rest, 0);
    if (at == kNowhere) return Value::text({});
    rest.remove_prefix(at + separator.size());
  }
  return Value::text(number < 1 ? "" : rest.substr(0, find_in(rest, 0)));
}

Value joined(Arguments parts, std::string_view separator, Frame& frame) {
  std::string& out = frame.text();
  bool is_first = true;
  for (const Value& part : parts) {
    if (part.is_null()) continue;
    frame.check_room(out.size());
    if (!is_first) out.append(separator);
    is_first = false;
    out.append(part.bytes);
  }
  return frame.made(Kind::kText, out);
}

Value concat(Arguments in, Frame& frame) { return joined(in, {}, frame); }

template <bool AtStart>
Value pad(Arguments in, Frame& frame) {
  const std::string_view text = first_characters(in[0].bytes, in[1].number);
  const std::string_view filler = in.size() > 2 ? in[2].bytes : " ";
  const std::int64_t missing = std::max<std::int64_t>(in[1].number, 0) - count_characters(text);
  if (missing == 0 || filler.empty()) return Value::text(text);
  frame.check_room(static_cast<std::size_t>(missing));
  std::string& out = frame.text();
  if (!AtStart) out = text;
  const std::int64_t each = count_characters(filler);
  for (std::int64_t left_over = missing; left_over > 0; left_over -= each)
    out += first_characters(filler, left_over);
  if (AtStart) out += text;
  return frame.made(Kind::kText, out);
}

Value reverse(Arguments in, Frame& frame) {
  std::string& out = frame.text() = in[0].bytes;
  for (std::string_view rest = in[0].bytes; !rest.empty();) {
    const std::string_view each = first_characters(rest, 1);
    rest.remove_prefix(each.size());
    out.replace(rest.size(), each.size(), each);
  }
  return frame.made(Kind::kText, out);
}

Value position(Arguments in, Frame& /*frame*/) {
  const std::size_t at = in[0].bytes.find(in[1].bytes);
  return Value::integer(at == kNowhere ? 0 : count_characters(in[0].bytes.substr(0, at)) + 1);
}

// Nothing if two are equally near.
Value nearest(Arguments in, Frame& /*frame*/) {
  if (std::ranges::count(in.subspan(1), in[0]) > 0) return in[0];
  const std::string spelling = simplified(in[0].bytes);
  Value best;
  std::int64_t least = INT64_MAX;
  for (const Value& known : in.subspan(1)) {
    const std::string other = simplified(known.bytes);
    if (!is_near(spelling, other)) continue;
    const std::int64_t distance = spelling == other ? 0 : typing_distance(spelling, other);
    if (distance <= least) best = distance < least ? known : Value();
    least = std::min(least, distance);
  }
  return best;
}

Value count_bytes(Arguments in, Frame& /*frame*/) { return Value::integer(std::ssize(in[0].bytes)); }

Body refuse_two_numbers(Call& call) {
  const auto is_text = [](const Call::Argument& each) {
    return each.type.kind == Kind::kText || each.type.kind == Kind::kNull;
  };
  if (std::ranges::none_of(call.arguments, is_text))
    throw Mistake(call.at, "|| joins text, and neither side is text",
                  "write OR for a condition, or use concat");
  return {};
}

Value url_encode(Arguments in, Frame& frame) {
  frame.check_room(3 * in[0].bytes.size());
  std::string& out = frame.text();
  for (const char& each : in[0].bytes) {
    const bool is_plain = std::isalnum(static_cast<unsigned char>(each)) != 0 || each == '-' || each == '_';
    out += is_plain ? std::string(1, each) : "%" + to_hex({&each, 1});
  }
  return frame.made(Kind::kText, out);
}

}  // namespace

std::vector<Function> text_functions() {
  using enum Kind;
  constexpr std::size_t kMany = Function::kAnyNumber;
  return {
      {"||", kText, {kAnyAsText, kAnyAsText}, concat, 0, Trait::kNone, refuse_two_numbers},
      {"concat", kText, {kAnyAsText}, concat, kMany, Trait::kTakesNulls},
      {"concat_ws",
       kText,
       {kText, kAnyAsText},
       [](Arguments in, Frame& frame) {
         return in[0].is_null() ? Value() : joined(in.subspan(1), in[0].bytes, frame);
       },
       kMany,
       Trait::kTakesNulls},
      {"length",
       kInt,
       {kText},
       [](Arguments in, Frame&) { return Value::integer(count_characters(in[0].bytes)); }},
      {"length", kInt, {kBytes}, count_bytes},
      {"url_encode", kText, {kAnyAsText}, url_encode},
      {"octet_length", kInt, {kText}, count_bytes},
      {"substring", kText, {kText, kInt, kInt}, substring, 1},
      {"substr", kText, {kText, kInt, kInt}, substring, 1},
      {"left", kText, {kText, kInt}, left},
      {"right", kText, {kText, kInt}, right},
      {"trim", kText, {kText, kText}, trim<true, true>, 1},
      {"ltrim", kText, {kText, kText}, trim<true, false>, 1},
      {"rtrim", kText, {kText, kText}, trim<false, true>, 1},
      {"lpad", kText, {kText, kInt, kText}, pad<true>, 1},
      {"rpad", kText, {kText, kInt, kText}, pad<false>, 1},
      {"upper", kText, {kText}, in_case<Case::kUpper>},
      {"lower", kText, {kText}, in_case<Case::kLower>},
      {"initcap", kText, {kText}, in_case<Case::kTitle>},
      {"unaccent", kText, {kText}, unaccent},
      {"simplify",
       kText,
       {kText},
       [](Arguments in, Frame& frame) { return frame.copy(kText, simplified(in[0].bytes)); }},
      {"replace", kText, {kText, kText, kText}, replace},
      {"translate", kText, {kText, kText, kText}, translate},
      {"split_part", kText, {kText, kText, kInt}, split_part},
      {"reverse", kText, {kText}, reverse},
      {"strpos", kInt, {kText, kText}, position},
      {"starts_with",
       kBool,
       {kText, kText},
       [](Arguments in, Frame&) { return truth(in[0].bytes.starts_with(in[1].bytes)); }},
      {"ends_with",
       kBool,
       {kText, kText},
       [](Arguments in, Frame&) { return truth(in[0].bytes.ends_with(in[1].bytes)); }},
      {"edit_distance",
       kInt,
       {kText, kText},
       [](Arguments in, Frame&) { return Value::integer(typing_distance(in[0].bytes, in[1].bytes)); }},
      {"nearest", kText, {kText, kText}, nearest, kMany},
      {"hex",
       kText,
       {kBytes},
       [](Arguments in, Frame& frame) { return frame.copy(kText, to_hex(in[0].bytes)); }},
  };
}

}  // namespace tailrace::transform
