// LIKE and regular expressions. RE2 takes linear time whatever the pattern.

#include <re2/re2.h>

#include <memory>

#include "base/system.h"
#include "transform/expression/function.h"
#include "transform/expression/unicode.h"

namespace tailrace::transform {
namespace {

// After a mismatch, only the last % needs to take more.
bool is_like(std::string_view text, std::string_view pattern, std::string_view escape) {
  std::optional<std::pair<std::string_view, std::string_view>> retry;
  while (!text.empty() || !pattern.empty()) {
    std::string_view wanted = first_characters(pattern, 1);
    pattern.remove_prefix(wanted.size());
    const bool is_escaped = !wanted.empty() && wanted == escape;
    if (is_escaped) {
      wanted = first_characters(pattern, 1);
      if (wanted.empty()) throw BadValue("a pattern of LIKE ends with its escape character");
      pattern.remove_prefix(wanted.size());
    }
    const std::string_view found = first_characters(text, 1);
    if (!is_escaped && wanted == "%") {
      if (pattern.empty()) return true;
      retry = {text, pattern};
    } else if (!found.empty() && (wanted == found || (!is_escaped && wanted == "_"))) {
      text.remove_prefix(found.size());
    } else if (retry && !found.empty()) {
      retry->first.remove_prefix(character_bytes(retry->first));
      std::tie(text, pattern) = *retry;
    } else {
      return false;
    }
  }
  return true;
}

Value like(Arguments in, Frame& /*frame*/) {
  const std::string_view escape = in.size() > 2 ? in[2].bytes : "\\";
  if (count_characters(escape) > 1) throw BadValue("the ESCAPE of LIKE is more than one character");
  return truth(is_like(in[0].bytes, in[1].bytes, escape));
}

Value like_in_any_case(Arguments in, Frame& frame) {
  std::vector<Value> lowered;
  for (const Value& each : in) {
    std::string& out = frame.text();
    put_in_case(out, each.bytes, Case::kLower);
    lowered.push_back(frame.made(Kind::kText, out));
  }
  return like(lowered, frame);
}

using Regex = std::shared_ptr<const re2::RE2>;

std::string flags_of(const Call& call, std::size_t position, std::string_view allowed) {
  const std::string flags = position < call.arguments.size() ? call.literal(position, "the flags") : "";
  if (flags.find_first_not_of(allowed) == std::string::npos) return flags;
  throw Mistake(call.arguments[position].at, "there is no such flag",
                "'i' ignores case, and 'g' replaces every match");
}

Regex regex_of(const Call& call, std::string_view flags) {
  re2::RE2::Options options;
  options.set_log_errors(false);
  options.set_dot_nl(true);
  options.set_case_sensitive(flags.find('i') == std::string_view::npos);
  Regex regex = std::make_shared<re2::RE2>(call.literal(1, "the regular expression"), options);
  if (regex->ok()) return regex;
  throw Mistake(call.arguments[1].at, "the regular expression is wrong: " + regex->error(),
                "the syntax is RE2's, which has no look-around and no back-references");
}

Body matcher(Regex regex) {
  return [regex = std::move(regex)](Arguments in, Frame&) {
    return truth(re2::RE2::PartialMatch(in[0].bytes, *regex));
  };
}

Body extractor(Call& call) {
  return [regex = regex_of(call, flags_of(call, 2, "i"))](Arguments in, Frame&) {
    std::array<re2::StringPiece, 2> groups;
    const int group = std::min(regex->NumberOfCapturingGroups(), 1);
    const std::string_view text = in[0].bytes.empty() ? "" : in[0].bytes;  // Never a null pointer.
    const re2::StringPiece& found = groups.at(static_cast<std::size_t>(group));
    if (!regex->Match(text, 0, text.size(), re2::RE2::UNANCHORED, groups.data(), group + 1) ||
        found.data() == nullptr)
      return Value();
    return Value::text({found.data(), found.size()});
  };
}

// RE2's own replacing cannot be stopped when the result grows too large.
Value replace_matches(const re2::RE2& regex, std::string_view text, std::string_view replacement, bool all,
                      Frame& frame) {
  std::array<re2::StringPiece, 10> groups;
  const int count = re2::RE2::MaxSubmatch(replacement) + 1;
  std::string& out = frame.text();
  std::size_t copied = 0;
  // Each search takes linear time, but may have to look at all the rest of the text.
  const Clock::time_point deadline = Clock::now() + std::chrono::seconds(2);
  for (std::size_t from = 0;
       regex.Match(text, from, text.size(), re2::RE2::UNANCHORED, groups.data(), count);) {
    frame.check_room(out.size() + (groups[0].size() * (count > 1 ? replacement.size() / 2 : 1)));
    if (all && Clock::now() > deadline) throw BadValue("regexp_replace takes more than 2 seconds");
    const auto start = static_cast<std::size_t>(groups[0].data() - text.data());
    out += text.substr(copied, start - copied);
    regex.Rewrite(&out, replacement, groups.data(), count);
    from = copied = start + groups[0].size();
    if (!all || (groups[0].empty() && from == text.size())) break;
    if (groups[0].empty()) from += character_bytes(text.substr(from));
  }
  return frame.made(Kind::kText, out += text.substr(copied));
}

Body replacer(Call& call) {
  const std::string flags = flags_of(call, 3, "gi");
  const Regex regex = regex_of(call, flags);
  const std::string& replacement = call.literal(2, "the replacement");
  if (std::string problem; !regex->CheckRewriteString(replacement, &problem))
    throw Mistake(call.arguments[2].at, "the replacement is wrong: " + problem,
                  R"(\1 is the first group, and \\ a backslash)");
  return [regex, all = flags.find('g') != std::string::npos](Arguments in, Frame& frame) {
    return replace_matches(*regex, in[0].bytes.empty() ? "" : in[0].bytes, in[2].bytes, all, frame);
  };
}

}  // namespace

std::vector<Function> pattern_functions() {
  using enum Kind;
  return {{"like", kBool, {kText, kText, kText}, like, 1},
          {"ilike", kBool, {kText, kText, kText}, like_in_any_case, 1},
          prepared("~", kBool, {kText, kText}, [](Call& call) { return matcher(regex_of(call, "")); }),
          prepared("~*", kBool, {kText, kText}, [](Call& call) { return matcher(regex_of(call, "i")); }),
          prepared(
              "regexp_like", kBool, {kText, kText, kText},
              [](Call& call) { return matcher(regex_of(call, flags_of(call, 2, "i"))); }, 1),
          prepared("regexp_extract", kText, {kText, kText, kText}, extractor, 1),
          prepared("regexp_replace", kText, {kText, kText, kText, kText}, replacer, 1)};
}

}  // namespace tailrace::transform
