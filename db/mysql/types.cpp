#include "db/mysql/types.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <chrono>

#include "base/text.h"
#include "model/calendar.h"
#include "model/row.h"
#include "model/value_text.h"

namespace tailrace::db::mysql {
namespace {

bool is_address(const ColumnInfo& column) { return column.cast.starts_with("inet"); }

// [-]H:MM:SS[.FFFFFF], with any number of hours.
std::optional<std::int64_t> parse_time(std::string_view text) {
  const bool negative = text.starts_with('-');
  text.remove_prefix(negative ? 1 : 0);
  const std::size_t colon = text.find(':');
  const std::optional<std::int64_t> hours = parse_number<std::int64_t>(text.substr(0, colon));
  if (!hours || colon == std::string_view::npos) return std::nullopt;
  const std::optional<Value> rest = parse_temporal(Kind::kTime, std::string("00").append(text.substr(colon)));
  if (!rest) return std::nullopt;
  return (negative ? -1 : 1) * ((*hours * kMicrosPerHour) + rest->number);
}

bool put_calendar_text(std::string& row, Kind kind, std::string_view text) {
  constexpr std::size_t kDateLength = 10;
  if (text.size() < kDateLength) return false;
  const auto year = parse_number<unsigned>(text.substr(0, 4));
  const auto month = parse_number<unsigned>(text.substr(5, 2));
  const auto day = parse_number<unsigned>(text.substr(8, 2));
  const auto micros = text.size() == kDateLength ? 0 : parse_time(text.substr(kDateLength + 1));
  if (!year || !month || !day || !micros || (kind == Kind::kDate) != (text.size() == kDateLength))
    return false;
  put_calendar(row, kind, {*year, *month, *day, *micros});
  return true;
}

template <typename T>
bool put_number(std::string& row, Kind kind, std::optional<T> number) {
  if (number) put_value(row, Value::of(kind, static_cast<std::int64_t>(*number)));
  return number.has_value();
}

}  // namespace

std::string selected(const ColumnInfo& column, const std::string& name) {
  if (column.type.kind == Kind::kFloat32 || column.type.kind == Kind::kFloat64)
    return fmt::format("CAST({} AS DOUBLE)", name);
  if (column.cast == "bit") return fmt::format("CAST({} AS UNSIGNED)", name);
  return is_address(column) ? fmt::format("CAST({} AS BINARY)", name) : name;
}

bool put_from_text(std::string& row, const ColumnInfo& column, std::string_view text) {
  const Kind kind = column.type.kind;
  switch (kind) {
    case Kind::kInt:
      return put_number(row, kind, parse_number<std::int64_t>(text));
    case Kind::kUnsigned:
      return put_number(row, kind, parse_number<std::uint64_t>(text));
    case Kind::kTime:
      return put_number(row, kind, parse_time(text));
    case Kind::kFloat32:
    case Kind::kFloat64: {
      const std::optional<double> real = parse_number<double>(text);
      if (real) put_float(row, kind, *real);
      return real.has_value();
    }
    case Kind::kDecimal:
      put_decimal(row, text);
      return text.find_first_not_of("-.0123456789") == std::string_view::npos;
    case Kind::kDate:
    case Kind::kTimestamp:
    case Kind::kTimestampTz:
      return put_calendar_text(row, kind, text);
    case Kind::kUuid: {
      const std::string bytes = from_hex(text).value_or("");
      put_value(row, Value::of(kind, bytes));
      return bytes.size() == 16;
    }
    case Kind::kOther:
      put_address(row, text);
      return text.size() == 4 || text.size() == 16;
    default:
      put_value(row, Value::of(kind, text));
      return true;
  }
}

void put_calendar(std::string& row, Kind kind, const CalendarFields& fields) {
  namespace chrono = std::chrono;
  const auto date =
      chrono::year(static_cast<int>(fields.year)) / chrono::month(fields.month) / chrono::day(fields.day);
  if (fields.year > 0 && date.ok()) {
    const std::int64_t days = (chrono::sys_days(date) - chrono::sys_days(chrono::year(2000) / 1 / 1)).count();
    put_value(row, Value::of(kind, kind == Kind::kDate ? days : (days * kMicrosPerDay) + fields.micros));
    return;
  }
  std::string text = fmt::format("{:04}-{:02}-{:02}", fields.year, fields.month, fields.day);
  if (kind != Kind::kDate) text += " " + to_text(Value::of(Kind::kTime, fields.micros));
  put_value(row, Value::of(Kind::kOther, text));
}

void put_decimal(std::string& row, std::string_view digits) {
  const bool negative = digits.starts_with('-');
  digits.remove_prefix(negative ? 1 : 0);
  while (digits.size() > 1 && digits[0] == '0' && digits[1] != '.') digits.remove_prefix(1);
  if (negative && digits.find_first_not_of("0.") != std::string_view::npos) {
    put_value(row, Value::of(Kind::kDecimal, std::string("-").append(digits)));
  } else {
    put_value(row, Value::of(Kind::kDecimal, digits));
  }
}

void put_float(std::string& row, Kind kind, double real) {
  if (real == 0) real = 0;
  put_value(row, kind == Kind::kFloat32 ? Value::float32(static_cast<float>(real)) : Value::float64(real));
}

void put_address(std::string& row, std::string_view bytes) {
  std::array<char, 16> address{};
  bytes.copy(address.data(), address.size());
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(bytes.size() == 4 ? AF_INET : AF_INET6, address.data(), text.data(), text.size());
  put_value(row, Value::of(Kind::kOther, std::string_view(text.data())));
}

}  // namespace tailrace::db::mysql
