// Functions that hide a value, or make a key of it. Targets keep their results, so those must never change.

#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/text.h"
#include "transform/expression/function.h"
#include "transform/expression/unicode.h"

namespace tailrace::transform {
namespace {

std::string sha256(std::string_view bytes) {
  static const EVP_MD* const algorithm = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  std::array<unsigned char, 32> hash{};
  require(EVP_Digest(bytes.data(), bytes.size(), hash.data(), nullptr, algorithm, nullptr) == 1);
  return {hash.begin(), hash.end()};
}

// Each part is its length in bytes, a colon and its text; a NULL is a dash.
std::string hash_of_parts(Arguments parts) {
  std::string all;
  for (const Value& part : parts) {
    all += part.is_null() ? "-" : std::to_string(part.bytes.size()) + ":";
    all += part.bytes;
  }
  return sha256(all);
}

Value surrogate_key(Arguments in, Frame& /*frame*/) {
  if (std::ranges::all_of(in, &Value::is_null)) return {};
  return Value::integer(
      static_cast<std::int64_t>(ByteReader(hash_of_parts(in)).fixed<std::uint64_t>() >> 1U));
}

// Version 8 of RFC 9562.
Value surrogate_uuid(Arguments in, Frame& frame) {
  if (std::ranges::all_of(in, &Value::is_null)) return {};
  std::string bytes = hash_of_parts(in).substr(0, kUuidBytes);
  bytes[6] = static_cast<char>((bytes[6] & 0x0f) | 0x80);
  bytes[8] = static_cast<char>((bytes[8] & 0x3f) | 0x80);
  return frame.copy(Kind::kUuid, bytes);
}

Body keyed_hash(Call& call) {
  if (call.surroundings.hash_key.empty()) {
    throw Mistake(call.at, "keyed_hash needs a key",
                  R"(run `openssl rand -hex 32 > hash.key`, and give the table hash_key_file = "hash.key")");
  }
  return [key = call.surroundings.hash_key](Arguments in, Frame& frame) {
    std::array<unsigned char, 32> hash{};
    require(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
                 reinterpret_cast<const unsigned char*>(in[0].bytes.data()), in[0].bytes.size(), hash.data(),
                 nullptr) != nullptr);
    return frame.copy(Kind::kText, to_hex(std::string(hash.begin(), hash.end())));
  };
}

// A text that is too short to hide any of is hidden whole.
void put_masked(std::string& out, std::string_view text, std::int64_t first, std::int64_t last) {
  if (first < 0 || last < 0) throw BadValue("mask cannot keep a negative number of characters");
  const std::int64_t length = count_characters(text);
  if (first >= length || last >= length - first) first = last = 0;
  out += first_characters(text, first);
  out.append(static_cast<std::size_t>(length - first - last), '*');
  out += text.substr(first_characters(text, length - last).size());
}

Value mask(Arguments in, Frame& frame) {
  std::string& out = frame.text();
  put_masked(out, in[0].bytes, in.size() > 1 ? in[1].number : 0, in.size() > 2 ? in[2].number : 0);
  return frame.made(Kind::kText, out);
}

Value mask_email(Arguments in, Frame& frame) {
  const std::size_t sign = in[0].bytes.rfind('@');
  std::string& out = frame.text();
  put_masked(out, in[0].bytes.substr(0, sign), sign == std::string_view::npos ? 0 : 1, 0);
  return frame.made(Kind::kText, out += in[0].bytes.substr(std::min(sign, in[0].bytes.size())));
}

Body size_of_hash(Call& call) {
  constexpr int kHexDigits = 64;
  call.result.size = kHexDigits;
  return {};
}

}  // namespace

std::vector<Function> masking_functions() {
  using enum Kind;
  const auto hashed = [](Arguments in, Frame& frame) {
    return frame.copy(kText, to_hex(sha256(in[0].bytes)));
  };
  const auto keyed = [](Call& call) {
    size_of_hash(call);
    return keyed_hash(call);
  };
  return {{"redact", kText, {kAnyAsText}, [](Arguments, Frame&) { return Value::text("***"); }},
          {"mask", kText, {kAnyAsText, kInt, kInt}, mask, 2},
          {"mask_email", kText, {kText}, mask_email},
          prepared("keyed_hash", kText, {kAnyAsText}, keyed),
          {"sha256", kText, {kBytes}, hashed, 0, Trait::kNone, size_of_hash},
          {"sha256", kText, {kAnyAsText}, hashed, 0, Trait::kNone, size_of_hash},
          {"surrogate_key", kInt, {kAnyAsText}, surrogate_key, Function::kAnyNumber, Trait::kTakesNulls},
          {"surrogate_uuid", kUuid, {kAnyAsText}, surrogate_uuid, Function::kAnyNumber, Trait::kTakesNulls}};
}

}  // namespace tailrace::transform
