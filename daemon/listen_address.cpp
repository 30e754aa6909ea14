#include "daemon/listen_address.h"

#include <arpa/inet.h>

#include "base/text.h"
#include "config/endpoint.h"
#include "config/values.h"

namespace tailrace::daemon {

bool is_loopback(const std::string& host) {
  in_addr address{};
  if (inet_pton(AF_INET, host.c_str(), &address) == 1)
    return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  return lower_case(host) == "localhost" || host == "::1" || host == "[::1]";
}

std::optional<ListenAddress> probes_address(const config::Config& config) {
  if (!config.http) return std::nullopt;
  return ListenAddress{"http", config.http->address, config.http->port};
}

config::OptionSpecs console_options() {
  using enum config::OptionType;
  using enum config::OptionRole;
  return {
      {.name = "address",
       .default_value = "127.0.0.1",
       .help = "The address to listen on. One beyond loopback needs `tls_cert` and `tls_key`, or "
               "`behind_proxy`."},
      {.name = "port", .type = kCount, .default_value = "9465", .help = "The port to listen on."},
      {.name = "tls_cert",
       .role = kPath,
       .help = "The certificate in PEM, for TLS 1.2 or later. A reload takes a new one."},
      {.name = "tls_key",
       .role = kPath,
       .help = "Its key in PEM, which is read like a password file.",
       .see = "service.md#passwords"},
      {.name = "behind_proxy", .type = kFlag, .help = "Says that only a proxy with TLS can reach the port."}};
}

std::optional<ListenAddress> console_address(const config::Config& config, bool reads_files) {
  constexpr std::size_t kMostChainBytes = std::size_t{64} << 10U;
  const config::Node* const section = config.document->child("console");
  if (section == nullptr) return std::nullopt;
  config::Problems problems;
  if (section->shape != config::Node::Shape::kTable)
    problems.add(*section, "console needs a section of its own", "write [console] on a line by itself");
  const config::Options options = config::read_options(*section, console_options(), {}, "console", problems);
  const double port = options.number("port");
  if (port > UINT16_MAX)
    problems.add(options.error("port", "there is no such port", "give one from 1 to 65535"));
  ListenAddress place{"console", options.text("address"),
                      static_cast<int>(std::min<double>(port, UINT16_MAX))};
  if (options.has("tls_cert") != options.has("tls_key"))
    problems.add(options.error("tls_cert", "tls_cert and tls_key go together", "name both files"));
  if (!is_loopback(place.address) && !options.has("tls_cert") && !options.flag("behind_proxy"))
    problems.add(options.error(
        "address", "on this address, tokens and rows would cross the network in the clear",
        "add tls_cert and tls_key; or behind_proxy = true, if only a proxy with TLS can reach it"));
  problems.throw_if_any();
  if (!reads_files || !options.has("tls_cert")) return place;
  const auto path = [&](const char* option) {
    return config::resolve_path(options.text(option), config.file.parent_path());
  };
  try {
    place.certificate = read_file(path("tls_cert"), kMostChainBytes) + "\n";
    place.key = config::read_password(path("tls_key")) + "\n";
  } catch (const Error& error) {
    throw options.error("tls_cert", error.what(), "the daemon's user must be able to read both files");
  }
  return place;
}

}  // namespace tailrace::daemon
