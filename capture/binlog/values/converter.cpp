#include "capture/binlog/values/converter.h"

#include <bit>
#include <map>

#include "capture/binlog/compression.h"
#include "capture/binlog/values/binary_json.h"
#include "capture/binlog/values/decimal.h"
#include "db/mysql/types.h"
#include "model/calendar.h"
#include "model/row.h"

namespace tailrace::capture::binlog {
namespace {

using db::mysql::put_calendar;
using enum ColumnType;

// A fraction of a second has two digits in each byte.
std::int64_t fraction_micros(std::uint64_t fraction, std::size_t bytes) {
  for (; bytes < 3; ++bytes) fraction *= 100;
  return static_cast<std::int64_t>(fraction);
}

std::int64_t take_fraction(ByteReader& in) {
  const std::size_t bytes = in.rest().size();
  return fraction_micros(in.big(bytes), bytes);
}

// Six bits of seconds, six of minutes, and the hours.
std::int64_t clock_micros(std::uint64_t bits) {
  return static_cast<std::int64_t>(((bits >> 12U) * 3600) + (((bits >> 6U) & 63U) * 60) + (bits & 63U)) *
         kMicrosPerSecond;
}

// With its fraction it is one number, whose middle stands for zero.
void put_time(std::string& row, std::string_view stored) {
  const std::size_t fraction_bytes = stored.size() - 3;
  const std::uint64_t zero = std::uint64_t{1} << ((8 * stored.size()) - 1);
  const std::uint64_t number = ByteReader(stored).big(stored.size());
  const std::uint64_t bits = number < zero ? zero - number : number - zero;
  const std::uint64_t clock = bits >> (8 * fraction_bytes);
  const std::int64_t micros =
      clock_micros(clock) + fraction_micros(bits - (clock << (8 * fraction_bytes)), fraction_bytes);
  put_value(row, Value::of(Kind::kTime, number < zero ? -micros : micros));
}

// Above the clock's 17 bits stand five for the day, and 17 that count months, 13 to a year.
void put_datetime(std::string& row, ByteReader& in) {
  const std::uint64_t bits = in.big(5);
  const auto months = static_cast<unsigned>((bits >> 22U) & 0x1ffffU);
  put_calendar(row, Kind::kTimestamp,
               {.year = months / 13,
                .month = months % 13,
                .day = static_cast<unsigned>((bits >> 17U) & 31U),
                .micros = clock_micros(bits & 0x1ffffU) + take_fraction(in)});
}

void put_timestamp(std::string& row, ByteReader& in) {
  const auto seconds = static_cast<std::int64_t>(in.big(4));
  const std::int64_t micros = (seconds * kMicrosPerSecond) + take_fraction(in);
  if (micros == 0) {
    put_calendar(row, Kind::kTimestampTz, {});
  } else {
    put_value(row, Value::of(Kind::kTimestampTz, kUnixEpoch + micros));
  }
}

}  // namespace

bool Converter::fits(const LoggedColumn& logged, const db::ColumnInfo& column) {
  static const std::map<std::string_view, ColumnType> types = {
      {"tinyint", kTiny},      {"smallint", kShort},
      {"mediumint", kMedium},  {"int", kLong},
      {"bigint", kLongLong},   {"float", kFloat},
      {"double", kDouble},     {"decimal", kDecimal},
      {"bit", kBit},           {"year", kYear},
      {"date", kDate},         {"time", kTime},
      {"datetime", kDatetime}, {"timestamp", kTimestamp},
      {"char", kChar},         {"binary", kChar},
      {"uuid", kChar},         {"inet4", kChar},
      {"inet6", kChar},        {"varchar", kVarchar},
      {"enum", kEnum},         {"set", kSet},
      {"json", kJson}};
  if (logged.type == kDecimal && std::cmp_not_equal(logged.scale, column.scale)) return false;
  if (column.type.kind == Kind::kUuid && logged.size != kUuidBytes) return false;
  if (const auto found = types.find(column.cast); found != types.end()) return found->second == logged.type;
  return logged.type == kBlob || logged.type == kVarchar || logged.type == kGeometry ||
         logged.type == kVector;
}

Converter::Converter(LoggedColumn logged, const db::ColumnInfo& column, Charsets& charsets)
    : logged_(std::move(logged)),
      kind_(column.type.kind),
      is_unsigned_(column.type.is_unsigned),
      is_short_year_(column.type.is(TypeFamily::kYear) && column.type.precision == 2),
      charset_(kind_ == Kind::kText ? charsets.of(column.collation) : nullptr) {
  if (charset_ == nullptr || logged_.has_catalog_labels) return;
  for (std::string& label : logged_.labels) label = charset_->to_utf8(label, buffer_);
}

bool Converter::put(std::string& row, std::string_view stored) {
  ByteReader in(stored);
  switch (logged_.type) {
    case kTiny:
    case kShort:
    case kMedium:
    case kLong:
    case kLongLong:
      put_integer(row, stored);
      break;
    case kYear: {
      const int year = stored[0] == 0 ? 0 : 1900 + in.byte();
      put_value(row, Value::integer(is_short_year_ ? year % 100 : year));
      break;
    }
    case kBit:
      put_value(row, Value::of(kind_, static_cast<std::int64_t>(in.big(stored.size()))));
      break;
    case kFloat:
      db::mysql::put_float(row, kind_, std::bit_cast<float>(static_cast<std::uint32_t>(in.little(4))));
      break;
    case kDouble:
      db::mysql::put_float(row, kind_, std::bit_cast<double>(in.little(8)));
      break;
    case kDecimal:
      buffer_.clear();
      put_decimal_digits(buffer_, stored, logged_.precision, logged_.scale);
      db::mysql::put_decimal(row, buffer_);
      break;
    case kDate: {
      const auto bits = static_cast<unsigned>(in.little(3));
      put_calendar(row, kind_, {.year = bits >> 9U, .month = (bits >> 5U) & 15U, .day = bits & 31U});
      break;
    }
    case kTime:
      put_time(row, stored);
      break;
    case kDatetime:
      put_datetime(row, in);
      break;
    case kTimestamp:
      put_timestamp(row, in);
      break;
    case kEnum:
    case kSet:
      return put_labels(row, in.little(stored.size()));
    case kJson:
      buffer_.clear();
      if (!put_json_text(buffer_, stored)) return false;
      put_value(row, Value::of(kind_, buffer_));
      break;
    default:
      put_characters(row, logged_.is_compressed ? expand(stored, expanded_) : stored);
  }
  return true;
}

void Converter::put_integer(std::string& row, std::string_view stored) const {
  const std::uint64_t bits = ByteReader(stored).little(stored.size());
  const std::uint64_t sign = is_unsigned_ ? 0 : std::uint64_t{1} << ((8 * stored.size()) - 1);
  put_value(row, Value::of(kind_, static_cast<std::int64_t>((bits ^ sign) - sign)));
}

// The log drops the padding of CHAR, as a query does. It drops that of BINARY too, which a query does not.
void Converter::put_characters(std::string& row, std::string_view stored) {
  if (charset_ != nullptr) {
    stored = charset_->to_utf8(stored, buffer_);
  } else if (logged_.type == kChar && kind_ != Kind::kText) {
    buffer_.assign(stored).resize(logged_.size);
    stored = buffer_;
  }
  if (kind_ == Kind::kOther) {
    db::mysql::put_address(row, stored);
  } else {
    put_value(row, Value::of(kind_, stored));
  }
}

// An ENUM counts its labels from 1, and has 0 for a value that was none of them. A SET has a bit for each.
bool Converter::put_labels(std::string& row, std::uint64_t number) {
  const auto label = [&](std::uint64_t at) -> std::string_view {
    if (at < logged_.labels.size()) return logged_.labels[at];
    if (!logged_.has_catalog_labels) ByteReader::fail();
    return "?";
  };
  buffer_.clear();
  if (logged_.type == kEnum) {
    if (number > 0) buffer_ = label(number - 1);
  } else {
    for (; number != 0; number &= number - 1) {
      buffer_.append(buffer_.empty() ? "" : ",")
          .append(label(static_cast<std::uint64_t>(std::countr_zero(number))));
    }
  }
  if (logged_.has_catalog_labels && buffer_.find('?') != std::string::npos) return false;
  put_value(row, Value::text(buffer_));
  return true;
}

}  // namespace tailrace::capture::binlog
