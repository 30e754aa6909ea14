#include "capture/binlog/values/binary_json.h"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <charconv>
#include <cmath>

#include "base/text.h"
#include "capture/binlog/table_map.h"
#include "capture/binlog/values/decimal.h"

namespace tailrace::capture::binlog {
namespace {

enum class JsonForm : std::uint8_t {
  kSmallObject = 0,
  kLargeObject = 1,
  kSmallArray = 2,
  kLargeArray = 3,
  kLiteral = 4,
  kInt16 = 5,
  kUint16 = 6,
  kInt32 = 7,
  kUint32 = 8,
  kInt64 = 9,
  kUint64 = 10,
  kDouble = 11,
  kString = 12,
  kOpaque = 15,
};

// What a part of a document may still take. Damaged offsets can make parts hold themselves, or share one.
struct Allowance {
  int levels = 200;       // The server allows 100.
  std::size_t until = 0;  // The size that the output may reach.
};

// No stored byte gives more text than an escaped one, which gives six.
constexpr std::size_t kMostTextPerByte = 8;

void put_quoted(std::string& out, std::string_view text) {
  constexpr std::string_view kEscaped = "\"\\\b\f\n\r\t";
  constexpr std::string_view kLetters = R"("\bfnrt)";
  out += '"';
  for (const char each : text) {
    if (static_cast<std::uint8_t>(each) >= ' ' && each != '"' && each != '\\') {
      out += each;
    } else if (const std::size_t at = kEscaped.find(each); at != std::string_view::npos) {
      out += {'\\', kLetters[at]};
    } else {
      out += fmt::format("\\u{:04x}", static_cast<int>(each));
    }
  }
  out += '"';
}

// The shortest digits. They get an exponent only where 15 places do not reach them from the point.
void put_double(std::string& out, double real) {
  constexpr int kMostPlaces = 15;
  if (!std::isfinite(real)) ByteReader::fail();
  if (std::signbit(real)) out += '-';
  std::array<char, 32> buffer{};
  const std::string_view text(
      buffer.data(),
      std::to_chars(buffer.begin(), buffer.end(), std::abs(real), std::chars_format::scientific).ptr);
  const std::size_t mark = text.find('e');
  const int exponent = parse_number<int>(text.substr(mark + (text[mark + 1] == '+' ? 2 : 1))).value_or(0);
  std::string digits(text.substr(0, mark));
  std::erase(digits, '.');
  const int point = exponent + 1;
  if (exponent < -kMostPlaces || (point > kMostPlaces && point >= std::ssize(digits))) {
    out += fmt::format("{}e{}", text.substr(0, mark), exponent);
  } else if (point <= 0) {
    out.append("0.").append(static_cast<std::size_t>(-point), '0').append(digits);
  } else {
    const auto whole = static_cast<std::size_t>(point);
    if (digits.size() <= whole) digits.resize(whole + 1, '0');
    out += digits.insert(whole, ".");
  }
}

// From the lowest bits: 24 of microseconds, 6 of seconds, 6 of minutes, then the hours. With a date, these
// take 5, the day 5, and the rest counts months, 13 to a year.
void put_packed_time(std::string& out, ColumnType type, std::int64_t packed) {
  const std::uint64_t bits =
      packed < 0 ? -static_cast<std::uint64_t>(packed) : static_cast<std::uint64_t>(packed);
  const bool has_date = type != ColumnType::kOldTime;
  const std::uint64_t hours = has_date ? (bits >> 36U) & 31U : bits >> 36U;
  out += packed < 0 ? "\"-" : "\"";
  if (has_date)
    out += fmt::format("{:04}-{:02}-{:02}", (bits >> 46U) / 13, (bits >> 46U) % 13, (bits >> 41U) & 31U);
  if (type != ColumnType::kDate) {
    out += fmt::format("{}{:02}:{:02}:{:02}.{:06}", has_date ? " " : "", hours, (bits >> 30U) & 63U,
                       (bits >> 24U) & 63U, bits & 0xffffffU);
  }
  out += '"';
}

bool put_opaque(std::string& out, ByteReader& in) {
  const auto type = static_cast<ColumnType>(in.byte());
  ByteReader value(in.string());
  switch (type) {
    case ColumnType::kDecimal: {
      const unsigned precision = value.byte();
      const unsigned scale = value.byte();
      put_decimal_digits(out, value.rest(), precision, scale);
      return true;
    }
    case ColumnType::kDate:
    case ColumnType::kOldTime:
    case ColumnType::kOldDatetime:
    case ColumnType::kOldTimestamp:
      put_packed_time(out, type, static_cast<std::int64_t>(value.little(8)));
      return true;
    default:
      return false;
  }
}

// NOLINTBEGIN(misc-no-recursion): the allowance bounds it.
bool put_part(std::string& out, JsonForm form, std::string_view bytes, Allowance allowed);

// A count and a size, an entry for each key, then one for each value. An entry holds an offset, or the value
// itself if that fits.
bool put_container(std::string& out, JsonForm form, std::string_view bytes, Allowance allowed) {
  if (--allowed.levels < 0) ByteReader::fail();
  const bool is_object = form == JsonForm::kSmallObject || form == JsonForm::kLargeObject;
  const std::size_t width = form == JsonForm::kLargeObject || form == JsonForm::kLargeArray ? 4 : 2;
  const auto from = [&](std::uint64_t offset) {
    if (offset > bytes.size() || out.size() > allowed.until) ByteReader::fail();
    return bytes.substr(offset);
  };
  ByteReader values(bytes);
  const std::uint64_t count = values.little(width);
  values.take(width);
  ByteReader keys(values.take(is_object ? count * (width + 2) : 0));
  out += is_object ? '{' : '[';
  for (std::uint64_t at = 0; at < count; ++at) {
    if (at > 0) out += ", ";
    if (is_object) {
      ByteReader key(from(keys.little(width)));
      put_quoted(out, key.take(keys.little(2)));
      out += ": ";
    }
    const auto part = static_cast<JsonForm>(values.byte());
    const bool is_inline =
        part >= JsonForm::kLiteral && part <= (width == 4 ? JsonForm::kUint32 : JsonForm::kUint16);
    if (!put_part(out, part, is_inline ? values.take(width) : from(values.little(width)), allowed))
      return false;
  }
  out += is_object ? '}' : ']';
  return true;
}

bool put_part(std::string& out, JsonForm form, std::string_view bytes, Allowance allowed) {
  ByteReader in(bytes);
  switch (form) {
    case JsonForm::kSmallObject:
    case JsonForm::kLargeObject:
    case JsonForm::kSmallArray:
    case JsonForm::kLargeArray:
      return put_container(out, form, bytes, allowed);
    case JsonForm::kLiteral: {
      constexpr std::array kLiterals = {"null", "true", "false"};
      const std::size_t which = in.byte();
      if (which >= kLiterals.size()) ByteReader::fail();
      out += kLiterals[which];
      break;
    }
    case JsonForm::kInt16:
      out += std::to_string(static_cast<std::int16_t>(in.little(2)));
      break;
    case JsonForm::kUint16:
      out += std::to_string(in.little(2));
      break;
    case JsonForm::kInt32:
      out += std::to_string(static_cast<std::int32_t>(in.little(4)));
      break;
    case JsonForm::kUint32:
      out += std::to_string(in.little(4));
      break;
    case JsonForm::kInt64:
      out += std::to_string(static_cast<std::int64_t>(in.little(8)));
      break;
    case JsonForm::kUint64:
      out += std::to_string(in.little(8));
      break;
    case JsonForm::kDouble:
      put_double(out, std::bit_cast<double>(in.little(8)));
      break;
    case JsonForm::kString:
      put_quoted(out, in.string());
      break;
    case JsonForm::kOpaque:
      return put_opaque(out, in);
    default:
      ByteReader::fail();
  }
  return true;
}
// NOLINTEND(misc-no-recursion)

}  // namespace

bool put_json_text(std::string& out, std::string_view stored) {
  // That is what a NOT NULL column gets when a statement is allowed to leave it out.
  if (stored.empty()) {
    out += "null";
    return true;
  }
  return put_part(out, static_cast<JsonForm>(stored[0]), stored.substr(1),
                  {.until = out.size() + (kMostTextPerByte * stored.size())});
}

}  // namespace tailrace::capture::binlog
