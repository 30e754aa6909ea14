#pragma once

#include <optional>
#include <string>
#include <string_view>

// How Kafka Connect spells bytes and decimals.
namespace tailrace::kafka::connect {

// Appends a JSON string.
void put_base64(std::string& out, std::string_view bytes);
[[nodiscard]] std::optional<std::string> from_base64(std::string_view text);

// The digits times ten to the `scale`, in as few bytes of big-endian two's complement as hold it. Nothing if
// that is no whole number.
[[nodiscard]] std::optional<std::string> unscaled_bytes(std::string_view digits, int scale);
// Nothing for a number or a scale that no database holds.
[[nodiscard]] std::optional<std::string> scaled_digits(std::string_view bytes, int scale);

}  // namespace tailrace::kafka::connect
