// The input is one of MySQL's stored JSON documents.

#include "capture/binlog/values/binary_json.h"

#include "base/bytes.h"
#include "model/normal_json.h"
#include "tests/fuzz/target.h"

namespace tailrace::fuzz {
namespace binary_json {
namespace {

std::string play(std::string_view input) {
  std::string text;
  if (!capture::binlog::put_json_text(text, input)) return "left to the server";
  expect(normal_json(text) != text, "JSON");  // Other text would come back as it is.
  return text;
}

// The low bit of `form` makes it large, and the next an array. Each part starts with its own form.
std::string container(unsigned form, const std::vector<std::string>& parts) {
  const std::size_t width = (form & 1U) != 0 ? 4 : 2;
  const bool is_object = (form & 2U) == 0;
  const std::size_t start = (2 * width) + (parts.size() * (1 + width + (is_object ? width + 2 : 0)));
  std::string keys;
  std::string entries;
  std::string data;
  for (const std::string& part : parts) {
    if (is_object) {
      put_little(keys, start + data.size(), width);
      put_little(keys, 1, 2);
      data += 'k';
    }
    if (part[0] >= 4 && part[0] <= (width == 4 ? 8 : 6)) {
      entries += part + std::string(1 + width - part.size(), '\0');
    } else {
      put_little(entries += part[0], start + data.size(), width);
      data += part.substr(1);
    }
  }
  std::string stored(1, static_cast<char>(form));
  put_little(stored, parts.size(), width);
  put_little(stored, start + data.size(), width);
  return stored + keys + entries + data;
}

// Both elements of each array are the next one.
std::string doubling(int levels) {
  std::string stored = hex("02");
  for (; levels > 0; --levels) stored += hex("0200 0000 020a00 020a00");
  return stored + hex("0000 0400");
}

std::vector<Seed> seeds() {
  const std::vector<std::string> integers = {hex("05ffff"),
                                             hex("06ffff"),
                                             hex("07ffffffff"),
                                             hex("08ffffffff"),
                                             hex("09ffffffffffffffff"),
                                             hex("0affffffffffffffff")};
  const std::string listed = "[-1, 65535, -1, 4294967295, -1, 18446744073709551615]";
  std::string escapes;
  for (int count = 0; count < 100; ++count) escapes += "\\u0001";
  return {
      {"a small array", container(2, integers), listed},
      {"a large object", container(1, {container(3, integers), hex("0401")}),
       R"({"k": )" + listed + R"(, "k": true})"},
      {"floats",
       container(2, {hex("0b 000000000000f83f"), hex("0b 0100000000000080"), hex("0b 7b14ae47e17a843f")}),
       "[1.5, -5e-324, 0.01]"},
      {"a text", container(0, {hex("0c 03 22 0a 61")}), R"({"k": "\"\na"})"},
      {"the longest text for its size", container(2, {hex("0c 64") + std::string(100, '\1'), hex("0c00")}),
       "[\"" + escapes + R"(", ""])"},
      {"a decimal", hex("0f f6 09 0e04 810dfb38d204d2"), "1234567890.1234"},
      {"times", container(2, {hex("0f 0c 08 010000 8310bab219"), hex("0f 0b 08 ffffffffffffffff")}),
       R"(["2024-02-29 01:02:03.000001", "-00:00:00.000001"])"},
      {"bytes", hex("0f fc 01 00"), "left to the server"},
      {"an array that holds itself", hex("02 0100 0700 020000")},
      {"parts that are shared", doubling(60)},
  };
}

}  // namespace
}  // namespace binary_json

Target binary_json_target() { return {"binary_json", binary_json::play, binary_json::seeds}; }

}  // namespace tailrace::fuzz
