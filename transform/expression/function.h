#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "transform/expression/frame.h"
#include "transform/expression/syntax.h"

namespace tailrace::transform {

// What expressions may know besides their row.
struct EvaluationContext {
  std::string source;
  TableName table;
  std::string hash_key;  // Empty if there is none. Never print it.
};

using Arguments = std::span<const Value>;
using Body = std::function<Value(Arguments, Frame&)>;

// A use of a function, while it is being compiled.
struct Call {
  struct Argument {
    ValueType type;
    std::size_t at = 0;
    std::optional<std::string> literal;
  };

  std::size_t at = 0;
  std::vector<Argument> arguments;
  const EvaluationContext& surroundings;
  ValueType result;

  // Throws Mistake unless the argument is written out. `what` names it.
  [[nodiscard]] const std::string& literal(std::size_t position, std::string_view what) const;
};

// For a parameter that takes any value, as text.
constexpr Kind kAnyAsText = Kind::kOther;

enum class Trait : std::uint8_t {
  kNone,
  kTakesNulls,  // Any other gives NULL if an argument is NULL.
  kVaries,      // It gives another result each time.
};

// One form of a function or an operator. Arguments have exactly the kinds of their parameters.
struct Function {
  static constexpr std::size_t kAnyNumber = SIZE_MAX;

  std::string_view name;
  Kind result = Kind::kNull;
  std::vector<Kind> parameters;
  Value (*body)(Arguments, Frame&) = nullptr;
  // How many of the last parameters may be left out. With kAnyNumber, the last may be repeated.
  std::size_t optional = 0;
  Trait trait = Trait::kNone;
  // Runs once for each use. It may check literals and refine the result's type, and may give the body.
  Body (*prepare)(Call&) = nullptr;
};

// For a function whose `prepare` gives its body.
[[nodiscard]] Function prepared(std::string_view name, Kind result, std::vector<Kind> parameters,
                                Body (*prepare)(Call&), std::size_t optional = 0);

[[nodiscard]] std::vector<Function> number_functions();
[[nodiscard]] std::vector<Function> number_mask_functions();
[[nodiscard]] std::vector<Function> text_functions();
[[nodiscard]] std::vector<Function> pattern_functions();
[[nodiscard]] std::vector<Function> time_functions();
[[nodiscard]] std::vector<Function> time_mask_functions();
[[nodiscard]] std::vector<Function> json_functions();
[[nodiscard]] std::vector<Function> masking_functions();

// The registry. Of forms that fit equally well, the first is taken.
[[nodiscard]] const std::vector<Function>& functions();

}  // namespace tailrace::transform
