#pragma once

#include <string>
#include <string_view>

#include "db/table_info.h"

// From MySQL's values to ours. The scanner and the binlog both end in these, so that they agree.
namespace tailrace::db::mysql {

// A collation's name starts with it.
[[nodiscard]] inline std::string charset_of(std::string_view collation) {
  return std::string(collation.substr(0, collation.find('_')));
}

// What to select so that the server's text for the column `name` is exact.
[[nodiscard]] std::string selected(const ColumnInfo& column, const std::string& name);
// Appends that text as a value. Returns false if it is none of the column's type.
[[nodiscard]] bool put_from_text(std::string& row, const ColumnInfo& column, std::string_view text);

struct CalendarFields {
  unsigned year = 0;
  unsigned month = 0;
  unsigned day = 0;
  std::int64_t micros = 0;  // Since midnight.
};

// A date that no calendar has, such as 0000-00-00, is kept as text of Kind::kOther.
void put_calendar(std::string& row, Kind kind, const CalendarFields& fields);
// Drops zeros in front, and the sign of zero.
void put_decimal(std::string& row, std::string_view digits);
// Zero has no sign, as not every server prints it.
void put_float(std::string& row, Kind kind, double real);
// MariaDB's INET4 and INET6.
void put_address(std::string& row, std::string_view bytes);

}  // namespace tailrace::db::mysql
