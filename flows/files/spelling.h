#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "model/value.h"

// Numbers and dates as people write them. What could be read in two ways throws BadValue, until other values
// of the file or an option have settled it, and again once two values disagree.
namespace tailrace::flows {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

class NumberSpelling {
 public:
  // `mark` is the decimal mark, or 0 if it is not known. With `doubts_point`, 1.234 may be a whole number.
  explicit NumberSpelling(char mark = 0, bool doubts_point = false)
      : mark_(mark), is_given_(mark != 0), doubts_point_(doubts_point) {}

  // Looks ahead at a value. One of a field of whole numbers proves nothing about the other fields.
  void learn(std::string_view text, bool is_whole);
  // The number with only a sign, digits and a point. It may borrow `scratch`. Other text stays as it is.
  std::string_view plain(std::string_view text, bool is_whole, std::string& scratch);
  // 0 if it was given, or no value has needed one.
  [[nodiscard]] char guessed_mark() const { return is_given_ ? '\0' : mark_; }

 private:
  // The values that fit only one mark.
  struct Evidence {
    std::size_t count = 0;  // Of those looked ahead at.
    std::string first;
    bool is_varied = false;

    void add(std::string_view text);
  };

  [[nodiscard]] Evidence& evidence_for(char mark) { return mark == ',' ? commas_ : points_; }
  // Whether values that fit both marks may be read by mark_.
  [[nodiscard]] bool is_settled() const;
  [[nodiscard]] bool assumes_point() const { return !doubts_point_ && commas_.first.empty(); }
  char mark_for_ambiguous(std::string_view text, bool is_whole);
  char mark_for_proven(char proven, std::string_view text, bool is_whole);

  char mark_;  // The one that most values have.
  bool is_given_;
  bool doubts_point_;
  Evidence points_;
  Evidence commas_;
  std::size_t ambiguous_ = 0;
  std::size_t whole_commas_ = 0;  // Such as 18,00 in a field of whole numbers.
};

enum class DateOrder : std::uint8_t { kUnknown, kDayFirst, kMonthFirst };

class DateSpelling {
 public:
  explicit DateSpelling(DateOrder order = DateOrder::kUnknown)
      : order_(order), is_given_(order != DateOrder::kUnknown) {}

  void learn(std::string_view text);
  // A date with or without a time, as ISO 8601 writes it. It may borrow `scratch`. Other text stays as it is.
  std::string_view plain(std::string_view text, std::string& scratch);
  [[nodiscard]] DateOrder guessed_order() const { return is_given_ ? DateOrder::kUnknown : order_; }

 private:
  void note(DateOrder proven);

  DateOrder order_;
  bool is_given_;
  bool is_disputed_ = false;
  // Of the values looked ahead at.
  std::size_t proofs_ = 0;
  std::size_t ambiguous_ = 0;
};

// The same for a time of day, which may have AM or PM, and a zone after that.
[[nodiscard]] std::string plain_time(std::string_view text);

// A spreadsheet keeps a date as a number of days, here of up to five digits, with the time as its fraction.
[[nodiscard]] std::optional<double> serial_number(std::string_view text);
// To the millisecond.
[[nodiscard]] std::int64_t serial_micros(double days);
// A date, or a timestamp if there is a time.
[[nodiscard]] Value serial_date(double days, bool counts_from_1904);

// With ASCII in place of the full-width digits and signs that East Asian keyboards type. It may borrow
// `scratch`.
[[nodiscard]] std::string_view half_width(std::string_view text, std::string& scratch);

[[nodiscard]] bool has_digit(std::string_view text);
// Whether it starts as a number or a date does, after any sign.
[[nodiscard]] bool looks_like_number(std::string_view text);

// Without blanks at its ends, be they of fixed width or not.
[[nodiscard]] std::string_view trim_blanks(std::string_view text);

}  // namespace tailrace::flows
