// What a column refuses: that which its Literals do, and that which is otherwise left to the server.

#include <algorithm>

#include "db/exact.h"
#include "db/mysql/database.h"
#include "db/mysql/write/literals.h"
#include "db/type_spelling.h"
#include "model/calendar.h"
#include "model/widening.h"

namespace tailrace::db::mysql {
namespace {

// For a column that is yet to be created: what the catalog would say of it.
ColumnInfo with_catalog_sizes(ColumnInfo column) {
  if (!column.cast.empty()) return column;
  const Type& type = column.type;
  const std::string name = TypeSpelling(type.builtin).name;
  column.cast = name.substr(0, name.find(' '));
  column.modifier = type.precision.value_or(type.length.value_or(type.max_bytes.value_or(INT32_MAX)));
  if (type.kind == Kind::kDecimal) column.scale = type.scale;
  return column;
}

// The server's latin1 is Windows-1252.
bool is_latin1(std::string_view character) {
  constexpr std::string_view kBeyond = "€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ\u0081\u008d\u008f\u0090\u009d";
  return character < "\u0080" || (character >= "\u00a0" && character <= "\u00ff") ||
         kBeyond.find(character) != std::string_view::npos;
}

// Of the other character sets, only the server knows.
bool is_in_charset(std::string_view charset, std::string_view utf8) {
  const auto is_below = [&](unsigned lead) {
    return std::ranges::all_of(utf8, [lead](unsigned char each) { return each < lead; });
  };
  if (charset == "utf8mb3" || charset == "utf8" || charset == "ucs2") return is_below(0xf0);
  if (charset == "ascii") return is_below(0x80);
  while (charset == "latin1" && !utf8.empty()) {
    const auto length = static_cast<std::size_t>(std::countl_one(static_cast<unsigned char>(utf8[0])));
    const std::string_view character = utf8.substr(0, std::max<std::size_t>(length, 1));
    if (!is_latin1(character)) return false;
    utf8.remove_prefix(character.size());
  }
  return true;
}

bool is_in_integer_range(const Type& type, const Value& value) {
  constexpr std::int64_t kLastYear = 2155;
  const std::optional<std::int64_t> number = exact_integer(value);
  if (!number) return value.kind == Kind::kText || type.kind == Kind::kUnsigned;
  if (type.is(TypeFamily::kYear)) return *number <= kLastYear;
  if (type.is(TypeFamily::kBits))
    return std::cmp_less_equal(std::bit_width(static_cast<std::uint64_t>(*number)), type.length.value_or(1));
  return holds_integer(type, *number);
}

class LiteralCheck {
 public:
  LiteralCheck(const ColumnInfo& column, const Type& origin)
      : literals_(with_catalog_sizes(column), origin), charset_(column.type.charset()) {}

  void operator()(const Value& value) {
    sql_.clear();
    literals_.put(sql_, value);
    if (const std::string_view reason = server_refusal(value); !reason.empty())
      throw unfit_value(literals_.column(), reason);
  }

 private:
  [[nodiscard]] std::string_view server_refusal(const Value& value) const {
    const Type& type = literals_.column().type;
    const std::int64_t size = std::ssize(value.bytes);
    switch (type.kind) {
      case Kind::kInt:
      case Kind::kUnsigned:
        return is_in_integer_range(type, value) ? "" : "a number outside its range";
      case Kind::kDecimal:
      case Kind::kFloat32:
      case Kind::kFloat64:
        return type.is_unsigned && sql_.starts_with('-') ? "a negative number" : "";
      case Kind::kTimestampTz: {
        const std::int64_t micros = exact_temporal(type.kind, value).value_or(Value()).number;
        const std::int64_t seconds = (micros - kUnixEpoch) / kMicrosPerSecond;
        return seconds > 0 && seconds <= INT32_MAX ? "" : "a time outside the years 1970 to 2038";
      }
      case Kind::kBytes:
        return size > type.length.value_or(type.max_bytes.value_or(INT32_MAX)) ? "that many bytes" : "";
      case Kind::kText:
        if (charset_.starts_with("utf8") && size > type.max_bytes.value_or(INT32_MAX))
          return "text that long";
        return is_in_charset(charset_, value.bytes) ? "" : "a character that its character set lacks";
      default:
        return "";
    }
  }

  Literals literals_;
  std::string charset_;
  std::string sql_;
};

}  // namespace

std::vector<ValueCheck> Mysql::value_checks(const TableInfo& table, const Schema& rows) {
  std::vector<ValueCheck> checks;
  checks.reserve(rows.columns.size());
  for (const Column& origin : rows.columns)
    checks.emplace_back(LiteralCheck(*table.column(origin.name), origin.type));
  return checks;
}

}  // namespace tailrace::db::mysql
