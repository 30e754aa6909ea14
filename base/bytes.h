#pragma once

#include <endian.h>

#include <array>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

// The building blocks of every stored and wire format. Fixed-width integers are big-endian.
namespace tailrace {

inline void put_byte(std::string& out, unsigned byte) { out.push_back(static_cast<char>(byte)); }

template <std::integral T>
void store_fixed(char* at, T number) {
  const std::uint64_t big = htobe64(static_cast<std::uint64_t>(number) << (64 - (8 * sizeof(T))));
  std::memcpy(at, &big, sizeof(T));
}

template <std::integral T>
void put_fixed(std::string& out, T number) {
  std::array<char, sizeof(T)> bytes{};
  store_fixed(bytes.data(), number);
  out.append(bytes.data(), bytes.size());
}

inline void put_little(std::string& out, std::uint64_t number, std::size_t size) {
  for (; size > 0; --size, number >>= 8) put_byte(out, number & 0xff);
}

inline void put_varint(std::string& out, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7) put_byte(out, (number & 0x7f) | 0x80);
  put_byte(out, static_cast<unsigned>(number));
}

inline void put_string(std::string& out, std::string_view bytes) {
  put_varint(out, bytes.size());
  out.append(bytes);
}

// Takes a buffer apart from the front. Running past its end throws; results point into the buffer.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool done() const { return rest_.empty(); }
  [[nodiscard]] std::string_view rest() const { return rest_; }

  std::string_view take(std::size_t size) {
    if (size > rest_.size()) fail();
    const std::string_view taken(rest_.begin(), rest_.begin() + size);
    rest_.remove_prefix(size);
    return taken;
  }

  std::uint8_t byte() { return static_cast<std::uint8_t>(take(1)[0]); }

  template <std::integral T>
  T fixed() {
    std::uint64_t stored = 0;
    std::memcpy(&stored, take(sizeof(T)).data(), sizeof(T));
    return static_cast<T>(be64toh(stored) >> (64 - (8 * sizeof(T))));
  }

  // An integer of up to eight bytes, with the highest or the lowest first.
  std::uint64_t big(std::size_t size) {
    std::uint64_t number = 0;
    for (const char each : take(size)) number = number << 8 | static_cast<std::uint8_t>(each);
    return number;
  }
  std::uint64_t little(std::size_t size) {
    std::uint64_t number = 0;
    for (const std::string_view bytes = take(size); size > 0; --size)
      number = number << 8 | static_cast<std::uint8_t>(bytes[size - 1]);
    return number;
  }

  template <std::integral T = std::uint64_t>
  T varint() {
    std::uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const std::uint64_t each = byte();
      number |= (each & 0x7f) << shift;
      if (each < 0x80) return static_cast<T>(number);
    }
    fail();
  }

  std::string_view string() { return take(varint()); }

  // Text that ends in a zero byte, which is skipped.
  std::string_view terminated() {
    const std::string_view text = take(rest_.find('\0'));
    byte();
    return text;
  }

  [[noreturn]] static void fail();

 private:
  std::string_view rest_;
};

}  // namespace tailrace
