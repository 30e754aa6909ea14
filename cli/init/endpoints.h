#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tailrace::cli {

// A source or the sink, as `init` writes it.
struct NewEndpoint {
  std::string name;
  std::string url;  // Without its password.
  std::string password;
};

struct NewEndpoints {
  std::vector<NewEndpoint> sources;
  NewEndpoint sink;
};

// Names them, and takes the passwords out of their urls. A source may be given as NAME=URL. With `asks`, the
// other servers' passwords are read, first those of the sources. `file` is the configuration.
[[nodiscard]] NewEndpoints read_new_endpoints(const std::vector<std::string>& sources,
                                              const std::string& sink, const std::filesystem::path& file,
                                              bool asks);

// `text` as a name that a configuration accepts.
[[nodiscard]] std::string as_plain_name(const std::string& text);

}  // namespace tailrace::cli
