#include "db/postgres/printing/scalar_text.h"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>

#include "base/text.h"
#include "db/postgres/numeric.h"
#include "db/postgres/printing/float_text.h"
#include "model/calendar.h"
#include "model/value_text.h"

namespace tailrace::db::postgres {
namespace scalars {
namespace {

bool print_text(std::string& out, ByteReader in) {
  out += in.rest();
  return true;
}

bool print_versioned_text(std::string& out, ByteReader in) {
  const bool is_known = in.byte() == 1;
  return is_known && print_text(out, in);
}

// In binary, a declaration also names the encoding.
bool print_xml(std::string& out, ByteReader in) {
  return !in.rest().starts_with("<?xml") && print_text(out, in);
}

bool print_bool(std::string& out, ByteReader in) {
  out += in.byte() != 0 ? 't' : 'f';
  return true;
}

template <typename T>
bool print_integer(std::string& out, ByteReader in) {
  const fmt::format_int digits(in.fixed<T>());
  out.append(digits.data(), digits.size());
  return true;
}

bool print_real(std::string& out, ByteReader in) {
  print_float(out, std::bit_cast<float>(in.fixed<std::uint32_t>()));
  return true;
}

// Each # stands for a double.
void put_doubles(std::string& out, ByteReader& in, std::string_view pattern) {
  for (const char each : pattern) {
    if (each == '#') {
      print_float(out, std::bit_cast<double>(in.fixed<std::uint64_t>()));
    } else {
      out += each;
    }
  }
}

template <std::size_t kShape>
bool print_doubles(std::string& out, ByteReader in) {
  constexpr std::array kPatterns = {"#", "(#,#)", "[(#,#),(#,#)]", "(#,#),(#,#)", "{#,#,#}", "<(#,#),#>"};
  put_doubles(out, in, std::get<kShape>(kPatterns));
  return true;
}

void put_points(std::string& out, ByteReader& in, std::string_view brackets) {
  out += brackets[0];
  for (auto left = in.fixed<std::uint32_t>(); left > 0; --left)
    put_doubles(out, in, left > 1 ? "(#,#)," : "(#,#)");
  out += brackets[1];
}

bool print_polygon(std::string& out, ByteReader in) {
  put_points(out, in, "()");
  return true;
}

bool print_path(std::string& out, ByteReader in) {
  const bool is_closed = in.byte() != 0;
  put_points(out, in, is_closed ? "()" : "[]");
  return true;
}

bool print_numeric(std::string& out, ByteReader in) {
  std::string digits;
  out += numeric_to_text(in.rest(), digits);
  return true;
}

// In the locale C.
bool print_money(std::string& out, ByteReader in) {
  const auto cents = in.fixed<std::int64_t>();
  const auto bits = static_cast<std::uint64_t>(cents);
  std::string digits = fmt::format("{:03}", cents < 0 ? 0 - bits : bits);
  std::size_t at = digits.size() - 2;
  for (digits.insert(at, 1, '.'); at > 3; at -= 3) digits.insert(at - 3, 1, ',');
  out.append(cents < 0 ? "-$" : "$").append(digits);
  return true;
}

template <Kind kKind>
bool print_bytes(std::string& out, ByteReader in) {
  put_text(out, Value::of(kKind, in.rest()));
  return true;
}

// `zone` follows the time. The server drops the zeros at the end of a fraction.
void put_clock(std::string& out, const Value& value, std::string_view zone) {
  constexpr std::string_view kEra = " BC";
  put_temporal(out, value, ' ');
  if (value.kind != Kind::kTime && (value.number == kInfinity || value.number == kMinusInfinity)) return;
  const bool is_before_christ = out.ends_with(kEra);
  if (is_before_christ) out.resize(out.size() - kEra.size());
  if (value.number % kMicrosPerSecond != 0) out.resize(out.find_last_not_of('0') + 1);
  out += zone;
  if (is_before_christ) out += kEra;
}

template <Kind kKind>
bool print_clock(std::string& out, ByteReader in) {
  const Kind kind = kKind == Kind::kTime ? Kind::kTime : Kind::kTimestamp;
  put_clock(out, Value::of(kind, in.fixed<std::int64_t>()), kKind == Kind::kTimestampTz ? "+00" : "");
  return true;
}

bool print_date(std::string& out, ByteReader in) {
  std::int64_t days = in.fixed<std::int32_t>();
  if (days == INT32_MAX || days == INT32_MIN) days = days > 0 ? kInfinity : kMinusInfinity;
  put_temporal(out, Value::of(Kind::kDate, days), ' ');
  return true;
}

bool print_time_with_zone(std::string& out, ByteReader in) {
  const Value time = Value::of(Kind::kTime, in.fixed<std::int64_t>());
  const std::int64_t west = in.fixed<std::int32_t>();
  const std::int64_t seconds = std::abs(west);
  std::string zone = fmt::format("{}{:02}", west > 0 ? '-' : '+', seconds / 3600);
  if (seconds % 3600 != 0) zone += fmt::format(":{:02}", seconds / 60 % 60);
  if (seconds % 60 != 0) zone += fmt::format(":{:02}", seconds % 60);
  put_clock(out, time, zone);
  return true;
}

// A part that follows a negative one has a sign in any case.
bool print_interval(std::string& out, ByteReader in) {
  const auto micros = in.fixed<std::int64_t>();
  const auto days = in.fixed<std::int32_t>();
  const auto months = in.fixed<std::int32_t>();
  if (micros == INT64_MAX || micros == INT64_MIN)
    return false;  // It may be infinite, by the server's version.
  bool is_first = true;
  bool follows_negative = false;
  const auto begin_part = [&](std::int64_t number) {
    if (!is_first) out += ' ';
    if (follows_negative && number > 0) out += '+';
    is_first = false;
    follows_negative = number < 0;
  };
  for (const auto& [number, unit] :
       {std::pair(months / 12, "year"), std::pair(months % 12, "mon"), std::pair(days, "day")}) {
    if (number == 0) continue;
    begin_part(number);
    out += fmt::format("{} {}{}", number, unit, number == 1 ? "" : "s");
  }
  if (!is_first && micros == 0) return true;
  begin_part(micros);
  put_clock(out, Value::of(Kind::kTime, micros), "");
  return true;
}

bool print_address(std::string& out, ByteReader in) {
  in.byte();  // The family, which the length tells too.
  const unsigned bits = in.byte();
  const bool is_network = in.byte() != 0;
  const std::string_view address = in.take(in.byte());
  if (address.size() != sizeof(in_addr) && address.size() != sizeof(in6_addr)) return false;
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(address.size() == sizeof(in_addr) ? AF_INET : AF_INET6, address.begin(), text.data(),
            text.size());
  out += text.data();
  if (is_network || bits != 8 * address.size()) out += "/" + std::to_string(bits);
  return true;
}

bool print_mac_address(std::string& out, ByteReader in) {
  while (!in.done()) {
    out += to_hex(in.take(1));
    if (!in.done()) out += ':';
  }
  return true;
}

bool print_bits(std::string& out, ByteReader in) {
  const auto count = in.fixed<std::uint32_t>();
  unsigned byte = 0;
  for (std::uint32_t at = 0; at < count; ++at, byte <<= 1U) {
    if (at % 8 == 0) byte = in.byte();
    out += (byte & 0x80U) != 0 ? '1' : '0';
  }
  return true;
}

// Each position has its weight in its two highest bits.
bool print_lexemes(std::string& out, ByteReader in) {
  for (auto left = in.fixed<std::uint32_t>(); left > 0; --left) {
    out += '\'';
    for (const char each : in.terminated()) out.append(each == '\'' || each == '\\' ? 2 : 1, each);
    out += '\'';
    const unsigned positions = in.fixed<std::uint16_t>();
    for (unsigned at = 0; at < positions; ++at) {
      const unsigned position = in.fixed<std::uint16_t>();
      out.append(at == 0 ? ":" : ",").append(std::to_string(position & 0x3fffU));
      if (const unsigned weight = position >> 14U; weight != 0) out += static_cast<char>('D' - weight);
    }
    if (left > 1) out += ' ';
  }
  return true;
}

void put_hstore_text(std::string& out, ByteReader& in) {
  const auto size = in.fixed<std::int32_t>();
  if (size < 0) {
    out += "NULL";
    return;
  }
  out += '"';
  for (const char each : in.take(static_cast<std::size_t>(size))) {
    if (each == '"' || each == '\\') out += '\\';
    out += each;
  }
  out += '"';
}

bool print_hstore(std::string& out, ByteReader in) {
  for (auto left = in.fixed<std::uint32_t>(); left > 0; --left) {
    put_hstore_text(out, in);
    put_hstore_text(out += "=>", in);
    if (left > 1) out += ", ";
  }
  return true;
}

// Both of PostGIS's forms are extended WKB.
bool print_geometry(std::string& out, ByteReader in) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  while (!in.done()) {
    const unsigned byte = in.byte();
    (out += kDigits[byte >> 4U]) += kDigits[byte & 15U];
  }
  return true;
}

struct Scalar {
  std::string_view output;
  std::string_view send;
  PrintScalar print;
};

constexpr auto kScalars = std::to_array<Scalar>({
    {"textout", "textsend", print_text},  // Also of citext.
    {"varcharout", "varcharsend", print_text},
    {"bpcharout", "bpcharsend", print_text},
    {"nameout", "namesend", print_text},
    {"enum_out", "enum_send", print_text},
    {"json_out", "json_send", print_text},
    {"jsonb_out", "jsonb_send", print_versioned_text},
    {"jsonpath_out", "jsonpath_send", print_versioned_text},
    {"xml_out", "xml_send", print_xml},
    {"boolout", "boolsend", print_bool},
    {"int2out", "int2send", print_integer<std::int16_t>},
    {"int4out", "int4send", print_integer<std::int32_t>},
    {"int8out", "int8send", print_integer<std::int64_t>},
    {"oidout", "oidsend", print_integer<std::uint32_t>},
    {"float4out", "float4send", print_real},
    {"float8out", "float8send", print_doubles<0>},
    {"point_out", "point_send", print_doubles<1>},
    {"lseg_out", "lseg_send", print_doubles<2>},
    {"box_out", "box_send", print_doubles<3>},
    {"line_out", "line_send", print_doubles<4>},
    {"circle_out", "circle_send", print_doubles<5>},
    {"path_out", "path_send", print_path},
    {"poly_out", "poly_send", print_polygon},
    {"numeric_out", "numeric_send", print_numeric},
    {"cash_out", "cash_send", print_money},
    {"byteaout", "byteasend", print_bytes<Kind::kBytes>},
    {"uuid_out", "uuid_send", print_bytes<Kind::kUuid>},
    {"date_out", "date_send", print_date},
    {"time_out", "time_send", print_clock<Kind::kTime>},
    {"timestamp_out", "timestamp_send", print_clock<Kind::kTimestamp>},
    {"timestamptz_out", "timestamptz_send", print_clock<Kind::kTimestampTz>},
    {"timetz_out", "timetz_send", print_time_with_zone},
    {"interval_out", "interval_send", print_interval},
    {"inet_out", "inet_send", print_address},
    {"cidr_out", "cidr_send", print_address},
    {"macaddr_out", "macaddr_send", print_mac_address},
    {"macaddr8_out", "macaddr8_send", print_mac_address},
    {"bit_out", "bit_send", print_bits},
    {"varbit_out", "varbit_send", print_bits},
    {"tsvectorout", "tsvectorsend", print_lexemes},
    {"hstore_out", "hstore_send", print_hstore},
    {"ltree_out", "ltree_send", print_versioned_text},
    {"LWGEOM_out", "LWGEOM_send", print_geometry},
    {"geography_out", "geography_send", print_geometry},
});

}  // namespace
}  // namespace scalars

PrintScalar scalar_printer(std::string_view output, std::string_view send) {
  const auto* const found = std::ranges::find(scalars::kScalars, output, &scalars::Scalar::output);
  return found != scalars::kScalars.end() && found->send == send ? found->print : nullptr;
}

}  // namespace tailrace::db::postgres
