#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/text.h"

// The small files of a state folder: a line with the format, and then lines of words, each with a checksum.
namespace tailrace::jobs {

using Words = std::vector<std::string>;

[[nodiscard]] std::string first_line();
[[nodiscard]] std::string encode_line(const Words& words);

class WordReader {
 public:
  explicit WordReader(Words words) : words_(std::move(words)) {}

  [[nodiscard]] bool done() const { return next_ == words_.size(); }
  // These throw std::exception if there is no such word.
  std::string text() { return words_.at(next_++); }
  template <typename Number>
  Number number() {
    return parse_number<Number>(text()).value();  // NOLINT(bugprone-unchecked-optional-access)
  }

 private:
  Words words_;
  std::size_t next_ = 0;
};

// Leaves out a last line that a crash has torn, and returns the size without it. Throws if another is
// damaged.
std::size_t read_lines(const std::filesystem::path& file, const std::function<void(WordReader&)>& visit);

// Reads only the file's end. There is nothing if the line is torn, damaged or longer than 64 KiB.
[[nodiscard]] std::optional<Words> last_line(const std::filesystem::path& file);

// Replaces the file durably, and as a whole.
void write_lines(const std::filesystem::path& file, const std::vector<Words>& lines);

}  // namespace tailrace::jobs
