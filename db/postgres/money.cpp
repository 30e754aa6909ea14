#include "db/postgres/money.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "db/spelt_values.h"
#include "model/array_text.h"

namespace tailrace::db::postgres {
namespace {

constexpr int kSessionDecimals = 2;

// Each step reads the result of the one before, which fixes their order.
constexpr const char* kOwnDecimals = R"(
    WITH own AS MATERIALIZED (
           SELECT set_config(name, reset_val, true) AS locale FROM pg_settings WHERE name = 'lc_monetary'),
         one AS MATERIALIZED (SELECT scale(least(length(locale) + 1, 1)::money::numeric) AS decimals FROM own)
    SELECT decimals, set_config('lc_monetary', 'C', true) FROM one)";

struct Decimals {
  int from = 0;
  int to = 0;
};

// The same count of units, with another number of decimals.
std::optional<std::string> move_point(std::string_view text, Decimals decimals) {
  const std::optional<std::string> amount = money_amount(text);
  if (!amount) return std::nullopt;
  const std::vector<std::string_view> parts = split(without_last_zeros(*amount), '.');
  std::string fraction(parts.size() > 1 ? parts[1] : "");
  if (std::ssize(fraction) > decimals.from) return std::nullopt;
  fraction.resize(static_cast<std::size_t>(decimals.from), '0');
  const std::optional<std::int64_t> units = parse_number<std::int64_t>(std::string(parts[0]) + fraction);
  if (!units) return std::nullopt;
  const auto count = static_cast<std::uint64_t>(*units);
  std::string digits = fmt::format("{:0{}}", *units < 0 ? 0 - count : count, decimals.to + 1);
  if (decimals.to > 0) digits.insert(digits.end() - decimals.to, '.');
  return *units < 0 ? '-' + digits : digits;
}

std::optional<std::string> move_points(const Type& type, std::string_view text, Decimals decimals) {
  if (!type.element) return move_point(text, decimals);
  bool is_exact = true;
  std::string array = map_elements(text, [&](std::string_view element) {
    const std::optional<std::string> moved = move_point(element, decimals);
    is_exact = is_exact && moved;
    return moved.value_or("");
  });
  if (!is_exact) return std::nullopt;
  return array;
}

}  // namespace

std::string MoneySpeller::spell(std::string builtin) {
  constexpr std::string_view kMoney = "money";
  if (builtin != kMoney && builtin != "money[]") return builtin;
  if (!decimals_) decimals_ = connection_.run(kOwnDecimals).number(0, 0);
  if (*decimals_ != kSessionDecimals)
    builtin.insert(kMoney.size(), fmt::format(" /* decimals({}) */", *decimals_));
  return builtin;
}

std::string money_from_server(const Type& type, std::string_view printed) {
  return move_points(type, printed, {.from = kSessionDecimals, .to = type.precision.value_or(0)})
      .value_or(std::string(printed));
}

std::optional<std::string> money_for_server(const Type& type, std::string_view text) {
  return move_points(type, text, {.from = type.precision.value_or(kSessionDecimals), .to = kSessionDecimals});
}

}  // namespace tailrace::db::postgres
