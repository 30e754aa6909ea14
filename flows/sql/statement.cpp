#include "flows/sql/statement.h"

#include <algorithm>

#include "base/text.h"

namespace tailrace::flows {
namespace {

bool is_in_word(char each) {
  return std::isalnum(static_cast<unsigned char>(each)) != 0 || each == '_' || each == '$' ||
         (each & 0x80) != 0;
}

std::size_t past(std::string_view text, std::string_view end, std::size_t from) {
  const std::size_t found = text.find(end, from);
  return found == std::string_view::npos ? text.size() : found + end.size();
}

// Each gives 0 unless `rest` starts with such a thing.
std::size_t comment_length(std::string_view rest, const db::Syntax& syntax) {
  const bool has_dashes =
      rest.starts_with("--") && (!syntax.dashes_need_space || rest.size() == 2 || rest[2] <= ' ');
  if (has_dashes || (syntax.hash_comments && rest.starts_with('#'))) return past(rest, "\n", 0);
  if (!rest.starts_with("/*")) return 0;
  std::size_t at = 2;
  for (int depth = 1; depth > 0 && at < rest.size();) {
    const bool opens = syntax.nested_comments && rest.substr(at).starts_with("/*");
    const bool closes = rest.substr(at).starts_with("*/");
    depth += static_cast<int>(opens) - static_cast<int>(closes);
    at += opens || closes ? 2 : 1;
  }
  return at;
}

std::size_t quoted_length(std::string_view rest, const db::Syntax& syntax) {
  if (syntax.dollar_quotes && rest.starts_with('$')) {
    const std::size_t end = past(rest, "$", 1);
    const std::string_view tag = rest.substr(0, end);
    return end > 1 && tag.ends_with('$') && std::ranges::all_of(tag, is_in_word) ? past(rest, tag, end) : 0;
  }
  if (syntax.bracket_names && rest.starts_with('[')) return past(rest, "]", 1);
  const std::size_t start =
      syntax.escape_strings && (rest.starts_with("E'") || rest.starts_with("e'")) ? 1 : 0;
  const char mark = rest[start];
  if (mark != '\'' && mark != '"' && mark != '`') return 0;
  const bool has_escapes = start > 0 || (syntax.backslash_escapes && mark != '`');
  for (std::size_t at = start + 1; at < rest.size(); ++at) {
    if (rest[at] == mark && (at + 1 == rest.size() || rest[at + 1] != mark)) return at + 1;
    if (rest[at] == mark || (has_escapes && rest[at] == '\\')) ++at;
  }
  return rest.size();
}

// Of quotes or a word, and else 1.
std::size_t token_length(std::string_view rest, const db::Syntax& syntax) {
  if (const std::size_t length = quoted_length(rest, syntax); length > 0) return length;
  const auto word = static_cast<std::size_t>(std::ranges::find_if_not(rest, is_in_word) - rest.begin());
  return std::max<std::size_t>(1, word - (word > 0 && rest.substr(word - 1).starts_with("${") ? 1 : 0));
}

std::string without_variables(std::string_view token) {
  for (std::size_t at = token.find("${"); at != std::string_view::npos; at = token.find("${", at + 1)) {
    if (at == 0 || token[at - 1] != '$')
      throw Error(Fault::kConfig, "a variable stands within quotes",
                  "it is a value by itself: write day = ${day}; or write $${ for the characters ${");
  }
  return config::expand_variables(token);
}

}  // namespace

Statement::Statement(const StepDefinition& step, const std::string& option, const db::Dialect& dialect,
                     bool has_marks)
    : parts_(1) {
  const std::string whole = step.options.text(option);
  for (std::string_view rest = whole; !rest.empty();) {
    Part& part = parts_.back();
    std::size_t length = comment_length(rest, dialect.syntax());
    part.has_code = part.has_code ||
                    (length == 0 && rest[0] != ';' && std::isspace(static_cast<unsigned char>(rest[0])) == 0);
    try {
      if (length > 0) {
        part.pieces.back() += rest.substr(0, length);
      } else if (rest.starts_with("${")) {
        length = past(rest, "}", 0);
        const std::string value = config::expand_variables(rest.substr(0, length), step.script->parameters);
        part.pieces.back() += " " + dialect.literal(Value::text(value));
      } else if (has_marks && rest.starts_with("??")) {
        length = 2;
        part.pieces.back() += '?';
      } else if (has_marks && rest.starts_with('?')) {
        part.pieces.emplace_back();
        ++marks_;
      } else if (rest.starts_with(';')) {
        parts_.emplace_back();
      } else {
        length = token_length(rest, dialect.syntax());
        part.pieces.back() += without_variables(rest.substr(0, length));
      }
    } catch (const Error& error) {
      throw step.options.error_at(option, whole.size() - rest.size(),
                                  Error(Fault::kConfig, error.what(), error.hint()));
    }
    rest.remove_prefix(std::max<std::size_t>(length, 1));
  }
}

// A space keeps a literal from joining the word before it, which could change how it is read.
std::vector<std::string> Statement::parts(std::span<const std::string> literals) const {
  std::vector<std::string> texts;
  std::size_t used = 0;
  for (const Part& part : parts_) {
    std::string text = part.pieces[0];
    for (const std::string& piece : std::span(part.pieces).subspan(1))
      text.append(" ").append(literals[used++]).append(piece);
    if (part.has_code) texts.push_back(std::move(text));
  }
  return texts;
}

std::string Statement::text(std::span<const std::string> literals) const {
  return join(parts(literals), ";");
}

}  // namespace tailrace::flows
