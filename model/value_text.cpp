#include "model/value_text.h"

#include <fmt/format.h>

#include <iterator>

#include "base/bytes.h"
#include "base/text.h"
#include "model/calendar.h"

namespace tailrace {
namespace {

void put_float(std::string& out, const Value& value) {
  const double real = value.real();
  if (std::isnan(real)) {
    out += "NaN";
  } else if (std::isinf(real)) {
    out += real > 0 ? "Infinity" : "-Infinity";
  } else if (value.kind == Kind::kFloat32) {
    fmt::format_to(std::back_inserter(out), "{}", static_cast<float>(real));
  } else {
    fmt::format_to(std::back_inserter(out), "{}", real);
  }
}

void put_uuid(std::string& out, std::string_view bytes) {
  if (bytes.size() != kUuidBytes) ByteReader::fail();
  std::string digits = to_hex(bytes);
  for (const std::size_t at : {20U, 16U, 12U, 8U}) digits.insert(at, 1, '-');
  out += digits;
}

}  // namespace

void put_text(std::string& out, const Value& value) {
  switch (value.kind) {
    case Kind::kNull:
    case Kind::kUnchanged:
      out += "NULL";
      break;
    case Kind::kBool:
      out += value.number != 0 ? "true" : "false";
      break;
    case Kind::kInt:
      out += fmt::format_int(value.number).c_str();
      break;
    case Kind::kUnsigned:
      out += fmt::format_int(static_cast<std::uint64_t>(value.number)).c_str();
      break;
    case Kind::kFloat32:
    case Kind::kFloat64:
      put_float(out, value);
      break;
    case Kind::kDate:
    case Kind::kTime:
    case Kind::kTimestamp:
    case Kind::kTimestampTz:
      put_temporal(out, value, 'T');
      break;
    case Kind::kBytes:
      out.append("\\x").append(to_hex(value.bytes));
      break;
    case Kind::kUuid:
      put_uuid(out, value.bytes);
      break;
    case Kind::kDecimal:
    case Kind::kText:
    case Kind::kJson:
    case Kind::kOther:
      out += value.bytes;
      break;
  }
}

std::string to_text(const Value& value) {
  std::string text;
  put_text(text, value);
  return text;
}

}  // namespace tailrace
