#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "cli/init/advice.h"
#include "cli/init/endpoints.h"
#include "config/config.h"

namespace tailrace::cli {

// The configuration that `init` is about to write. Its trials read the very text that it would write.
struct Draft {
  std::filesystem::path file;
  NewEndpoints endpoints;
  std::map<std::string, std::string> sink_options;
  std::vector<SourceAdvice> advice;  // A source without one is left out.

  // Needs none of the files that write() makes.
  [[nodiscard]] config::Config load() const;
  // The file, and a file for each password.
  void write() const;
  // `message` without the lines that it names, which are of no file that the user has.
  [[nodiscard]] std::string without_places(std::string message) const;
};

}  // namespace tailrace::cli
