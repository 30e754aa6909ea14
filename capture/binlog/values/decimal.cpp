#include "capture/binlog/values/decimal.h"

#include <algorithm>
#include <array>

#include "base/bytes.h"

namespace tailrace::capture::binlog {
namespace {

constexpr unsigned kGroupDigits = 9;
constexpr std::array<std::size_t, kGroupDigits + 1> kBytesForDigits = {0, 1, 1, 2, 2, 3, 3, 4, 4, 4};

std::size_t bytes_for(unsigned digits) {
  return (digits / kGroupDigits * kBytesForDigits.back()) + kBytesForDigits[digits % kGroupDigits];
}

}  // namespace

std::size_t decimal_bytes(unsigned precision, unsigned scale) {
  if (precision == 0 || scale > precision) ByteReader::fail();
  return bytes_for(precision - scale) + bytes_for(scale);
}

// The highest bit is set for a positive number. A negative one has all its bits inverted.
void put_decimal_digits(std::string& out, std::string_view stored, unsigned precision, unsigned scale) {
  if (stored.size() != decimal_bytes(precision, scale)) ByteReader::fail();
  const bool negative = (static_cast<std::uint8_t>(stored[0]) & 0x80U) == 0;
  if (negative) out += '-';
  ByteReader in(stored);
  unsigned sign_bit = 0x80;
  const auto put_group = [&](unsigned digits) {
    std::uint32_t group = 0;
    for (std::size_t at = 0; at < kBytesForDigits[digits]; ++at, sign_bit = 0) {
      group = (group << 8U) | (in.byte() ^ sign_bit ^ (negative ? 0xffU : 0U));
    }
    out.append(digits, '0');
    for (auto digit = out.rbegin(); digits > 0; --digits, group /= 10)
      *digit++ = static_cast<char>('0' + (group % 10));
    if (group != 0) ByteReader::fail();
  };

  const std::size_t start = out.size();
  out += '0';
  put_group((precision - scale) % kGroupDigits);
  for (unsigned groups = (precision - scale) / kGroupDigits; groups > 0; --groups) put_group(kGroupDigits);
  out.erase(start, std::min(out.find_first_not_of('0', start), out.size() - 1) - start);
  if (scale > 0) out += '.';
  for (unsigned groups = scale / kGroupDigits; groups > 0; --groups) put_group(kGroupDigits);
  put_group(scale % kGroupDigits);
}

}  // namespace tailrace::capture::binlog
