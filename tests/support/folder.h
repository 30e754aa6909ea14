#pragma once

#include <filesystem>
#include <fstream>
#include <string_view>

#include "base/text.h"

namespace tailrace::test {

// A new, empty folder that goes away with this object.
class Folder {
 public:
  Folder() { std::filesystem::create_directory(path_); }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] std::filesystem::path operator/(std::string_view name) const { return path_ / name; }
  void write(std::string_view name, std::string_view text) const { std::ofstream(path_ / name) << text; }

 private:
  std::filesystem::path path_ = std::filesystem::temp_directory_path() / ("tailrace-test-" + random_id());
};

}  // namespace tailrace::test
