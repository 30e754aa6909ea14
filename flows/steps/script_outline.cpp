#include "flows/steps/script_outline.h"

#include <algorithm>
#include <cctype>
#include <span>
#include <vector>

namespace tailrace::flows {
namespace {

using ScriptTokens = std::span<const std::string_view>;

bool is_in_identifier(char each) {
  return std::isalnum(static_cast<unsigned char>(each)) != 0 || each == '_' || each == '$' ||
         (each & 0x80) != 0;
}

bool is_script_string(std::string_view token) {
  return token.size() > 1 && (token[0] == '"' || token[0] == '\'');
}

// Of a string or a regular expression. It is 1 if that does not end on its line.
std::size_t delimited_length(std::string_view rest) {
  for (std::size_t at = 1; at < rest.size() && rest[at] != '\n'; ++at) {
    if (rest[at] == rest[0]) return at + 1;
    if (rest[at] == '\\') ++at;
  }
  return 1;
}

std::size_t script_token_length(std::string_view rest, std::string_view before) {
  if (rest.starts_with("//")) return std::min(rest.find('\n'), rest.size());
  if (rest.starts_with("/*")) return std::min(rest.find("*/", 2), rest.size() - 2) + 2;
  const bool follows_operator = std::string_view("(,=:[!&|?;{").find(before.back()) != std::string_view::npos;
  if (rest[0] == '"' || rest[0] == '\'' || (rest[0] == '/' && follows_operator))
    return delimited_length(rest);
  for (const std::string_view sign : {"===", "!==", "==", "!=", "++", "--",
                                      "+=", "-=", "*=", "/=", "%=", "|=", "&=", "^=", "<<=", ">>=", ">>>="}) {
    if (rest.starts_with(sign)) return sign.size();
  }
  const auto word = static_cast<std::size_t>(std::ranges::find_if_not(rest, is_in_identifier) - rest.begin());
  return std::max<std::size_t>(word, 1);
}

bool is_assignment(std::string_view token) {
  return token == "++" || token == "--" ||
         (token.ends_with('=') && token[0] != '!' && !token.starts_with("=="));
}

std::string unquoted_name(std::string_view token) {
  return std::string(is_script_string(token) ? token.substr(1, token.size() - 2) : token);
}

// Whether the row goes where its members are out of sight, or another object takes its place.
bool hides_names(ScriptTokens from) {
  if (from[0] == "emit") return from[1] != "(" || (from[2] != "{" && (from[2] != "row" || from[3] != ")"));
  return from[0] == "eval" || from[0] == "defineProperty" || from[0] == "assign" ||
         (from[0] == "row" && from[1] == "=");
}

}  // namespace

ScriptOutline::ScriptOutline(std::string_view script) {
  constexpr std::size_t kMargin = 3;
  std::vector<std::string_view> tokens(kMargin, ";");
  while (!script.empty()) {
    const std::string_view token = script.substr(0, script_token_length(script, tokens.back()));
    script.remove_prefix(token.size());
    if (std::isspace(static_cast<unsigned char>(token[0])) == 0 && !token.starts_with("//") &&
        !token.starts_with("/*"))
      tokens.push_back(token);
  }
  tokens.resize(tokens.size() + kMargin, ";");
  for (std::size_t at = kMargin; at + kMargin < tokens.size(); ++at) {
    const std::string_view token = tokens[at];
    const std::string_view before = tokens[at - 1];
    const bool is_set = is_assignment(tokens[at + 1]) || tokens[at - 3] == "++" || tokens[at - 3] == "--";
    const bool is_key = tokens[at + 1] == ":" && (before == "{" || before == ",");
    computes_names = computes_names || hides_names(ScriptTokens(tokens).subspan(at));
    if (is_key || (is_set && before == ".")) {
      members.insert(unquoted_name(token));
    } else if (is_set && token == "]") {
      const bool is_plain =
          is_script_string(before) && tokens[at - 2] == "[" && before.find('\\') == std::string_view::npos;
      if (is_plain) members.insert(unquoted_name(before));
      computes_names = computes_names || !is_plain;
    } else if (before == "var" || tokens[at + 1] == "=") {
      variables.emplace(token);
    }
  }
}

}  // namespace tailrace::flows
