#include "capture/binlog/checksum.h"

#define ZLIB_CONST  // As in compression.cpp, which may be compiled together with this.
#include <zlib.h>

#include <array>

namespace tailrace::capture::binlog {
namespace {

constexpr std::size_t kSliceBytes = 8;

// By the number of zeros that follow a byte: what it adds to the remainder.
constexpr auto kRemainders = [] {
  constexpr std::uint32_t kPolynomial = 0xedb88320;
  std::array<std::array<std::uint32_t, 256>, kSliceBytes> tables{};
  for (std::uint32_t byte = 0; byte < 256; ++byte) {
    std::uint32_t remainder = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) remainder = (remainder >> 1U) ^ ((remainder & 1U) * kPolynomial);
      table[byte] = remainder;
    }
  }
  return tables;
}();

}  // namespace

// Most events are short, and zlib takes the first and last dozens of bytes one at a time.
std::uint32_t event_checksum(std::string_view bytes) {
  constexpr std::size_t kLongEvent = 1024;
  if (bytes.size() >= kLongEvent)
    return static_cast<std::uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
  std::uint32_t sum = UINT32_MAX;
  for (; bytes.size() >= kSliceBytes; bytes.remove_prefix(kSliceBytes)) {
    const auto part = [&](std::size_t at, std::uint32_t earlier) {
      return kRemainders[kSliceBytes - 1 - at][(earlier ^ static_cast<std::uint8_t>(bytes[at])) & 0xffU];
    };
    sum = part(4, 0) ^ part(5, 0) ^ part(6, 0) ^ part(7, 0) ^ part(0, sum) ^ part(1, sum >> 8U) ^
          part(2, sum >> 16U) ^ part(3, sum >> 24U);
  }
  for (const char each : bytes)
    sum = (sum >> 8U) ^ kRemainders[0][(sum ^ static_cast<std::uint8_t>(each)) & 0xffU];
  return ~sum;
}

}  // namespace tailrace::capture::binlog
