#include "kafka/formats/connector_modes.h"

#include <openssl/evp.h>

#include <array>

#include "base/error.h"
#include "base/text.h"
#include "model/value.h"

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

config::OptionSpec placeholder_option() {
  return {.name = "unavailable_value_placeholder",
          .default_value = "__debezium_unavailable_value",
          .help = "The connector's `unavailable.value.placeholder`.",
          .see = "kafka.md#unchanged-large-values"};
}

std::string placeholder_of(const config::Options& source) {
  const config::OptionSpec option = placeholder_option();
  const std::string text = source.text(option);
  std::string bytes = text.starts_with("hex:") ? from_hex(text.substr(4)).value_or("") : text;
  if (bytes.empty())
    throw source.error(option.name, "unavailable_value_placeholder is empty, or has no hex digits after hex:",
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
  using enum config::OptionType;
  return {{.name = "decimal_handling_mode",
           .type = kChoice,
           .choices = {"precise", "string", "double"},
           .help = "Is needed for decimals. Debezium's default is `\"precise\"`."},
          {.name = "time_precision_mode",
           .type = kChoice,
           .choices = {"adaptive", "adaptive_time_microseconds", "connect", "isostring", "microseconds",
                       "nanoseconds"},
           .help = "Is needed for times and timestamps that come as numbers. Debezium's default is "
                   "`\"adaptive\"`, and for MySQL `\"adaptive_time_microseconds\"`."},
          {.name = "binary_handling_mode",
           .type = kChoice,
           .choices = {"bytes", "base64", "base64-url-safe", "hex"},
           .help = "Is needed for binary columns, and with schemas too if a string is loaded into a binary "
                   "column. Debezium's default is `\"bytes\"`."},
          {.name = "money_fraction_digits",
           .type = kInteger,
           .help = "Is needed for `money` in the precise mode. Debezium's default is 2."},
          placeholder_option()};
}

}  // namespace tailrace::kafka
