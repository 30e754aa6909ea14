#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

#include "base/system.h"

namespace tailrace::flows {

// A file that is written under a hidden name, and gets its own only when it is whole.
class Draft {
 public:
  // It makes the folder if need be.
  explicit Draft(const std::filesystem::path& path);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  [[nodiscard]] const std::filesystem::path& hidden_path() const { return hidden_; }
  void write(std::string_view bytes) const { file_.write(bytes, path_.string()); }
  // Puts `bytes` in place of the first `count`, which takes a copy of the whole file.
  void replace_start(std::size_t count, std::string_view bytes);
  // Packs what has been written as gzip does.
  void compress();
  // A full disk shows here at the latest.
  void sync() const { file_.sync(path_.string()); }
  void publish();

 private:
  void read_from(std::size_t start, const std::function<void(std::string_view)>& visit) const;
  void swap_with(Draft& other) noexcept;

  std::filesystem::path path_;
  std::filesystem::path hidden_;
  Descriptor file_;
};

}  // namespace tailrace::flows
