#include "flows/files/csv_parser.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace tailrace::flows {
namespace {

// After any apostrophes and blanks.
bool starts_like_formula(std::string_view text) {
  const std::size_t at = text.find_first_not_of("' ");
  return at != std::string_view::npos &&
         std::string_view("=+-@\t\r").find(text[at]) != std::string_view::npos;
}

}  // namespace

bool needs_guard(std::string_view text) {
  if (!starts_like_formula(text)) return false;
  if (text[0] != '+' && text[0] != '-') return true;
  const std::string_view rest = text.substr(1);
  const bool is_number = has_digit(rest) && parse_number<double>(rest);
  return !is_number && rest.find_first_not_of("0123456789 .,-/()") != std::string_view::npos;
}

bool name_needs_quotes(std::string_view name, char separator) {
  return name.empty() || trim_blanks(name) != name || needs_guard(name) ||
         name.find_first_of(kUsualSeparators) != std::string_view::npos ||
         name.find_first_of(std::string{separator, '"', '\n', '\r'}) != std::string_view::npos;
}

std::optional<std::size_t> name_to_mark(const std::vector<std::string>& names, char separator) {
  std::optional<std::size_t> second_best;
  for (std::size_t at = names.size(); at-- > 0;) {
    if (name_needs_quotes(names[at], separator)) continue;
    // Programs quote a leading ID, as Excel would take the file for SYLK.
    const bool is_often_quoted =
        names[at].find(' ') != std::string::npos || (at == 0 && names[at].starts_with("ID"));
    if (!is_often_quoted) return at;
    if (!second_best) second_best = at;
  }
  return second_best;
}

bool has_marked_header(std::span<const Sample::Record> records, char separator) {
  const auto is_needless = [&](const Cell& cell) {
    return cell.form == Cell::Form::kQuoted && !name_needs_quotes(cell.text, separator);
  };
  std::vector<std::string> names;
  for (const Cell& cell : records[0].cells) names.emplace_back(cell.text);
  const std::optional<std::size_t> marked = name_to_mark(names, separator);
  if (!marked || !is_needless(records[0].cells[*marked])) return false;
  std::ptrdiff_t needless = 0;
  for (const Sample::Record& record : records) needless += std::ranges::count_if(record.cells, is_needless);
  return needless == 1;
}

bool CsvParser::feed(std::string_view piece) {
  text_ += piece;
  return text_.size() < retry_at_ || parse(false);
}

void CsvParser::finish() { parse(true); }

bool CsvParser::parse(bool is_last) {
  std::size_t at = 0;
  while (at < text_.size()) {
    const std::size_t end = record(at, is_last);
    if (std::min(end, text_.size()) - at > kMostRecordBytes)
      throw Error(Fault::kOperatorAction,
                  fmt::format("{}: the row has more than {} MiB", line_, kMostRecordBytes >> 20U),
                  "look for a quotation mark that is never closed");
    if (end == std::string::npos) break;
    if (!visit_(line_, cells_)) return false;
    line_ += 1 + inner_lines_;
    at = end;
  }
  text_.erase(0, at);
  retry_at_ = std::min(2 * text_.size(), kMostRecordBytes);
  return true;
}

std::size_t CsvParser::past_blanks(std::size_t at) const {
  while (at < text_.size() && text_[at] == ' ' && separator_ != ' ') ++at;
  return at;
}

std::size_t CsvParser::record(std::size_t at, bool is_last) {
  const std::string_view text = text_;
  cells_.clear();
  if (!unquoted_.empty()) unquoted_.clear();
  inner_lines_ = 0;
  for (;; ++at) {
    if (cells_.size() == kMostFields)
      throw Error(Fault::kOperatorAction,
                  fmt::format("{}: the row has more than {} values", line_, kMostFields),
                  "check the separator");
    if (const std::size_t start = past_blanks(at); start < text.size() && text[start] == quote_) {
      at = quoted(start + 1, is_last);
      if (at == std::string::npos) return at;
    } else {
      const std::size_t begin = at;
      while (at < text.size() && !ends_cell(text[at])) ++at;
      cells_.push_back({text.substr(begin, at - begin)});
    }
    if (!is_last && at + 1 >= text.size()) return std::string::npos;
    if (at == text.size()) return at;
    if (text[at] != separator_) return at + (text.substr(at).starts_with("\r\n") ? 2 : 1);
  }
}

std::size_t CsvParser::quoted(std::size_t at, bool is_last) {
  const std::string_view text = text_;
  const auto unsound = [&](const char* problem) {
    return Error(
        Fault::kOperatorAction, fmt::format("{}: {}", line_ + inner_lines_, problem),
        R"(within quotes, write a quotation mark twice; if the file quotes nothing, write quote = "none")");
  };
  std::string* unquoted = nullptr;
  std::size_t end = text.find(quote_, at);
  for (; end != std::string_view::npos && end + 1 < text.size() && text[end + 1] == quote_;
       end = text.find(quote_, at)) {
    if (unquoted == nullptr) unquoted = &unquoted_.emplace_back();
    *unquoted += text.substr(at, end + 1 - at);
    at = end + 2;
  }
  if (end == std::string_view::npos && is_last) throw unsound("a quotation mark is never closed");
  if (end == std::string_view::npos) return end;
  std::string_view cell = text.substr(at, end - at);
  if (unquoted != nullptr) cell = *unquoted += cell;
  end = past_blanks(end + 1);
  if (end < text.size() && !ends_cell(text[end])) throw unsound("text follows a closing quotation mark");
  inner_lines_ += static_cast<std::uint64_t>(std::ranges::count(cell, '\n'));
  cells_.push_back({cell.substr(drops_guards_ && cell.starts_with('\'') && starts_like_formula(cell) ? 1 : 0),
                    Cell::Form::kQuoted});
  return end;
}

}  // namespace tailrace::flows
