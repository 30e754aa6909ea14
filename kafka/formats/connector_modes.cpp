#include "kafka/formats/connector_modes.h"

#include <openssl/evp.h>

#include <array>

#include "base/error.h"
#include "base/text.h"

namespace tailrace::kafka {
namespace {

// A UUID of version 3, as Java's nameUUIDFromBytes makes it.
std::string name_based_uuid(std::string_view name) {
  std::array<unsigned char, kUuidBytes> hash{};
  if (EVP_Q_digest(nullptr, "MD5", "-fips", name.data(), name.size(), hash.data(), nullptr) == 0)
    throw Error(Fault::kOperatorAction, "OpenSSL offers no MD5, which Debezium's placeholder for UUIDs needs",
                "enable OpenSSL's default provider");
  hash[6] = static_cast<unsigned char>((hash[6] & 0x0fU) | 0x30U);
  hash[8] = static_cast<unsigned char>((hash[8] & 0x3fU) | 0x80U);
  return {hash.begin(), hash.end()};
}

std::string placeholder_of(const config::Options& source) {
  constexpr std::string_view kOption = "unavailable_value_placeholder";
  const std::string text = source.text(kOption, "__debezium_unavailable_value");
  std::string bytes = text.starts_with("hex:") ? from_hex(text.substr(4)).value_or("") : text;
  if (bytes.empty())
    throw source.error(kOption, "unavailable_value_placeholder is empty, or has no hex digits after hex:",
                       "copy the connector's unavailable.value.placeholder");
  return bytes;
}

}  // namespace

ConnectorModes::ConnectorModes(const config::Options& source)
    : decimals(source.text("decimal_handling_mode")),
      times(source.text("time_precision_mode")),
      binaries(source.text("binary_handling_mode")),
      money_digits(source.text("money_fraction_digits")),
      placeholder(placeholder_of(source)),
      placeholder_uuid(name_based_uuid(placeholder)) {}

std::vector<config::OptionSpec> ConnectorModes::options() {
  using config::OptionType;
  return {{"decimal_handling_mode", OptionType::kChoice, {"precise", "string", "double"}},
          {"time_precision_mode",
           OptionType::kChoice,
           {"adaptive", "adaptive_time_microseconds", "connect", "isostring", "microseconds", "nanoseconds"}},
          {"binary_handling_mode", OptionType::kChoice, {"bytes", "base64", "base64-url-safe", "hex"}},
          {"money_fraction_digits", OptionType::kInteger},
          {"unavailable_value_placeholder"}};
}

}  // namespace tailrace::kafka
