#include "db/mysql/client/address.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/text.h"

namespace tailrace::db::mysql {
namespace {

constexpr const char* kForm = "write mysql://USER:PASSWORD@HOST:PORT/DATABASE?OPTION=VALUE, with % as %25";

Error bad_url(const std::string& message, std::string hint = kForm) {
  return {Fault::kConfig, message, std::move(hint)};
}

std::string percent_decode(std::string_view text) {
  if (std::optional<std::string> decoded = from_percent(text)) return std::move(*decoded);
  throw bad_url("the url cannot be read");
}

// Removes what follows the first `mark`, and returns it.
std::string_view cut_after(std::string_view& text, char mark) {
  const std::size_t at = text.find(mark);
  const std::string_view tail = at == std::string_view::npos ? "" : text.substr(at + 1);
  text = text.substr(0, at);
  return tail;
}

// ssl-mode, ssl_mode and sslMode are all in use.
std::string plain_word(std::string_view text) {
  std::string word = lower_case(text);
  std::erase_if(word, [](char each) { return each == '-' || each == '_'; });
  return word;
}

Tls parse_mode(std::string_view text) {
  static const std::map<std::string, Tls> modes = {
      {"disabled", Tls::kDisabled},        {"disable", Tls::kDisabled},
      {"preferred", Tls::kPreferred},      {"prefer", Tls::kPreferred},
      {"required", Tls::kRequired},        {"require", Tls::kRequired},
      {"verifyca", Tls::kVerifyCa},        {"verifyidentity", Tls::kVerifyIdentity},
      {"verifyfull", Tls::kVerifyIdentity}};
  if (const auto found = modes.find(plain_word(text)); found != modes.end()) return found->second;
  throw bad_url("the url has an unknown ssl-mode",
                "choose from: disabled, preferred, required, verify_ca, verify_identity");
}

void read_options(std::string_view query, Address& address) {
  std::string mode;
  const std::map<std::string, std::string*> places = {{"sslmode", &mode},
                                                      {"sslca", &address.ca_file},
                                                      {"sslcert", &address.certificate_file},
                                                      {"sslkey", &address.key_file},
                                                      {"socket", &address.socket},
                                                      {"unixsocket", &address.socket}};
  for (std::string_view name : split(query, '&')) {
    if (name.empty()) continue;
    const std::string value = percent_decode(cut_after(name, '='));
    const auto place = places.find(plain_word(name));
    if (place == places.end() || value.empty()) {
      throw bad_url("the url has an unknown or empty option",
                    "choose from: ssl-mode, ssl-ca, ssl-cert, ssl-key, socket");
    }
    *place->second = value;
  }
  if (address.certificate_file.empty() && !address.key_file.empty())
    throw bad_url("the url has ssl-key without ssl-cert", "add &ssl-cert=FILE to the url");
  if (!address.certificate_file.empty()) address.tls = Tls::kRequired;
  if (!address.ca_file.empty()) address.tls = Tls::kVerifyCa;
  if (!mode.empty()) address.tls = parse_mode(mode);
  if (address.tls == Tls::kVerifyCa && address.ca_file.empty()) {
    throw bad_url("ssl-mode=verify_ca needs the authority's certificate", "add &ssl-ca=FILE to the url");
  }
  if (address.tls < Tls::kVerifyCa) address.ca_file.clear();
}

// HOST, [IPV6] or a socket's escaped path, and perhaps a port.
void read_host(std::string_view text, Address& address) {
  const bool has_brackets = text.starts_with('[') && text.find(']') != std::string_view::npos;
  const std::size_t end = has_brackets ? text.find(']') + 1 : std::min(text.find(':'), text.size());
  address.host = percent_decode(has_brackets ? text.substr(1, end - 2) : text.substr(0, end));
  if (address.host.starts_with('/')) address.socket = std::exchange(address.host, "");
  if (const std::string_view port = text.substr(end); !port.empty() && port != ":")
    address.port = port[0] == ':' ? parse_number<std::uint16_t>(port.substr(1)).value_or(0) : 0;
  if (address.port == 0 || (address.host.empty() && address.socket.empty()) ||
      address.host.find_first_of("[]") != std::string::npos) {
    throw bad_url("the url has no valid host and port");
  }
}

Address parse_url(std::string_view url) {
  Address address;
  url.remove_prefix(url.find("://") + 3);
  if (const std::size_t at = url.find('@'); at != std::string_view::npos) {
    std::string_view user = url.substr(0, at);
    address.password = percent_decode(cut_after(user, ':'));
    address.user = percent_decode(user);
    url.remove_prefix(at + 1);
  }
  read_options(cut_after(url, '?'), address);
  address.database = percent_decode(cut_after(url, '/'));
  read_host(url, address);
  if (address.database.empty()) throw bad_url("the url names no database");
  return address;
}

}  // namespace

Address Address::of(const config::Endpoint& endpoint) {
  try {
    Address address = parse_url(endpoint.url);
    if (address.password.empty()) address.password = endpoint.password;
    return address;
  } catch (const Error& error) {
    throw error.within(endpoint.options.place("url"));
  }
}

void Address::check_encrypted(bool is_encrypted) const {
  if (is_encrypted || tls < Tls::kRequired) return;
  throw Error(Fault::kOperatorAction, "the url asks for TLS, but the server offers none",
              "give the server a certificate, or write ssl-mode=preferred");
}

}  // namespace tailrace::db::mysql
