#include "flows/files/spelling.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "base/text.h"
#include "model/calendar.h"
#include "transform/expression/frame.h"

namespace tailrace::flows {
namespace {

using transform::BadValue;

constexpr std::string_view kDigits = "0123456789";
constexpr std::size_t kLongestSpelling = 200;
// Where more values than this fit both readings for each that fits one, those few may be typos.
constexpr std::size_t kMostAmbiguousPerProof = 20;

bool take_start(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text = trim_blanks(text.substr(start.size()));
  return true;
}

bool take_end(std::string_view& text, std::string_view end) {
  if (!text.ends_with(end)) return false;
  text = trim_blanks(text.substr(0, text.size() - end.size()));
  return true;
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of(kDigits));
  text.remove_prefix(digits.size());
  return digits;
}

// Runs of digits, and the marks between them. A blank or an apostrophe counts as ' '.
struct NumberParts {
  bool is_negative = false;
  std::vector<std::string_view> runs;
  std::string marks;
  std::string_view exponent;

  static std::optional<NumberParts> of(std::string_view text) {
    NumberParts parts;
    if (text.size() > kLongestSpelling) return std::nullopt;
    parts.is_negative = text.ends_with(')') && take_start(text, "(") && take_end(text, ")");
    const auto take_sign = [&] {
      parts.is_negative =
          parts.is_negative || take_start(text, "-") || take_start(text, "−") || take_end(text, "-");
    };
    if (!take_start(text, "+")) take_sign();
    std::ranges::any_of(std::array{"$", "€", "£", "¥"},
                        [&](const char* sign) { return take_start(text, sign) || take_end(text, sign); });
    take_sign();
    for (parts.runs.push_back(take_digits(text)); !text.empty(); parts.runs.push_back(take_digits(text))) {
      if (text[0] == 'e' || text[0] == 'E') {
        parts.exponent = text;
        break;
      }
      constexpr std::array<std::string_view, 7> kMarks = {".", ",", " ", "'", "’", "\u00a0", "\u202f"};
      const auto* const mark =
          std::ranges::find_if(kMarks, [&](std::string_view each) { return text.starts_with(each); });
      if (mark == kMarks.end()) return std::nullopt;
      parts.marks += mark - kMarks.begin() < 2 ? text[0] : ' ';
      text.remove_prefix(mark->size());
    }
    return parts;
  }

  // Whether it is a number if `mark` is the decimal one. Groups have three digits; in India, all but the last
  // have two.
  [[nodiscard]] bool fits(char mark) const {
    const std::size_t groups = marks.size() - (marks.ends_with(mark) ? 1 : 0);
    if (groups == 0) return true;
    bool is_sound = marks[0] != mark && !runs[0].empty() && runs[0].size() <= 3 && runs[0][0] != '0' &&
                    runs[groups].size() == 3;
    for (std::size_t at = 1; at < groups; ++at)
      is_sound = is_sound && marks[at] == marks[0] && (runs[at].size() == 3 || runs[at].size() == 2);
    return is_sound;
  }

  // 0 if either could be, or neither.
  [[nodiscard]] char proven_mark() const {
    if (fits('.') == fits(',')) return 0;
    return fits('.') ? '.' : ',';
  }
  [[nodiscard]] bool is_ambiguous() const {
    return marks.size() == 1 && marks[0] != ' ' && fits('.') && fits(',');
  }
};

int month_named(std::string_view word) {
  constexpr std::array<std::string_view, 12> kMonths = {"january",   "february", "march",    "april",
                                                        "may",       "june",     "july",     "august",
                                                        "september", "october",  "november", "december"};
  const auto* const found = std::ranges::find_if(
      kMonths, [&](std::string_view each) { return word.size() >= 3 && each.starts_with(word); });
  return found == kMonths.end() ? 0 : static_cast<int>(found - kMonths.begin()) + 1;
}

bool is_filler(std::string_view word) {
  constexpr std::array<std::string_view, 7> kDays = {"monday", "tuesday",  "wednesday", "thursday",
                                                     "friday", "saturday", "sunday"};
  return word == "st" || word == "nd" || word == "rd" || word == "th" || word == "of" ||
         std::ranges::any_of(
             kDays, [&](std::string_view each) { return word.size() >= 3 && each.starts_with(word); });
}

// The three parts of a date, in the order in which they are written.
struct DateParts {
  std::vector<std::string> numbers;
  int month = 0;  // If it is named.
  bool has_points = false;
  std::string_view rest;

  static std::optional<DateParts> of(std::string_view text) {
    DateParts parts;
    while (parts.numbers.size() + (parts.month > 0 ? 1 : 0) < 3) {
      if (text.empty() || text.size() > kLongestSpelling || !parts.take(text)) return std::nullopt;
    }
    take_start(text, "日");
    parts.rest = text.substr(std::min(text.find_first_not_of(" ,T"), text.size()));
    return parts;
  }

  bool take(std::string_view& text) {
    if (const std::string_view digits = take_digits(text); !digits.empty()) {
      if (numbers.empty() && digits.size() == 8) {
        numbers = {std::string(digits.substr(0, 4)), std::string(digits.substr(4, 2)),
                   std::string(digits.substr(6))};
      } else {
        numbers.emplace_back(digits);
      }
      return digits.size() <= 4 || numbers.size() == 3;
    }
    const auto is_letter = [](unsigned char each) { return std::isalpha(each) != 0; };
    const std::string word = lower_case({text.begin(), std::ranges::find_if_not(text, is_letter)});
    text.remove_prefix(word.size());
    if (!word.empty()) return is_filler(word) || (month == 0 && (month = month_named(word)) > 0);
    has_points = has_points || text[0] == '.';
    return std::ranges::any_of(std::array{"-", "/", ".", ",", " ", "年", "月"},
                               [&](const char* each) { return take_start(text, each); });
  }

  [[nodiscard]] int number(std::size_t at) const { return parse_number<int>(numbers[at]).value_or(0); }
  [[nodiscard]] bool needs_order() const { return month == 0 && numbers[0].size() <= 2; }
  // Nobody writes the month first with points.
  [[nodiscard]] DateOrder proven_order() const {
    if (!needs_order() || numbers[2].size() != 4) return DateOrder::kUnknown;
    if (number(1) > 12) return DateOrder::kMonthFirst;
    return number(0) > 12 || has_points ? DateOrder::kDayFirst : DateOrder::kUnknown;
  }
};

}  // namespace

std::string_view trim_blanks(std::string_view text) {
  constexpr std::string_view kFixed = "\u00a0";
  const auto is_blank = [](char each) { return each == ' ' || each == '\t' || each == '\r' || each == '\n'; };
  while (!text.empty() && (is_blank(text.front()) || text.starts_with(kFixed)))
    text.remove_prefix(is_blank(text.front()) ? 1 : 2);
  while (!text.empty() && (is_blank(text.back()) || text.ends_with(kFixed)))
    text.remove_suffix(is_blank(text.back()) ? 1 : 2);
  return text;
}

void NumberSpelling::Evidence::add(std::string_view text) {
  if (first.empty()) first = text;
  is_varied = is_varied || text != first;
}

void NumberSpelling::learn(std::string_view text, bool is_whole) {
  const std::optional<NumberParts> parts = is_given_ ? std::nullopt : NumberParts::of(text);
  if (!parts) return;
  const char proven = parts->proven_mark();
  if (is_whole) {
    whole_commas_ += proven == ',' ? 1 : 0;
  } else if (proven == 0) {
    ambiguous_ += parts->is_ambiguous() ? 1 : 0;
  } else {
    evidence_for(proven).add(text);
    ++evidence_for(proven).count;
    if (mark_ == 0 || evidence_for(proven).count > evidence_for(mark_).count) mark_ = proven;
  }
}

bool NumberSpelling::is_settled() const {
  const Evidence& own = mark_ == ',' ? commas_ : points_;
  const Evidence& other = mark_ == ',' ? points_ : commas_;
  return is_given_ ||
         (own.is_varied && other.first.empty() && ambiguous_ <= kMostAmbiguousPerProof * own.count);
}

char NumberSpelling::mark_for_ambiguous(std::string_view text, bool is_whole) {
  if (is_settled()) return mark_;
  // Programs write 1.234 this way, but not 1.234 €.
  if (assumes_point() && !is_whole && text.find_first_not_of("0123456789.+-") == std::string_view::npos)
    return mark_ = '.';
  throw BadValue(
      fmt::format(R"(its {} may be a decimal mark or may group digits; say which with decimal = "." or ",")",
                  text.find(',') == std::string_view::npos ? "point" : "comma"));
}

char NumberSpelling::mark_for_proven(char proven, std::string_view text, bool is_whole) {
  if (!is_given_ && !is_whole) {
    evidence_for(proven).add(text);
    if (mark_ == 0) mark_ = proven;
  }
  if (mark_ != 0 && mark_ != proven)
    throw BadValue(fmt::format(R"(the file's decimal mark is "{}", and it has another)", mark_));
  if (is_whole && proven == ',' && whole_commas_ < 2 && !is_settled())
    throw BadValue(R"(its comma may be a typo or a decimal mark; for the latter, write decimal = ",")");
  return proven;
}

std::string_view NumberSpelling::plain(std::string_view text, bool is_whole, std::string& scratch) {
  const bool takes_point = mark_ == '.' && !is_whole && (assumes_point() || is_settled());
  const auto is_usual = [&](char each) {
    return (each >= '0' && each <= '9') || (each == '.' && takes_point);
  };
  if (std::ranges::all_of(text.substr(text.starts_with('-') ? 1 : 0), is_usual)) return text;
  const std::optional<NumberParts> parts = NumberParts::of(text);
  if (!parts) return text;
  char mark = '.';
  if (parts->is_ambiguous()) {
    mark = mark_for_ambiguous(text, is_whole);
  } else if (parts->proven_mark() != 0) {
    mark = mark_for_proven(parts->proven_mark(), text, is_whole);
  } else if (!parts->fits(mark)) {
    return text;
  }
  scratch = parts->is_negative ? "-" : "";
  for (std::size_t at = 0; at < parts->runs.size(); ++at)
    (at > 0 && parts->marks[at - 1] == mark ? scratch += '.' : scratch) += parts->runs[at];
  return scratch += parts->exponent;
}

void DateSpelling::learn(std::string_view text) {
  const std::optional<DateParts> parts = is_given_ ? std::nullopt : DateParts::of(text);
  if (!parts || !parts->needs_order()) return;
  ++(parts->proven_order() == DateOrder::kUnknown ? ambiguous_ : proofs_);
  note(parts->proven_order());
}

void DateSpelling::note(DateOrder proven) {
  if (order_ == DateOrder::kUnknown) order_ = proven;
  if (proven != DateOrder::kUnknown && proven != order_) is_disputed_ = true;
}

std::string_view DateSpelling::plain(std::string_view text, std::string& scratch) {
  const std::optional<DateParts> parts = DateParts::of(text);
  if (!parts) return text;
  if (!is_given_) note(parts->proven_order());
  const bool is_year_first = parts->numbers[0].size() == 4;
  if (!is_year_first && parts->numbers.back().size() != 4)
    throw BadValue(R"(its year has no century; give the field a format, such as "DD.MM.YY")");
  int day = parts->number(is_year_first ? parts->numbers.size() - 1 : 0);
  int month = parts->month > 0 ? parts->month : parts->number(1);
  const bool is_doubtful = is_disputed_ || (proofs_ < 2 && ambiguous_ > kMostAmbiguousPerProof);
  if (parts->needs_order() && day != month &&
      (order_ == DateOrder::kUnknown || (is_doubtful && std::max(day, month) <= 12)))
    throw BadValue(R"(its day or its month may come first; say which with date_order = "dmy" or "mdy")");
  if (parts->needs_order() && order_ == DateOrder::kMonthFirst) std::swap(day, month);
  scratch =
      fmt::format("{}-{:02}-{:02}", is_year_first ? parts->numbers[0] : parts->numbers.back(), month, day);
  if (!parts->rest.empty()) scratch += " " + plain_time(parts->rest);
  return scratch;
}

std::optional<double> serial_number(std::string_view text) {
  std::string_view rest = text;
  const std::string_view days = take_digits(rest);
  if (days.empty() || days.size() > 5) return std::nullopt;
  if (rest.empty()) return parse_number<double>(days);
  // 1.3 is more likely a date without its year.
  const bool has_fraction = (rest[0] == '.' || rest[0] == ',') && (days == "0" || days.size() == 5);
  if (!has_fraction || rest.find_first_not_of(kDigits, 1) != std::string_view::npos) return std::nullopt;
  return parse_number<double>(fmt::format("{}.{}", days, rest.substr(1)));
}

std::int64_t serial_micros(double days) { return std::llround(days * 86'400'000) * 1000; }

Value serial_date(double days, bool counts_from_1904) {
  // Day 60 is a 29 February 1900 that never was.
  const std::int64_t days_to_2000 = counts_from_1904 ? 35'064 : 36'526 - (days < 60 ? 1 : 0);
  const std::int64_t micros = serial_micros(days) - (days_to_2000 * kMicrosPerDay);
  return micros % kMicrosPerDay == 0 ? Value::of(Kind::kDate, micros / kMicrosPerDay)
                                     : Value::of(Kind::kTimestamp, micros);
}

std::string_view half_width(std::string_view text, std::string& scratch) {
  // U+FF01 to U+FF3F stand for U+0021 to U+005F.
  constexpr std::string_view kLead = "\xef\xbc";
  if (text.find(kLead) == std::string_view::npos) return text;
  scratch = text;
  for (std::size_t at = 0; (at = scratch.find(kLead, at)) < scratch.size() - kLead.size(); ++at)
    scratch.replace(at, 3, 1, static_cast<char>(static_cast<unsigned char>(scratch[at + 2]) - 0x60));
  return scratch;
}

bool has_digit(std::string_view text) { return text.find_first_of(kDigits) != std::string_view::npos; }

bool looks_like_number(std::string_view text) {
  return has_digit(text.substr(std::min(text.find_first_not_of(" +-($."), text.size()), 1));
}

std::string plain_time(std::string_view text) {
  std::string_view rest = text;
  int hour = parse_number<int>(take_digits(rest)).value_or(-1);
  const std::string_view minutes = rest.substr(0, rest.find_first_not_of("0123456789:.,"));
  std::string tail = lower_case(rest.substr(minutes.size()));
  std::erase_if(tail, [](char each) { return each == ' ' || each == '.' || (each & 0x80) != 0; });
  const bool has_half = tail.starts_with("am") || tail.starts_with("pm");
  if (hour < 0 || (has_half ? hour == 0 || hour > 12 : minutes.empty())) return std::string(text);
  if (has_half) hour = (hour % 12) + (tail[0] == 'p' ? 12 : 0);
  tail.erase(0, has_half ? 2 : 0);
  if (tail.starts_with("utc") || tail.starts_with("gmt")) tail.replace(0, 3, tail.size() == 3 ? "z" : "");
  std::string plain =
      fmt::format("{:02}{}{}", hour, minutes.empty() ? ":00" : minutes, tail == "z" ? "Z" : tail);
  std::ranges::replace(plain, ',', '.');
  return plain;
}

}  // namespace tailrace::flows
