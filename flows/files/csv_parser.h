#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flows/files/table_step.h"

namespace tailrace::flows {

constexpr std::string_view kUsualSeparators = ",;\t|";

// Takes text apart as RFC 4180 says, with any line ends, and with blanks allowed around quotes.
class CsvParser {
 public:
  static constexpr std::size_t kMostRecordBytes = std::size_t{16} << 20U;

  // With a `separator` of 0, each line is one cell. With a `quote` of 0, none is special.
  CsvParser(char separator, char quote, VisitCells visit)
      : separator_(separator), quote_(quote), visit_(std::move(visit)) {}

  // Leaves the apostrophe in front of a guarded formula.
  void keep_guards() { drops_guards_ = false; }
  // Returns false once `visit` has. Both throw an Error whose message starts with the line.
  bool feed(std::string_view piece);
  void finish();

 private:
  bool parse(bool is_last);
  // These return the place after it, or npos if that is past the text.
  std::size_t record(std::size_t at, bool is_last);
  std::size_t quoted(std::size_t at, bool is_last);
  [[nodiscard]] bool ends_cell(char each) const { return each == separator_ || each == '\n' || each == '\r'; }
  [[nodiscard]] std::size_t past_blanks(std::size_t at) const;

  char separator_;
  char quote_;
  VisitCells visit_;
  bool drops_guards_ = true;
  std::string text_;
  std::size_t retry_at_ = 0;  // A long record is not parsed anew for each piece.
  std::uint64_t line_ = 1;
  std::uint64_t inner_lines_ = 0;
  std::vector<Cell> cells_;
  std::deque<std::string> unquoted_;
};

// Whether write_csv puts an apostrophe in front: a spreadsheet would run the text as a formula, or `csv`
// would take an apostrophe of the text's own for a guard. Numbers and phone numbers need none.
[[nodiscard]] bool needs_guard(std::string_view text);

[[nodiscard]] bool name_needs_quotes(std::string_view name, char separator);

// Other programs quote all text, the text with spaces, or only what needs it. So write_csv marks a file in
// which every row is data, even one that is empty or equals the header, by quoting one name without need. To
// other programs, it is the same header. This is the place of that name, unless all need their quotes. It is
// a late one, since a program that does not know byte-order marks would keep the quotes of the first.
[[nodiscard]] std::optional<std::size_t> name_to_mark(const std::vector<std::string>& names, char separator);
// The first record is the header.
[[nodiscard]] bool has_marked_header(std::span<const Sample::Record> records, char separator);

}  // namespace tailrace::flows
