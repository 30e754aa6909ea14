#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "model/value.h"

// Unsigned 64-bit integers in SQLite, whose own are signed.
namespace tailrace::db::sqlite {

// A name with BLOB in it gives a column no affinity, so each value stays as it is written. A numeric column
// would round the values from 2^63 on, and a text column would sort 10 before 9.
constexpr std::string_view kUnsignedType = "UNSIGNED_BLOB";

// An integer if it fits one. The others become text of 20 digits, which SQLite sorts after every integer and
// in the order of their values. The result may borrow `text`.
[[nodiscard]] inline Value storable_unsigned(const Value& value, std::string& text) {
  if (value.number >= 0) return Value::integer(value.number);
  text = fmt::format("{:020}", static_cast<std::uint64_t>(value.number));
  return Value::text(text);
}

}  // namespace tailrace::db::sqlite
