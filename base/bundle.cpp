#include "base/bundle.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>

#include "base/system.h"

namespace tailrace {
namespace {

struct Bundle {
  std::set<std::string, std::less<>> variables;
  std::string authorities;
};

Bundle& bundle() {
  static Bundle instance;
  return instance;
}

void set_unless_set(const char* name, const std::string& value) {
  if (has_variable(name)) return;
  setenv(name, value.c_str(), 0);  // NOLINT(concurrency-mt-unsafe): there is no other thread yet.
  bundle().variables.insert(name);
}

// Empty if the system has none.
std::string system_authorities() {
  for (const char* const file : {"/etc/ssl/certs/ca-certificates.crt",                 // Debian, Ubuntu, Arch
                                 "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora, RHEL
                                 "/etc/ssl/ca-bundle.pem",                             // SUSE
                                 "/etc/ssl/cert.pem"}) {
    std::error_code is_missing;
    if (std::filesystem::is_regular_file(file, is_missing)) return file;
  }
  return "";
}

// The system's zones get its updates, so they come first. But our version of cctz misreads some zones in the
// "slim" form of the files, which is known by a first header that counts no transitions.
bool has_usable_zones() {
  constexpr std::size_t kCountAt = 32;
  std::array<char, kCountAt + 4> header{};
  std::ifstream("/usr/share/zoneinfo/Europe/Berlin", std::ios::binary)
      .read(header.data(), std::ssize(header));
  return std::any_of(header.begin() + kCountAt, header.end(), [](char byte) { return byte != 0; });
}

}  // namespace

void use_bundled_files() {
  std::error_code problem;
  const std::filesystem::path top =
      std::filesystem::read_symlink("/proc/self/exe", problem).parent_path().parent_path();
  const std::filesystem::path plugins = top / "lib/tailrace/plugins";
  std::ifstream list(plugins / "variables");
  if (problem || !list) return;
  // Each line has a library's variable, and the folder of its plug-ins.
  for (std::string name, folder; list >> name >> folder;) set_unless_set(name.c_str(), plugins / folder);
  // The system's settings are for its own OpenSSL, and may name providers and algorithms that ours lacks.
  set_unless_set("OPENSSL_CONF", "/dev/null");
  if (!has_usable_zones()) set_unless_set("TZDIR", top / "share/tailrace/zoneinfo");
  if (const std::string file = system_authorities(); !file.empty()) set_unless_set("SSL_CERT_FILE", file);
  bundle().authorities = variable("SSL_CERT_FILE");
}

bool is_bundle_variable(std::string_view name) { return bundle().variables.contains(name); }

std::string authorities_file(const std::string& chosen) {
  return chosen.empty() ? bundle().authorities : chosen;
}

}  // namespace tailrace
