// to_char, to_date and to_timestamp, with masks such as 'DD.MM.YYYY HH24:MI'.

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "transform/expression/civil.h"
#include "transform/expression/function.h"
#include "transform/expression/unicode.h"

namespace tailrace::transform {
namespace {

enum class Field : std::uint8_t {
  kLiteral,
  kYear,
  kShortYear,
  kQuarter,
  kMonth,
  kMonthName,
  kDay,
  kDayOfYear,
  kDayName,
  kHour,
  kShortHour,
  kHalfOfDay,
  kMinute,
  kSecond,
  kFraction,
  kOffset,
};

struct Code {
  std::string_view spelling;
  Field field = Field::kLiteral;
  std::size_t width = 0;  // Digits, or the letters of a short name.
};

// The longer ones first.
constexpr std::array kCodes = {
    Code{"month", Field::kMonthName},   Code{"yyyy", Field::kYear, 4},     Code{"hh24", Field::kHour, 2},
    Code{"hh12", Field::kShortHour, 2}, Code{"mon", Field::kMonthName, 3}, Code{"ddd", Field::kDayOfYear, 3},
    Code{"day", Field::kDayName},       Code{"yy", Field::kShortYear, 2},  Code{"mm", Field::kMonth, 2},
    Code{"dd", Field::kDay, 2},         Code{"dy", Field::kDayName, 3},    Code{"hh", Field::kShortHour, 2},
    Code{"mi", Field::kMinute, 2},      Code{"ss", Field::kSecond, 2},     Code{"ms", Field::kFraction, 3},
    Code{"us", Field::kFraction, 6},    Code{"am", Field::kHalfOfDay},     Code{"pm", Field::kHalfOfDay},
    Code{"of", Field::kOffset},         Code{"q", Field::kQuarter, 1}};

constexpr std::array<std::string_view, 12> kMonthNames = {"january",   "february", "march",    "april",
                                                          "may",       "june",     "july",     "august",
                                                          "september", "october",  "november", "december"};
constexpr std::array<std::string_view, 7> kDayNames = {"monday", "tuesday",  "wednesday", "thursday",
                                                       "friday", "saturday", "sunday"};
constexpr std::array<std::string_view, 2> kHalves = {"am", "pm"};

struct MaskPiece {
  Code code;
  std::string text;  // As it was written.
  bool is_padded = true;
};

bool is_numeral(const Code& code) {
  return code.width > 0 && code.field != Field::kMonthName && code.field != Field::kDayName;
}

std::span<const std::string_view> names_of(Field field) {
  if (field == Field::kMonthName) return kMonthNames;
  return field == Field::kDayName ? std::span<const std::string_view>(kDayNames) : kHalves;
}

class TimeMask {
 public:
  explicit TimeMask(const Call& call) : at_(call.arguments[1].at) {
    for (std::string_view rest = call.literal(1, "the mask"); !rest.empty();)
      pieces_.push_back(take_piece(rest));
    if (count(Field::kShortHour) > 0 && count(Field::kHalfOfDay) == 0)
      throw Mistake(at_, "HH counts to 12, and the mask has no AM",
                    "write HH24 for the hour, and MI for the minute");
    if (count(Field::kMonth) > 1)
      throw Mistake(at_, "the mask has MM twice", "MM is the month, and MI the minute");
  }

  [[nodiscard]] const std::vector<MaskPiece>& pieces() const { return pieces_; }
  [[nodiscard]] std::ptrdiff_t count(Field field) const {
    return std::ranges::count(pieces_, field, [](const MaskPiece& each) { return each.code.field; });
  }

 private:
  MaskPiece take_piece(std::string_view& rest) const {
    const auto take = [&](std::size_t length) {
      return std::string(std::exchange(rest, rest.substr(length)).substr(0, length));
    };
    if (const std::size_t end = rest.find('"', 1); rest[0] == '"' && end != std::string_view::npos)
      return {.text = take(end + 1).substr(1, end - 1)};
    if (std::isalpha(static_cast<unsigned char>(rest[0])) == 0) return {.text = take(1)};
    const bool is_padded = lower_case(rest.substr(0, 2)) != "fm";
    if (!is_padded) take(2);
    for (const Code& code : kCodes) {
      if (lower_case(rest.substr(0, code.spelling.size())) == code.spelling)
        return {code, take(code.spelling.size()), is_padded};
    }
    if (rest.starts_with('T')) return {.text = take(1)};
    throw Mistake(
        at_, fmt::format(R"(the mask has no code "{}")", first_characters(rest, 4)),
        R"(choose from YYYY, YY, Q, MM, Mon, Month, DD, DDD, Dy, Day, HH24, HH12, AM, MI, SS, MS, US and OF; put other letters in "double quotes")");
  }

  std::size_t at_;
  std::vector<MaskPiece> pieces_;
};

std::int64_t value_of(const Code& code, const Civil& civil) {
  const std::int64_t hour = civil.micros / kMicrosPerHour;
  switch (code.field) {
    case Field::kYear:
      return civil.year;
    case Field::kShortYear:
      return civil.year % 100;
    case Field::kQuarter:
      return (civil.month + 2) / 3;
    case Field::kMonth:
    case Field::kMonthName:
      return civil.month;
    case Field::kDay:
      return civil.day;
    case Field::kDayOfYear:
      return civil.day_of_year();
    case Field::kDayName:
      return civil.weekday();
    case Field::kHour:
      return hour;
    case Field::kShortHour:
      return ((hour + 11) % 12) + 1;
    case Field::kHalfOfDay:
      return hour % 24 < 12 ? 1 : 2;
    case Field::kMinute:
      return civil.micros / kMicrosPerSecond / 60 % 60;
    case Field::kSecond:
      return civil.micros / kMicrosPerSecond % 60;
    default:
      return civil.micros % kMicrosPerSecond / (code.width == 3 ? 1000 : 1);
  }
}

void put_piece(std::string& out, const MaskPiece& piece, const Civil& civil) {
  const Code& code = piece.code;
  if (code.field == Field::kLiteral || code.field == Field::kOffset) {
    out += code.field == Field::kOffset ? "+00" : piece.text;
  } else if (is_numeral(code)) {
    fmt::format_to(std::back_inserter(out), "{:0{}}", value_of(code, civil),
                   piece.is_padded ? code.width : 1);
  } else {
    const std::string_view name = names_of(code.field)[static_cast<std::size_t>(value_of(code, civil) - 1)];
    const Case shouted = piece.text[1] < 'a' ? Case::kUpper : Case::kTitle;
    put_in_case(out, name.substr(0, code.width > 0 ? code.width : name.size()),
                piece.text[0] < 'a' ? shouted : Case::kLower);
  }
}

Body format_time(Call& call) {
  return [mask = TimeMask(call)](Arguments in, Frame& frame) {
    const Civil civil = Civil::of(in[0]);
    if (civil.year < 1 || civil.micros < 0)
      throw BadValue("no mask shows a date before the year 1, or a negative time");
    std::string& out = frame.text();
    for (const MaskPiece& piece : mask.pieces()) put_piece(out, piece, civil);
    return frame.made(Kind::kText, out);
  };
}

class MaskReader {
 public:
  explicit MaskReader(std::string_view text) : rest_(text) {}

  Value read(const TimeMask& mask, Kind kind) {
    const std::vector<MaskPiece>& pieces = mask.pieces();
    skip_spaces();
    for (std::size_t at = 0; at < pieces.size(); ++at) {
      // Between two numbers, only their widths tell where one ends.
      const bool is_joined = (at > 0 && is_numeral(pieces[at - 1].code)) ||
                             (at + 1 < pieces.size() && is_numeral(pieces[at + 1].code));
      take(pieces[at], is_joined);
    }
    skip_spaces();
    demand(rest_.empty() && civil_.year > 0);
    std::int64_t days = civil_.days();
    if (mask.count(Field::kDayOfYear) > 0) {
      days = Civil{civil_.year}.days() + day_of_year_ - 1;
      demand(Civil::of(checked_date(days)).year == civil_.year);
    }
    const std::int64_t micros =
        clock_micros(hour_ + (is_afternoon_ && hour_ < 12 ? 12 : 0), minute_, micros_);
    return kind == Kind::kDate ? checked_date(days) : checked_timestamp(kind, days, micros - offset_);
  }

 private:
  static void demand(bool holds) {
    if (!holds) throw BadValue("a text does not fit the mask of its date");
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size())); }

  bool skip(std::string_view wanted) {
    const bool is_there = lower_case(rest_.substr(0, wanted.size())) == lower_case(wanted);
    if (is_there) rest_.remove_prefix(wanted.size());
    return is_there;
  }

  std::string digits(std::size_t least, std::size_t most) {
    std::string run(rest_.substr(0, std::min(rest_.find_first_not_of("0123456789"), most)));
    demand(run.size() >= least && skip(run));
    return run;
  }

  int number(std::size_t least, std::size_t most) {
    return parse_number<int>(digits(least, most)).value_or(0);
  }

  int name(const Code& code) {
    const std::span<const std::string_view> names = names_of(code.field);
    const auto found = std::ranges::find_if(
        names, [&](std::string_view each) { return skip(each) || skip(each.substr(0, 3)); });
    demand(found != names.end());
    return static_cast<int>(found - names.begin()) + 1;
  }

  void take_offset() {
    if (skip("Z")) return;
    const int sign = skip("-") ? -1 : 1;
    demand(sign < 0 || skip("+"));
    const int hours = number(2, 2);
    const bool has_minutes = skip(":") || (!rest_.empty() && rest_[0] >= '0' && rest_[0] <= '9');
    offset_ = sign * clock_micros(hours, has_minutes ? number(2, 2) : 0, 0);
  }

  void take(const MaskPiece& piece, bool is_joined) {
    const Code& code = piece.code;
    if (code.field == Field::kLiteral) {
      demand(skip(piece.text) || piece.text == " ");
      if (piece.text == " ") skip_spaces();
    } else if (code.field == Field::kOffset) {
      take_offset();
    } else if (code.field == Field::kFraction) {
      micros_ += parse_number<int>((digits(1, code.width) + "00000").substr(0, 6)).value_or(0);
    } else {
      const bool is_whole = is_joined || code.field == Field::kYear || code.field == Field::kShortYear;
      set(code.field, is_numeral(code) ? number(is_whole ? code.width : 1, code.width) : name(code));
    }
  }

  void set(Field field, int value) {
    constexpr int kFirstOfLastCentury = 70;
    if (field == Field::kYear) civil_.year = value;
    if (field == Field::kShortYear) civil_.year = value + (value < kFirstOfLastCentury ? 2000 : 1900);
    if (field == Field::kMonth || field == Field::kMonthName) civil_.month = value;
    if (field == Field::kDay) civil_.day = value;
    if (field == Field::kDayOfYear) day_of_year_ = value;
    if (field == Field::kHour) hour_ = value;
    if (field == Field::kShortHour) hour_ = value >= 1 && value <= 12 ? value % 12 : 99;
    if (field == Field::kHalfOfDay) is_afternoon_ = value == 2;
    if (field == Field::kMinute) minute_ = value;
    if (field == Field::kSecond) micros_ += value * kMicrosPerSecond;
  }

  std::string_view rest_;
  Civil civil_;
  int day_of_year_ = 0;
  int hour_ = 0;
  bool is_afternoon_ = false;
  int minute_ = 0;
  std::int64_t micros_ = 0;
  std::int64_t offset_ = 0;
};

Body parse_time(Call& call) {
  const TimeMask mask(call);
  if (mask.count(Field::kYear) + mask.count(Field::kShortYear) == 0 || mask.count(Field::kQuarter) > 0)
    throw Mistake(call.arguments[1].at, "this mask cannot be read as a date",
                  "it needs YYYY or YY, and cannot have Q");
  if (call.result.kind == Kind::kTimestamp && mask.count(Field::kOffset) > 0)
    call.result = {Kind::kTimestampTz};
  return [mask, kind = call.result.kind](Arguments in, Frame&) {
    return MaskReader(in[0].bytes).read(mask, kind);
  };
}

}  // namespace

std::vector<Function> time_mask_functions() {
  using enum Kind;
  return {prepared("to_char", kText, {kTimestamp, kText}, format_time),
          prepared("to_char", kText, {kTimestampTz, kText}, format_time),
          prepared("to_char", kText, {kTime, kText}, format_time),
          prepared("to_date", kDate, {kText, kText}, parse_time),
          prepared("to_timestamp", kTimestamp, {kText, kText}, parse_time)};
}

}  // namespace tailrace::transform
