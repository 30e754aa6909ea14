#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "db/table_info.h"

// Between PostgreSQL's wire forms and our values. The types below are read and written in binary;
// every other type travels as its own text.
namespace tailrace::db::postgres {

// The catalog's fixed numbers.
namespace oid {
constexpr std::uint32_t kBool = 16;
constexpr std::uint32_t kBytea = 17;
constexpr std::uint32_t kInt8 = 20;
constexpr std::uint32_t kInt2 = 21;
constexpr std::uint32_t kInt4 = 23;
constexpr std::uint32_t kText = 25;
constexpr std::uint32_t kJson = 114;
constexpr std::uint32_t kFloat4 = 700;
constexpr std::uint32_t kFloat8 = 701;
constexpr std::uint32_t kBpchar = 1042;
constexpr std::uint32_t kVarchar = 1043;
constexpr std::uint32_t kDate = 1082;
constexpr std::uint32_t kTime = 1083;
constexpr std::uint32_t kTimestamp = 1114;
constexpr std::uint32_t kTimestampTz = 1184;
constexpr std::uint32_t kNumeric = 1700;
constexpr std::uint32_t kUuid = 2950;
constexpr std::uint32_t kJsonb = 3802;
}  // namespace oid

// Kind::kOther for a type that is not listed above.
[[nodiscard]] Kind kind_of(std::uint32_t base_id);
// The built-in name of a listed type.
[[nodiscard]] std::string_view builtin_name(std::uint32_t base_id);
// The id of the widest listed type of the kind, or 0.
[[nodiscard]] std::uint32_t widest_id(Kind kind);
// The type that holds every value of `kind` from another engine.
[[nodiscard]] std::string_view widest_type(Kind kind);

// Append the value to an encoded row. Both give the same bytes for the same value.
// In binary, a column of Kind::kOther must have been selected as text.
void put_from_binary(std::string& row, const ColumnInfo& column, std::string_view binary);
void put_from_text(std::string& row, const ColumnInfo& column, std::string_view text);

}  // namespace tailrace::db::postgres
