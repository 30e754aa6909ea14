#include "kafka/formats/connect/numbers.h"

#include <openssl/bn.h>
#include <openssl/evp.h>

#include <algorithm>
#include <memory>

#include "base/bytes.h"
#include "base/text.h"

namespace tailrace::kafka::connect {
namespace {

using Big = std::unique_ptr<BIGNUM, decltype(&BN_free)>;

constexpr int kMostScale = 16'383;
constexpr std::size_t kMostNumberBytes = 65'536;

unsigned char* raw(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }
const unsigned char* raw(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

void negate(std::string& bytes) {
  unsigned carry = 1;
  for (std::size_t at = bytes.size(); at-- > 0; carry >>= 8U) {
    carry += static_cast<unsigned char>(~bytes[at]);
    bytes[at] = static_cast<char>(carry);
  }
}

// With a zero byte in front.
std::string magnitude_of(const std::string& digits) {
  std::string bytes(1, '\0');
  if (const std::optional<std::uint64_t> small = parse_number<std::uint64_t>(digits)) {
    put_fixed(bytes, *small);
    return bytes;
  }
  BIGNUM* made = nullptr;
  BN_dec2bn(&made, digits.c_str());
  const Big number(made, BN_free);
  bytes.resize(1 + static_cast<std::size_t>(BN_num_bytes(made)));
  BN_bn2bin(made, raw(bytes) + 1);
  return bytes;
}

}  // namespace

void put_base64(std::string& out, std::string_view bytes) {
  const std::size_t start = out.size() + 1;
  out.resize(start + ((bytes.size() + 2) / 3 * 4) + 1, '"');
  EVP_EncodeBlock(raw(out) + start, raw(bytes), static_cast<int>(bytes.size()));
  out.back() = '"';
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string bytes(text.size() / 4 * 3, '\0');
  if (text.size() % 4 != 0 ||
      EVP_DecodeBlock(raw(bytes), raw(text), static_cast<int>(text.size())) != std::ssize(bytes))
    return std::nullopt;
  for (const std::string_view padding : {"=", "=="})
    bytes.resize(bytes.size() - (text.ends_with(padding) ? 1 : 0));
  return bytes;
}

std::optional<std::string> unscaled_bytes(std::string_view digits, int scale) {
  const bool is_negative = digits.starts_with('-');
  digits.remove_prefix(is_negative ? 1 : 0);
  const std::size_t point = std::min(digits.find('.'), digits.size());
  std::string whole =
      "0" + std::string(digits.substr(0, point)).append(digits.substr(std::min(point + 1, digits.size())));
  const auto length = static_cast<std::size_t>(std::max(1 + static_cast<int>(point) + scale, 1));
  if (digits.empty() || whole.find_first_not_of("0123456789") != std::string::npos ||
      whole.find_first_not_of('0', length) != std::string::npos)
    return std::nullopt;
  whole.resize(length, '0');
  std::string bytes = magnitude_of(whole);
  if (is_negative) negate(bytes);
  std::size_t spare = 0;
  while (spare + 1 < bytes.size() &&
         bytes[spare] == (static_cast<signed char>(bytes[spare + 1]) < 0 ? '\xff' : '\0'))
    ++spare;
  return bytes.substr(spare);
}

std::optional<std::string> scaled_digits(std::string_view bytes, int scale) {
  if (bytes.empty() || bytes.size() > kMostNumberBytes || scale > kMostScale || scale < -kMostScale)
    return std::nullopt;
  const bool is_negative = static_cast<signed char>(bytes[0]) < 0;
  std::string magnitude(bytes);
  if (is_negative) negate(magnitude);
  const Big number(BN_bin2bn(raw(magnitude), static_cast<int>(magnitude.size()), nullptr), BN_free);
  char* const text = BN_bn2dec(number.get());
  std::string digits = text;
  OPENSSL_free(text);
  const auto places = static_cast<std::size_t>(std::abs(scale));
  if (scale < 0 && digits != "0") digits.append(places, '0');
  if (scale > 0) {
    digits.insert(0, places + 1 - std::min(places + 1, digits.size()), '0');
    digits.insert(digits.size() - places, 1, '.');
  }
  return is_negative ? "-" + digits : digits;
}

}  // namespace tailrace::kafka::connect
