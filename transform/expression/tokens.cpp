// Splits an expression into tokens.

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "transform/expression/syntax.h"

namespace tailrace::transform {
namespace {

// The longer ones first.
constexpr std::array<std::string_view, 25> kSigns = {
    "->>", "!~*", "->", "::", "||", "<=", ">=", "<>", "!=", "==", "!~", "~*", "~",
    "+",   "-",   "*",  "/",  "%",  "=",  "<",  ">",  "(",  ")",  ",",  "."};
constexpr std::array<std::string_view, 4> kCurlyQuotes = {"‘", "’", "“", "”"};
constexpr std::string_view kHardSpace = "\xc2\xa0";

class Tokenizer {
 public:
  explicit Tokenizer(std::string_view text) : text_(text) {}

  Token next() {
    skip_blanks();
    const std::size_t start = at_;
    if (rest().empty()) return {.at = start};
    if (peek() == '\'') return {Token::Form::kText, start, quoted()};
    if (peek() == '"' || peek() == '`') return {Token::Form::kQuotedName, start, quoted()};
    if (is_digit(peek()) || (peek() == '.' && is_digit(peek(1))))
      return {Token::Form::kNumber, start, number()};
    if (is_curly())
      throw Mistake(at_, "this quotation mark is a curly one", "write text in straight ones: 'text'");
    if (at_letter()) {
      while (at_letter() || is_digit(peek()) || peek() == '$') ++at_;
      return {Token::Form::kWord, start, std::string(text_.substr(start, at_ - start))};
    }
    for (const std::string_view sign : kSigns) {
      if (!rest().starts_with(sign)) continue;
      at_ += sign.size();
      return {Token::Form::kSign, start, std::string(sign)};
    }
    throw Mistake(at_, "this character has no meaning here",
                  "the operators are those of SQL, such as AND, OR and ||");
  }

 private:
  static bool is_digit(char each) { return each >= '0' && each <= '9'; }

  [[nodiscard]] std::string_view rest() const { return text_.substr(at_); }
  [[nodiscard]] char peek(std::size_t ahead = 0) const {
    return ahead < rest().size() ? rest()[ahead] : '\0';
  }
  [[nodiscard]] bool is_curly() const {
    return std::ranges::any_of(kCurlyQuotes, [&](std::string_view mark) { return rest().starts_with(mark); });
  }
  [[nodiscard]] bool at_letter() const {
    const auto each = static_cast<unsigned char>(peek());
    return std::isalpha(each) != 0 || each == '_' ||
           (each >= 0x80 && !is_curly() && !rest().starts_with(kHardSpace));
  }

  void skip_blanks() {
    while (true) {
      if (rest().starts_with("--")) {
        at_ = std::min(text_.find('\n', at_), text_.size());
      } else if (rest().starts_with(kHardSpace)) {
        at_ += kHardSpace.size();
      } else if (std::isspace(static_cast<unsigned char>(peek())) != 0) {
        ++at_;
      } else {
        return;
      }
    }
  }

  std::string quoted() {
    const std::size_t start = at_;
    const char mark = peek();
    std::string inside;
    while (true) {
      const std::size_t end = text_.find(mark, at_ + 1);
      if (end == std::string_view::npos)
        throw Mistake(start, fmt::format("this {} is never closed", mark),
                      "write the mark twice to have it inside");
      inside += text_.substr(at_ + 1, end - at_ - 1);
      at_ = end + 1;
      if (peek() != mark) return inside;
      inside += mark;
    }
  }

  std::string number() {
    const std::size_t start = at_;
    const auto skip_digits = [&] {
      while (is_digit(peek())) ++at_;
    };
    skip_digits();
    if (peek() == '.') ++at_;
    skip_digits();
    const std::size_t sign = peek(1) == '+' || peek(1) == '-' ? 1 : 0;
    if ((peek() == 'e' || peek() == 'E') && is_digit(peek(1 + sign))) at_ += 1 + sign;
    skip_digits();
    if (at_letter() || peek() == '.')
      throw Mistake(start, "this is no number",
                    R"(write a number as 1234.5, and an odd name in quotes: "2nd")");
    return std::string(text_.substr(start, at_ - start));
  }

  std::string_view text_;
  std::size_t at_ = 0;
};

}  // namespace

std::vector<Token> tokenize(std::string_view text) {
  if (text.size() > kMostExpressionBytes) {
    throw Mistake(0, fmt::format("the expression has more than {} KiB", kMostExpressionBytes >> 10U),
                  "keep long lists in a table, and use a lookup");
  }
  if (!is_utf8(text)) throw Mistake(0, "the expression is not UTF-8", "check the variables in it");
  Tokenizer tokenizer(text);
  std::vector<Token> tokens;
  do {
    tokens.push_back(tokenizer.next());
  } while (tokens.back().form != Token::Form::kEnd);
  return tokens;
}

}  // namespace tailrace::transform
