#include "db/postgres/types.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/error.h"
#include "base/text.h"
#include "db/postgres/money.h"
#include "db/postgres/numeric.h"
#include "model/calendar.h"
#include "model/row.h"

namespace tailrace::db::postgres {
namespace {

struct Builtin {
  std::uint32_t id;
  Kind kind;
  std::string_view name;
};

// The widest type of each kind comes first.
constexpr std::array kBuiltins = {Builtin{oid::kBool, Kind::kBool, "boolean"},
                                  Builtin{oid::kInt8, Kind::kInt, "bigint"},
                                  Builtin{oid::kInt4, Kind::kInt, "integer"},
                                  Builtin{oid::kInt2, Kind::kInt, "smallint"},
                                  Builtin{oid::kFloat4, Kind::kFloat32, "real"},
                                  Builtin{oid::kFloat8, Kind::kFloat64, "double precision"},
                                  Builtin{oid::kNumeric, Kind::kDecimal, "numeric"},
                                  Builtin{oid::kText, Kind::kText, "text"},
                                  Builtin{oid::kVarchar, Kind::kText, "varchar"},
                                  Builtin{oid::kBpchar, Kind::kText, "bpchar"},
                                  Builtin{oid::kBytea, Kind::kBytes, "bytea"},
                                  Builtin{oid::kDate, Kind::kDate, "date"},
                                  Builtin{oid::kTime, Kind::kTime, "time"},
                                  Builtin{oid::kTimestamp, Kind::kTimestamp, "timestamp"},
                                  Builtin{oid::kTimestampTz, Kind::kTimestampTz, "timestamptz"},
                                  Builtin{oid::kJson, Kind::kJson, "json"},
                                  Builtin{oid::kJsonb, Kind::kJson, "jsonb"},
                                  Builtin{oid::kUuid, Kind::kUuid, "uuid"}};

std::int64_t read_integer(std::string_view binary) {
  ByteReader in(binary);
  if (binary.size() == 2) return in.fixed<std::int16_t>();
  return binary.size() == 4 ? in.fixed<std::int32_t>() : in.fixed<std::int64_t>();
}

std::int64_t read_date(std::string_view binary) {
  const std::int64_t days = read_integer(binary);
  if (days == INT32_MAX) return kInfinity;
  return days == INT32_MIN ? kMinusInfinity : days;
}

template <typename T>
T parsed(const ColumnInfo& column, std::optional<T> value) {
  if (value) return std::move(*value);
  throw Error(Fault::kOperatorAction,
              fmt::format("column \"{}\" sent a value that is no {}", column.name, column.type.declared),
              "nothing was skipped; please report this with the server's version");
}

void put_sound(std::string& row, const Value& value) {
  if (value.kind == Kind::kUuid && value.bytes.size() != kUuidBytes) ByteReader::fail();
  put_value(row, value);
}

}  // namespace

Kind kind_of(std::uint32_t base_id) {
  const auto* const found = std::ranges::find(kBuiltins, base_id, &Builtin::id);
  return found == kBuiltins.end() ? Kind::kOther : found->kind;
}

std::string_view builtin_name(std::uint32_t base_id) {
  const auto* const found = std::ranges::find(kBuiltins, base_id, &Builtin::id);
  require(found != kBuiltins.end());
  return found->name;
}

std::uint32_t widest_id(Kind kind) {
  const auto* const found = std::ranges::find(kBuiltins, kind, &Builtin::kind);
  return found == kBuiltins.end() ? 0 : found->id;
}

std::string_view widest_type(Kind kind) {
  if (kind == Kind::kTime) return "interval";  // A time in MySQL can be negative, or longer than a day.
  const auto* const found =
      std::ranges::find(kBuiltins, kind == Kind::kUnsigned ? Kind::kDecimal : kind, &Builtin::kind);
  return found == kBuiltins.end() ? "text" : found->name;
}

void put_from_binary(std::string& row, const ColumnInfo& column, std::string_view binary) {
  static thread_local std::string digits;
  const Kind kind = column.type.kind;
  Value value = Value::of(kind, binary);
  switch (kind) {
    case Kind::kBool:
      value = Value::of(kind, ByteReader(binary).byte());
      break;
    case Kind::kInt:
    case Kind::kTime:
    case Kind::kTimestamp:
    case Kind::kTimestampTz:
      value = Value::of(kind, read_integer(binary));
      break;
    case Kind::kDate:
      value = Value::of(kind, read_date(binary));
      break;
    case Kind::kFloat32:
      value = Value::float32(std::bit_cast<float>(ByteReader(binary).fixed<std::uint32_t>()));
      break;
    case Kind::kFloat64:
      value = Value::float64(std::bit_cast<double>(ByteReader(binary).fixed<std::uint64_t>()));
      break;
    case Kind::kDecimal:
      value.bytes = numeric_to_text(binary, digits);
      break;
    case Kind::kJson:
      if (column.base_id != oid::kJsonb) break;
      if (ByteReader(binary).byte() != 1) ByteReader::fail();  // The version of its form.
      value.bytes.remove_prefix(1);
      break;
    case Kind::kOther:
      if (is_rescaled_money(column.type)) value.bytes = digits = money_from_server(column.type, binary);
      break;
    default:
      break;
  }
  put_sound(row, value);
}

void put_from_text(std::string& row, const ColumnInfo& column, std::string_view text) {
  const Kind kind = column.type.kind;
  Value value = Value::of(kind, text);
  std::string bytes;
  switch (kind) {
    case Kind::kBool:
      value = Value::of(kind, text == "t" ? 1 : 0);
      break;
    case Kind::kInt:
      value = Value::integer(parsed(column, parse_number<std::int64_t>(text)));
      break;
    case Kind::kFloat32:
      value = Value::float32(parsed(column, parse_number<float>(text)));
      break;
    case Kind::kFloat64:
      value = Value::float64(parsed(column, parse_number<double>(text)));
      break;
    case Kind::kDate:
    case Kind::kTime:
    case Kind::kTimestamp:
    case Kind::kTimestampTz:
      value = parsed(column, parse_temporal(kind, text));
      break;
    case Kind::kBytes:
    case Kind::kUuid:
      bytes = parsed(column, from_hex(text.substr(text.starts_with("\\x") ? 2 : 0)));
      value.bytes = bytes;
      break;
    case Kind::kOther:
      if (is_rescaled_money(column.type)) value.bytes = bytes = money_from_server(column.type, text);
      break;
    default:
      break;
  }
  put_sound(row, value);
}

}  // namespace tailrace::db::postgres
