// Arithmetic.

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "transform/expression/decimal.h"
#include "transform/expression/function.h"

namespace tailrace::transform {
namespace {

using decimal::Rounding;

Value whole_result(bool overflows, const std::int64_t& result) {
  if (overflows) throw BadValue("a number is too large for bigint");
  return Value::integer(result);
}

Value subtract_wholes(std::int64_t one, std::int64_t other) {
  std::int64_t result = 0;
  return whole_result(__builtin_sub_overflow(one, other, &result), result);
}

Value add_wholes(Arguments in, Frame& /*frame*/) {
  std::int64_t result = 0;
  return whole_result(__builtin_add_overflow(in[0].number, in[1].number, &result), result);
}

Value multiply_wholes(Arguments in, Frame& /*frame*/) {
  std::int64_t result = 0;
  return whole_result(__builtin_mul_overflow(in[0].number, in[1].number, &result), result);
}

void check_divisor(bool is_zero) {
  if (is_zero) throw BadValue("division by zero");
}

Value divide_wholes(Arguments in, Frame& /*frame*/) {
  check_divisor(in[1].number == 0);
  return in[1].number == -1 ? subtract_wholes(0, in[0].number) : Value::integer(in[0].number / in[1].number);
}

Value whole_remainder(Arguments in, Frame& /*frame*/) {
  check_divisor(in[1].number == 0);
  return Value::integer(in[1].number == -1 ? 0 : in[0].number % in[1].number);
}

Value real_result(Arguments in, double result) {
  if (!std::isfinite(result) &&
      std::ranges::all_of(in, [](const Value& each) { return std::isfinite(each.real()); }))
    throw BadValue("the result is no finite number");
  return Value::float64(result);
}

Value divide_reals(Arguments in, Frame& /*frame*/) {
  check_divisor(in[1].real() == 0);
  return real_result(in, in[0].real() / in[1].real());
}

template <void (*Operate)(std::string_view, std::string_view, std::string&)>
Value on_decimals(Arguments in, Frame& frame) {
  std::string& out = frame.text();
  Operate(in[0].bytes, in[1].bytes, out);
  return frame.made(Kind::kDecimal, out);
}

Value negated_decimal(Arguments in, Frame& frame) {
  return on_decimals<decimal::subtract>(std::array{Value::of(Kind::kDecimal, "0"), in[0]}, frame);
}

template <Rounding Way>
Value rounded(Arguments in, Frame& frame) {
  std::string& out = frame.text();
  decimal::rescale(in[0].bytes, in.size() > 1 ? in[1].number : 0, Way, out);
  return frame.made(Kind::kDecimal, out);
}

Value sign_of(int order) { return Value::integer(std::clamp(order, -1, 1)); }

bool are_sized(const Call& call) {
  return std::ranges::all_of(call.arguments, [](const Call::Argument& each) { return each.type.size > 0; });
}

int digits_before_point(const Call::Argument& argument) { return argument.type.size - argument.type.scale; }

// These four let a target's column be a decimal that holds every result, where it cannot be one without a
// limit.
Body size_sum(Call& call) {
  const auto& given = call.arguments;
  if (are_sized(call)) {
    call.result = decimal_type(std::max(digits_before_point(given[0]), digits_before_point(given[1])) + 1,
                               std::max(given[0].type.scale, given[1].type.scale));
  }
  return {};
}

Body size_product(Call& call) {
  const auto& given = call.arguments;
  if (are_sized(call))
    call.result = decimal_type(digits_before_point(given[0]) + digits_before_point(given[1]),
                               given[0].type.scale + given[1].type.scale);
  return {};
}

Body size_alike(Call& call) {
  if (are_sized(call))
    call.result = decimal_type(digits_before_point(call.arguments[0]), call.arguments[0].type.scale);
  return {};
}

Body size_rounded(Call& call) {
  const auto& given = call.arguments;
  const std::optional<short> scale =
      given.size() == 1 ? 0 : parse_number<short>(given[1].literal.value_or(""));
  if (given[0].type.size > 0 && scale)
    call.result = decimal_type(digits_before_point(given[0]) + 1, std::max<int>(0, *scale));
  return {};
}

Value same(Arguments in, Frame& /*frame*/) { return in[0]; }

std::vector<Function> of_wholes() {
  using enum Kind;
  return {{"+", kInt, {kInt, kInt}, add_wholes},
          {"-",
           kInt,
           {kInt, kInt},
           [](Arguments in, Frame&) { return subtract_wholes(in[0].number, in[1].number); }},
          {"*", kInt, {kInt, kInt}, multiply_wholes},
          {"/", kInt, {kInt, kInt}, divide_wholes},
          {"%", kInt, {kInt, kInt}, whole_remainder},
          {"mod", kInt, {kInt, kInt}, whole_remainder},
          {"+", kInt, {kInt}, same},
          {"-", kInt, {kInt}, [](Arguments in, Frame&) { return subtract_wholes(0, in[0].number); }},
          {"abs", kInt, {kInt}, [](Arguments in, Frame&) {
             return in[0].number < 0 ? subtract_wholes(0, in[0].number) : in[0];
           }}};
}

std::vector<Function> of_decimals() {
  using enum Kind;
  const auto sized = [](std::string_view name, std::vector<Kind> parameters, Value (*body)(Arguments, Frame&),
                        Body (*prepare)(Call&), std::size_t optional = 0) {
    return Function{name, kDecimal, std::move(parameters), body, optional, Trait::kNone, prepare};
  };
  const auto absolute = [](Arguments in, Frame&) {
    return Value::of(kDecimal, in[0].bytes.substr(in[0].bytes.starts_with('-') ? 1 : 0));
  };
  return {sized("+", {kDecimal, kDecimal}, on_decimals<decimal::add>, size_sum),
          sized("-", {kDecimal, kDecimal}, on_decimals<decimal::subtract>, size_sum),
          sized("*", {kDecimal, kDecimal}, on_decimals<decimal::multiply>, size_product),
          sized("/", {kDecimal, kDecimal}, on_decimals<decimal::divide>, nullptr),
          sized("%", {kDecimal, kDecimal}, on_decimals<decimal::remainder>, size_sum),
          sized("mod", {kDecimal, kDecimal}, on_decimals<decimal::remainder>, size_sum),
          sized("+", {kDecimal}, same, size_alike),
          sized("-", {kDecimal}, negated_decimal, size_alike),
          sized("abs", {kDecimal}, absolute, size_alike),
          sized("round", {kDecimal, kInt}, rounded<Rounding::kNearest>, size_rounded, 1),
          sized("trunc", {kDecimal, kInt}, rounded<Rounding::kTowardsZero>, size_rounded, 1),
          sized("floor", {kDecimal}, rounded<Rounding::kDown>, size_rounded),
          sized("ceil", {kDecimal}, rounded<Rounding::kUp>, size_rounded),
          {"sign", kInt, {kDecimal}, [](Arguments in, Frame&) {
             return sign_of(decimal::compare(in[0].bytes, "0"));
           }}};
}

template <double (*Operate)(double)>
Value on_real(Arguments in, Frame& /*frame*/) {
  return real_result(in, Operate(in[0].real()));
}

std::vector<Function> of_reals() {
  using enum Kind;
  const std::vector<Kind> two = {kFloat64, kFloat64};
  return {
      {"+", kFloat64, two, [](Arguments in, Frame&) { return real_result(in, in[0].real() + in[1].real()); }},
      {"-", kFloat64, two, [](Arguments in, Frame&) { return real_result(in, in[0].real() - in[1].real()); }},
      {"*", kFloat64, two, [](Arguments in, Frame&) { return real_result(in, in[0].real() * in[1].real()); }},
      {"/", kFloat64, two, divide_reals},
      {"power", kFloat64, two,
       [](Arguments in, Frame&) { return real_result(in, std::pow(in[0].real(), in[1].real())); }},
      {"+", kFloat64, {kFloat64}, same},
      {"-", kFloat64, {kFloat64}, [](Arguments in, Frame&) { return Value::float64(-in[0].real()); }},
      {"sign",
       kInt,
       {kFloat64},
       [](Arguments in, Frame&) {
         return sign_of(in[0].real() < 0 ? -1 : static_cast<int>(in[0].real() != 0));
       }},
      {"abs", kFloat64, {kFloat64}, on_real<::fabs>},
      {"round", kFloat64, {kFloat64}, on_real<::nearbyint>},
      {"trunc", kFloat64, {kFloat64}, on_real<::trunc>},
      {"floor", kFloat64, {kFloat64}, on_real<::floor>},
      {"ceil", kFloat64, {kFloat64}, on_real<::ceil>},
      {"sqrt", kFloat64, {kFloat64}, on_real<::sqrt>},
      {"ln", kFloat64, {kFloat64}, on_real<::log>},
      {"exp", kFloat64, {kFloat64}, on_real<::exp>}};
}

}  // namespace

std::vector<Function> number_functions() {
  std::vector<Function> all = of_wholes();
  for (const auto group : {of_decimals, of_reals}) std::ranges::move(group(), std::back_inserter(all));
  return all;
}

}  // namespace tailrace::transform
