#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "db/postgres/connection.h"
#include "model/type.h"

// The server stores money as a count of the smallest unit, and only lc_monetary says how many decimals that
// has. Our sessions have the locale C, which prints two. Where the database's own locale has another number,
// 1,500 yen would read as $15.00, so these move the point. They also take arrays.
namespace tailrace::db::postgres {

// For the built-in name of a type: money, with the database's decimals unless they are two. They stand in a
// comment, so the name is still SQL, and a table is scanned again when they change.
class MoneySpeller {
 public:
  explicit MoneySpeller(Connection& connection) : connection_(connection) {}

  // The name of any other type is returned as it is.
  [[nodiscard]] std::string spell(std::string builtin);

 private:
  Connection& connection_;
  std::optional<std::int64_t> decimals_;
};

// Whether the values of the type differ from what our sessions print.
[[nodiscard]] inline bool is_rescaled_money(const Type& type) {
  return type.family == TypeFamily::kMoney && type.precision;
}
// For such a type: the amount in plain digits.
[[nodiscard]] std::string money_from_server(const Type& type, std::string_view printed);
// For any money: the text that our sessions must send for an amount. Nothing if it would be rounded.
[[nodiscard]] std::optional<std::string> money_for_server(const Type& type, std::string_view text);

}  // namespace tailrace::db::postgres
