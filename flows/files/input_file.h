#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>

struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib names it.
struct zip;
struct zip_file;

namespace tailrace::flows {

// A packed file may expand to this many times its size, and in any case to 16 MiB.
constexpr std::size_t kMostExpansion = 200;
[[nodiscard]] std::uintmax_t most_expanded_bytes(const std::filesystem::path& file);

// The bytes of a file. What gzip has packed is unpacked, and so is one member of a file named *.zip. Errors
// start with the file's name.
class InputFile {
 public:
  // `member` may have wildcards. Without it, a ZIP file must hold only one file.
  InputFile(std::filesystem::path file, const std::string& member);

  // Fills `buffer` unless the file ends first, and returns how many bytes it has put there.
  std::size_t read(std::span<char> buffer);

 private:
  void open_member(const std::string& member);
  std::size_t read_some(std::span<char> buffer);

  std::filesystem::path file_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> stream_;
  std::unique_ptr<zip, void (*)(zip*)> zip_;
  std::unique_ptr<zip_file, int (*)(zip_file*)> member_;
  std::uintmax_t bytes_read_ = 0;
  std::uintmax_t most_bytes_ = UINTMAX_MAX;
};

}  // namespace tailrace::flows
