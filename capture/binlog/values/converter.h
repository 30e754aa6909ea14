#pragma once

#include <string>
#include <string_view>

#include "capture/binlog/table_map.h"
#include "capture/binlog/values/charset.h"
#include "db/table_info.h"

namespace tailrace::capture::binlog {

// Turns the logged values of one column into ours: the same bytes that a scan of the row gives.
class Converter {
 public:
  // Whether the column was of the type that it has in the catalog, as far as the log tells.
  [[nodiscard]] static bool fits(const LoggedColumn& logged, const db::ColumnInfo& column);

  Converter(LoggedColumn logged, const db::ColumnInfo& column, Charsets& charsets);

  // Returns false, and appends nothing, if only the server can spell the value.
  [[nodiscard]] bool put(std::string& row, std::string_view stored);

 private:
  void put_integer(std::string& row, std::string_view stored) const;
  void put_characters(std::string& row, std::string_view stored);
  bool put_labels(std::string& row, std::uint64_t number);

  LoggedColumn logged_;
  Kind kind_;
  bool is_unsigned_;
  bool is_short_year_;
  Charset* charset_;
  std::string buffer_;
  std::string expanded_;
};

}  // namespace tailrace::capture::binlog
