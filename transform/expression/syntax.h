#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "transform/expression/types.h"

namespace tailrace::transform {

constexpr int kMostNesting = 200;
constexpr std::size_t kMostExpressionBytes = std::size_t{64} << 10U;

// Something is wrong with the text of an expression.
class Mistake : public Error {
 public:
  Mistake(std::size_t at, const std::string& message, std::string hint)
      : Error(Fault::kConfig, message, std::move(hint)), at_(at) {}

  // In bytes from its start.
  [[nodiscard]] std::size_t at() const { return at_; }

 private:
  std::size_t at_;
};

struct Token {
  enum class Form : std::uint8_t { kEnd, kWord, kQuotedName, kText, kNumber, kSign };

  Form form = Form::kEnd;
  std::size_t at = 0;
  std::string text;  // Without its quotes.
};

// The last one is the end.
[[nodiscard]] std::vector<Token> tokenize(std::string_view text);

// Every operator and special form is a call, under a name such as "+", "and" or "case".
struct Term {  // NOLINT(misc-no-recursion): bounded by kMostNesting.
  enum class Form : std::uint8_t { kLiteral, kName, kCall };

  Form form = Form::kCall;
  std::size_t at = 0;
  std::string text;       // The literal, or the name.
  std::string qualifier;  // What stands before the dot in a name.
  bool is_quoted = false;
  ValueType type;  // Of a literal, or the goal of a cast.
  std::vector<Term> operands;
  int depth = 1;
};

// Both throw Mistake.
[[nodiscard]] Term parse_expression(std::string_view text);
[[nodiscard]] ValueType parse_type(std::string_view text);

}  // namespace tailrace::transform
