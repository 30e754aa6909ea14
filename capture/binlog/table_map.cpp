#include "capture/binlog/table_map.h"

#include <algorithm>
#include <array>

#include "capture/binlog/log_event.h"
#include "capture/binlog/values/decimal.h"

namespace tailrace::capture::binlog {
namespace {

using enum ColumnType;

constexpr std::size_t kLongestShortValue = 255;
constexpr std::size_t kMostLoggedColumns = 16384;  // The servers allow 4096.
constexpr std::size_t kMostLabels = 65535;

// ENUM and SET are logged as CHAR. The first byte holds the real type, and two more bits of the size.
void read_char_layout(ByteReader& in, LoggedColumn& column) {
  const std::uint8_t first = in.byte();
  column.type = static_cast<ColumnType>(first | 0x30U);
  column.size = in.byte() | ((~std::size_t{first} & 0x30U) << 4U);
  if (column.type == kChar) column.length_bytes = column.size > kLongestShortValue ? 2 : 1;
}

// Returns false for an unknown type.
bool read_layout(ByteReader& in, LoggedColumn& column) {
  if (column.type == kCompressedBlob || column.type == kCompressedVarchar) {
    column.is_compressed = true;
    column.type = column.type == kCompressedBlob ? kBlob : kVarchar;
  }
  const auto fraction_bytes = [&] { return (std::size_t{in.byte()} + 1) / 2; };
  switch (column.type) {
    case kTiny:
    case kYear:
      column.size = 1;
      break;
    case kShort:
      column.size = 2;
      break;
    case kMedium:
    case kDate:
      column.size = 3;
      break;
    case kLong:
      column.size = 4;
      break;
    case kLongLong:
      column.size = 8;
      break;
    case kFloat:
    case kDouble:
      column.size = in.byte();
      break;
    case kTime:
      column.size = 3 + fraction_bytes();
      break;
    case kTimestamp:
      column.size = 4 + fraction_bytes();
      break;
    case kDatetime:
      column.size = 5 + fraction_bytes();
      break;
    case kBit:
      column.size = in.byte() == 0 ? 0 : 1;
      column.size += in.byte();
      break;
    case kDecimal:
      column.precision = in.byte();
      column.scale = in.byte();
      column.size = decimal_bytes(column.precision, column.scale);
      break;
    case kVarchar:
      column.length_bytes = in.little(2) > kLongestShortValue ? 2 : 1;
      break;
    case kBlob:
    case kGeometry:
    case kJson:
    case kVector:
      column.length_bytes = in.byte();
      break;
    case kChar:
      read_char_layout(in, column);
      return column.type == kChar || column.type == kEnum || column.type == kSet;
    default:
      return false;
  }
  return true;
}

// Whether the sizes are those that a server gives the type. Its values are taken apart by them.
bool has_known_size(const LoggedColumn& column) {
  const auto within = [](std::size_t size, std::size_t most) { return size > 0 && size <= most; };
  switch (column.type) {
    case kFloat:
      return column.size == sizeof(float);
    case kDouble:
      return column.size == sizeof(double);
    case kTime:
      return column.size <= 6;
    case kTimestamp:
      return column.size <= 7;
    case kDatetime:
    case kBit:
    case kEnum:
    case kSet:
      return within(column.size, 8);
    case kBlob:
    case kGeometry:
    case kJson:
    case kVector:
      return within(column.length_bytes, 4);
    default:
      return true;
  }
}

void read_labels(ByteReader& in, ColumnType type, std::vector<LoggedColumn>& columns) {
  for (LoggedColumn& column : columns) {
    if (column.type != type) continue;
    std::uint64_t count = read_packed(in);
    if (count > kMostLabels || !column.labels.empty()) ByteReader::fail();
    for (; count > 0; --count) column.labels.emplace_back(read_packed_string(in));
  }
}

// A bit for each numeric column, from the highest of each byte down.
void read_signs(std::string_view bits, std::vector<LoggedColumn>& columns) {
  std::size_t at = 0;
  for (LoggedColumn& column : columns) {
    constexpr std::array kNumeric = {kTiny,  kShort,  kMedium,  kLong, kLongLong,
                                     kFloat, kDouble, kDecimal, kYear};
    if (std::ranges::count(kNumeric, column.type) == 0 || at / 8 >= bits.size()) continue;
    column.has_sign = true;
    column.is_unsigned = (static_cast<std::uint8_t>(bits[at / 8]) & (0x80U >> (at % 8))) != 0;
    ++at;
  }
}

// Either one for each column of characters or bytes, or the usual one and then the exceptions by position.
void read_collations(ByteReader& in, bool has_usual, bool is_mariadb, std::vector<LoggedColumn>& columns) {
  std::vector<LoggedColumn*> strings;
  for (LoggedColumn& column : columns) {
    if (column.type == kChar || column.type == kVarchar || column.type == kBlob || column.type == kVector ||
        (column.type == kGeometry && is_mariadb))
      strings.push_back(&column);
  }
  const std::uint64_t usual = has_usual ? read_packed(in) : 0;
  for (LoggedColumn* column : strings) column->collation = usual;
  for (std::uint64_t next = 0; !in.done(); ++next) {
    const std::uint64_t at = has_usual ? read_packed(in) : next;
    const std::uint64_t collation = read_packed(in);
    if (at < strings.size()) strings[at]->collation = collation;
  }
}

}  // namespace

std::optional<std::vector<LoggedColumn>> read_columns(std::string_view description, bool is_mariadb) {
  constexpr std::uint8_t kSigns = 1;
  constexpr std::uint8_t kUsualCollation = 2;
  constexpr std::uint8_t kCollations = 3;
  constexpr std::uint8_t kNames = 4;
  constexpr std::uint8_t kSetLabels = 5;
  constexpr std::uint8_t kEnumLabels = 6;
  ByteReader in(description);
  const std::string_view types = read_packed_string(in);
  if (types.size() > kMostLoggedColumns) ByteReader::fail();
  ByteReader layouts(read_packed_string(in));
  std::vector<LoggedColumn> columns;
  for (const char type : types) {
    LoggedColumn& column = columns.emplace_back(LoggedColumn{.type = static_cast<ColumnType>(type)});
    if (!read_layout(layouts, column) || !has_known_size(column)) return std::nullopt;
  }
  in.take((columns.size() + 7) / 8);  // Which may be NULL.
  while (!in.done()) {
    const std::uint8_t field = in.byte();
    ByteReader value(read_packed_string(in));
    if (field == kSigns) read_signs(value.rest(), columns);
    if (field == kUsualCollation || field == kCollations)
      read_collations(value, field == kUsualCollation, is_mariadb, columns);
    if (field == kSetLabels || field == kEnumLabels)
      read_labels(value, field == kSetLabels ? kSet : kEnum, columns);
    if (field != kNames) continue;
    for (LoggedColumn& column : columns) column.name = read_packed_string(value);
  }
  return columns;
}

}  // namespace tailrace::capture::binlog
