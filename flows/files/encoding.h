#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "config/options.h"

namespace tailrace::flows {

// Converts text between UTF-8 and what the option `encoding` names. It also keeps the option `member`, which
// says where in a ZIP file the text is.
class Encoding {
 public:
  enum class Way : std::uint8_t { kRead, kWrite };

  // Throws if there is no such encoding.
  Encoding(const config::Options& options, Way way);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::string& member() const { return member_; }
  // For reading a file that declares its encoding. It stays as it is if there is no such encoding.
  [[nodiscard]] Encoding declared_as(const std::string& name) const;
  // Appends what it can convert, and leaves a last character that is not whole in `bytes`. Returns false at
  // one that has no counterpart.
  bool convert(std::string_view& bytes, std::string& out);

 private:
  std::string name_;
  std::string member_;
  std::shared_ptr<void> converter_;  // Null for UTF-8.
};

// Hands over a file as UTF-8, without a byte-order mark, in pieces that end anywhere, until `visit` returns
// false. The file may be packed, and its mark overrules `encoding`.
void read_text(const std::filesystem::path& file, const Encoding& encoding,
               const std::function<bool(std::string_view)>& visit);
// All of it. Throws if that is more than `most_bytes`.
[[nodiscard]] std::string whole_text(const std::filesystem::path& file, const Encoding& encoding,
                                     std::size_t most_bytes);

// From 1.
[[nodiscard]] std::uint64_t line_at(std::string_view text, std::size_t offset);

}  // namespace tailrace::flows
