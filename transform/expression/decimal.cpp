#include "transform/expression/decimal.h"

#include <fmt/format.h>
#include <gmpxx.h>

#include <algorithm>

#include "base/text.h"
#include "transform/expression/frame.h"

namespace tailrace::transform::decimal {
namespace {

constexpr int kMachineDigits = 18;
constexpr std::string_view kDigits = "0123456789";

struct Parts {
  bool is_negative = false;
  std::string_view whole;  // Without zeros in front.
  std::string_view fraction;

  explicit Parts(std::string_view digits) : is_negative(digits.starts_with('-')) {
    if (!is_finite(digits)) throw BadValue("a number is NaN or infinite");
    digits.remove_prefix(is_negative ? 1 : 0);
    const std::size_t point = std::min(digits.find('.'), digits.size());
    fraction = digits.substr(std::min(point + 1, digits.size()));
    whole = digits.substr(0, point);
    while (whole.starts_with('0')) whole.remove_prefix(1);
  }

  [[nodiscard]] int scale() const { return static_cast<int>(fraction.size()); }
  [[nodiscard]] int length() const { return static_cast<int>(whole.size()); }
  [[nodiscard]] std::string_view needed_fraction() const {
    return fraction.substr(0, fraction.find_last_not_of('0') + 1);
  }
  [[nodiscard]] int sign() const {
    if (whole.empty() && needed_fraction().empty()) return 0;
    return is_negative ? -1 : 1;
  }

  // Both are the number times ten to the `to`, which is no less than its scale.
  [[nodiscard]] std::int64_t small(int to) const {
    std::int64_t number = 0;
    for (const std::string_view part : {whole, fraction}) {
      for (const char digit : part) number = (number * 10) + (digit - '0');
    }
    for (int at = scale(); at < to; ++at) number *= 10;
    return is_negative ? -number : number;
  }
  [[nodiscard]] mpz_class large(int to) const {
    if (length() + to > kMostDigits) throw BadValue("a number has too many digits");
    std::string digits(is_negative ? "-0" : "0");
    digits.append(whole).append(fraction).append(static_cast<std::size_t>(to - scale()), '0');
    return mpz_class(digits, 10);
  }

  // The place and the value of its first group of four digits, by which PostgreSQL scales a quotient.
  [[nodiscard]] std::pair<int, int> leading_group() const {
    if (sign() == 0) return {0, 0};
    const int zeros = whole.empty() ? static_cast<int>(fraction.find_first_not_of('0')) : 0;
    const int exponent = length() - zeros - 1;
    const int place = ((exponent + (4 * kMostDigits)) / 4) - kMostDigits;
    std::string digits(whole.substr(0, 4));
    digits.append(fraction.substr(static_cast<std::size_t>(zeros), 4));
    digits.resize(static_cast<std::size_t>(exponent - (4 * place)) + 1, '0');
    return {place, parse_number<int>(digits).value_or(0)};
  }
};

// `scaled` is an integer's digits.
void put_scaled(std::string_view scaled, int scale, std::string& out) {
  out = scaled.starts_with('-') ? "-" : "";
  scaled.remove_prefix(out.size());
  const auto decimals = static_cast<std::size_t>(scale);
  if (std::max(scaled.size(), decimals) > kMostDigits) throw BadValue("a number has too many digits");
  if (scaled.size() <= decimals) out.append(decimals + 1 - scaled.size(), '0');
  out += scaled;
  if (decimals > 0) out.insert(out.size() - decimals, 1, '.');
}

void put_small(std::int64_t scaled, int scale, std::string& out) {
  const fmt::format_int digits(scaled);
  put_scaled({digits.data(), digits.size()}, scale, out);
}

void sum(const Parts& one, const Parts& other, std::string& out) {
  const int scale = std::max(one.scale(), other.scale());
  if (std::max(one.length(), other.length()) + scale <= kMachineDigits) {
    put_small(one.small(scale) + other.small(scale), scale, out);
  } else {
    put_scaled(mpz_class(one.large(scale) + other.large(scale)).get_str(), scale, out);
  }
}

mpz_class quotient(const mpz_class& one, const mpz_class& other, Rounding rounding) {
  mpz_class result = one / other;
  const mpz_class rest = one % other;
  const int away = sgn(rest) * sgn(other);
  if ((rounding == Rounding::kNearest && 2 * abs(rest) >= abs(other)) ||
      (rounding == Rounding::kUp && away > 0) || (rounding == Rounding::kDown && away < 0))
    result += away;
  return result;
}

mpz_class power_of_ten(int exponent) { return Parts("1").large(exponent); }

Parts divisor(std::string_view digits) {
  const Parts parts(digits);
  if (parts.sign() == 0) throw BadValue("division by zero");
  return parts;
}

// Minus infinity, a number, infinity, NaN.
int rank(std::string_view digits) {
  if (is_finite(digits)) return 0;
  if (digits.starts_with('-')) return -1;
  return digits == "NaN" ? 2 : 1;
}

}  // namespace

bool parse(std::string_view text, std::string& out) {
  const bool is_negative = text.starts_with('-');
  if (is_negative || text.starts_with('+')) text.remove_prefix(1);
  if (const std::string word = lower_case(text.substr(0, 9));
      word == "nan" || word == "infinity" || word == "inf") {
    out = is_negative ? "-Infinity" : "Infinity";
    if (word == "nan") out = "NaN";
    return true;
  }
  std::optional<int> exponent = 0;
  if (const std::size_t mark = text.find_first_of("eE"); mark != std::string_view::npos) {
    exponent = parse_number<int>(text.substr(mark + (text.substr(mark + 1).starts_with('+') ? 2 : 1)));
    text = text.substr(0, mark);
  }
  std::string digits(text);
  const std::size_t point = text.find('.');
  if (point != std::string_view::npos) digits.erase(point, 1);
  if (!exponent || digits.empty() || digits.find_first_not_of(kDigits) != std::string::npos) return false;
  if (digits.size() > kMostDigits || *exponent > kMostDigits || *exponent < -kMostDigits)
    throw BadValue("a number has too many digits");
  const int scale = scale_of(text) - *exponent;
  digits.append(static_cast<std::size_t>(std::max(0, -scale)), '0');
  digits.erase(0, std::min(digits.find_first_not_of('0'), digits.size() - 1));
  put_scaled(is_negative && digits != "0" ? "-" + digits : digits, std::max(0, scale), out);
  return true;
}

bool is_finite(std::string_view digits) { return !digits.ends_with('N') && !digits.ends_with('y'); }

int scale_of(std::string_view digits) {
  const std::size_t point = digits.find('.');
  return point == std::string_view::npos ? 0 : static_cast<int>(digits.size() - point - 1);
}

int whole_digits(std::string_view digits) { return Parts(digits).length(); }

int compare(std::string_view one, std::string_view other) {
  if (rank(one) != 0 || rank(other) != 0) return rank(one) - rank(other);
  const Parts left(one);
  const Parts right(other);
  const int sign = left.sign();
  if (sign != right.sign()) return sign - right.sign();
  int order = left.length() - right.length();
  if (order == 0) order = left.whole.compare(right.whole);
  if (order == 0) order = left.needed_fraction().compare(right.needed_fraction());
  return sign * std::clamp(order, -1, 1);
}

void add(std::string_view one, std::string_view other, std::string& out) {
  sum(Parts(one), Parts(other), out);
}

void subtract(std::string_view one, std::string_view other, std::string& out) {
  Parts negated(other);
  negated.is_negative = !negated.is_negative;
  sum(Parts(one), negated, out);
}

void multiply(std::string_view one, std::string_view other, std::string& out) {
  const Parts left(one);
  const Parts right(other);
  const int scale = left.scale() + right.scale();
  if (left.length() + right.length() + scale <= kMachineDigits) {
    put_small(left.small(left.scale()) * right.small(right.scale()), scale, out);
  } else {
    put_scaled(mpz_class(left.large(left.scale()) * right.large(right.scale())).get_str(), scale, out);
  }
}

void divide(std::string_view one, std::string_view other, std::string& out) {
  constexpr int kSignificant = 16;
  constexpr int kMostScale = 1000;
  const Parts left(one);
  const Parts right = divisor(other);
  const auto [left_place, left_group] = left.leading_group();
  const auto [right_place, right_group] = right.leading_group();
  const int place = left_place - right_place - (left_group <= right_group ? 1 : 0);
  const int common = std::max(left.scale(), right.scale());
  const int scale = std::min(std::max(kSignificant - (4 * place), common), kMostScale);
  put_scaled(quotient(left.large(common + scale), right.large(common), Rounding::kNearest).get_str(), scale,
             out);
}

void remainder(std::string_view one, std::string_view other, std::string& out) {
  const Parts left(one);
  const Parts right = divisor(other);
  const int scale = std::max(left.scale(), right.scale());
  put_scaled(mpz_class(left.large(scale) % right.large(scale)).get_str(), scale, out);
}

void rescale(std::string_view digits, std::int64_t scale, Rounding rounding, std::string& out) {
  const Parts parts(digits);
  const auto goal = static_cast<int>(std::clamp<std::int64_t>(scale, -kMostDigits, kMostDigits));
  if (goal >= parts.scale() && parts.length() + goal <= kMachineDigits) {
    put_small(parts.small(goal), goal, out);
    return;
  }
  const int widest = std::max(goal, parts.scale());
  const mpz_class rounded = quotient(parts.large(widest), power_of_ten(widest - goal), rounding);
  put_scaled(mpz_class(rounded * power_of_ten(std::max(0, -goal))).get_str(), std::max(0, goal), out);
}

}  // namespace tailrace::transform::decimal
