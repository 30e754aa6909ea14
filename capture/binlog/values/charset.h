#pragma once

#include <array>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>

#include "db/database.h"

namespace tailrace::capture::binlog {

// Turns text of one character set into UTF-8. A scan gets text that the server has converted, and its tables
// differ from every library's in a few places. So the server is asked, once for each character.
class Charset {
 public:
  using Query = std::function<db::TextRows(const std::string& sql)>;

  Charset(Query query, std::string name);

  // The result points into `text` or `buffer`.
  std::string_view to_utf8(std::string_view text, std::string& buffer);

 private:
  using Width = std::size_t (*)(std::uint8_t first, std::uint8_t second);

  [[nodiscard]] std::string_view first_character(std::string_view text) const;
  void learn(std::string_view text);

  Query query_;
  std::string name_;
  Width width_;
  std::unordered_map<std::string, std::string> known_;
  std::array<std::string, 256> known_bytes_;  // The same for characters of one byte, but faster.
};

class Charsets {
 public:
  explicit Charsets(Charset::Query query) : query_(std::move(query)) {}

  // Null if its text needs no conversion.
  Charset* of(std::string_view collation);

 private:
  Charset::Query query_;
  std::map<std::string, Charset> by_name_;
};

}  // namespace tailrace::capture::binlog
