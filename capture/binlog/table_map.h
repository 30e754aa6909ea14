#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"

namespace tailrace::capture::binlog {

enum class ColumnType : std::uint8_t {
  kTiny = 1,
  kShort = 2,
  kLong = 3,
  kFloat = 4,
  kDouble = 5,
  kOldTimestamp = 7,
  kLongLong = 8,
  kMedium = 9,
  kDate = 10,
  kOldTime = 11,
  kOldDatetime = 12,
  kYear = 13,
  kVarchar = 15,
  kBit = 16,
  kTimestamp = 17,
  kDatetime = 18,
  kTime = 19,
  kCompressedBlob = 140,
  kCompressedVarchar = 141,
  kVector = 242,
  kJson = 245,
  kDecimal = 246,
  kEnum = 247,
  kSet = 248,
  kBlob = 252,
  kChar = 254,
  kGeometry = 255,
};

// A column as it was when the rows that follow were written.
struct LoggedColumn {
  std::string name;  // Empty if the log does not tell.
  ColumnType type = ColumnType::kTiny;
  bool is_compressed = false;
  std::size_t length_bytes = 0;  // In front of each value; 0 if all have `size` bytes.
  std::size_t size = 0;          // Of a CHAR, the most.
  unsigned precision = 0;
  unsigned scale = 0;
  bool is_unsigned = false;
  bool has_sign = false;            // Whether `is_unsigned` is known.
  std::uint64_t collation = 0;      // Its number, or 0 if the log does not tell.
  std::vector<std::string> labels;  // Of an ENUM or a SET, in the column's character set.

  // These two come from the table's layout.
  std::string charset;              // In place of `collation`.
  bool has_catalog_labels = false;  // They are in UTF-8, with "?" for what the catalog cannot spell.

  bool operator==(const LoggedColumn&) const = default;

  std::string_view take_value(ByteReader& in) const {
    return in.take(length_bytes == 0 ? size : in.little(length_bytes));
  }
};

// Reads what follows the table's name in a table map. Returns nothing if a column is of an unknown type or
// size.
[[nodiscard]] std::optional<std::vector<LoggedColumn>> read_columns(std::string_view description,
                                                                    bool is_mariadb = false);

}  // namespace tailrace::capture::binlog
