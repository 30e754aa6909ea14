#pragma once

#include <optional>
#include <string>

#include "config/config.h"

namespace tailrace::daemon {

[[nodiscard]] config::OptionSpecs console_options();

// Where an HTTP server listens.
struct ListenAddress {
  std::string section;  // Of the configuration, for messages.
  std::string address;
  int port = 0;
  std::string certificate;  // In PEM. Empty without TLS.
  std::string key;

  bool operator==(const ListenAddress&) const = default;
};

// That of the section [http], if there is one.
[[nodiscard]] std::optional<ListenAddress> probes_address(const config::Config& config);

// Whether a host's name or address means this machine, and can be reached only from there.
[[nodiscard]] bool is_loopback(const std::string& host);

// Where the section [console] says to listen, if there is one. The Error lists every problem. Without
// `reads_files`, the certificate and the key are left out.
[[nodiscard]] std::optional<ListenAddress> console_address(const config::Config& config, bool reads_files);

}  // namespace tailrace::daemon
