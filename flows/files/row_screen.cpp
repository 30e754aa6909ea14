#include "flows/files/row_screen.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace tailrace::flows {
namespace {

// Without what follows in "Total (EUR)", "Total:" and "Total 2026". It is empty if it can be no label.
std::string bare_label(std::string_view text) {
  // Every row comes here, and most start with a number.
  if (text.empty() || (text[0] >= '0' && text[0] <= '9')) return {};
  constexpr std::size_t kLongest = 20;
  constexpr std::size_t kYear = 5;
  text = trim_blanks(text.substr(0, text.find_first_of(":(")));
  if (text.size() > kYear && text.find_last_not_of("0123456789") == text.size() - kYear &&
      text[text.size() - kYear] == ' ')
    text.remove_suffix(kYear);
  return text.size() <= kLongest ? lower_case(text) : "";
}

bool is_subtotal_label(std::string_view label) {
  static constexpr auto kLabels =
      std::to_array<std::string_view>({"subtotal", "sub-total", "zwischensumme", "teilergebnis", "sous-total",
                                       "subtotaal", "subtotale", "小计", "小計"});
  return std::ranges::find(kLabels, label) != kLabels.end();
}

}  // namespace

bool is_total_label(std::string_view text) {
  // Among them are those that spreadsheets write below their tables and pivot tables.
  static constexpr auto kLabels =
      std::to_array<std::string_view>({"total",        "totals",        "grand total",   "total result",
                                       "sum",          "summe",         "gesamt",        "gesamtsumme",
                                       "gesamtbetrag", "insgesamt",     "ergebnis",      "gesamtergebnis",
                                       "totaal",       "eindtotaal",    "totale",        "totale complessivo",
                                       "totalt",       "total général", "total general", "total geral",
                                       "total ht",     "total ttc",     "suma",          "Итого",
                                       "Общий итог",   "合计",          "总计",          "合計",
                                       "總計",         "総計"});
  const std::string label = bare_label(text);
  return !label.empty() && (std::ranges::find(kLabels, label) != kLabels.end() || is_subtotal_label(label));
}

RowScreen::Settings RowScreen::Settings::of(const config::Options& options) {
  return {.skip_after_header = static_cast<std::uint64_t>(options.number("skip_after_header")),
          .skip_last = static_cast<std::uint64_t>(options.number("skip_last")),
          .keeps_empty_rows = options.flag("keep_empty_rows"),
          .keeps_repeated_headers = options.flag("keep_repeated_headers"),
          .keeps_total_row = options.flag("keep_total_row")};
}

RowScreen::RowScreen(const Settings& settings, std::size_t width, Visit visit, LeaveOut leave_out)
    : settings_(settings), width_(width), visit_(std::move(visit)), leave_out_(std::move(leave_out)) {}

void RowScreen::set_header(Cells header, bool is_marked) {
  header_.add(0, header);
  is_marked_ = is_marked;
}

void RowScreen::take(std::uint64_t line, Cells cells) {
  const bool is_empty = std::ranges::all_of(cells, &Cell::is_empty);
  if (is_empty && !settings_.keeps_empty_rows && (!is_marked_ || cells.size() != width_)) {
    leave_out_(LeftOut::kEmpty, line);
  } else if (repeats_header(cells)) {
    leave_out_(LeftOut::kRepeatedHeader, line);
    rows_skipped_ = 0;  // A file that was appended brings its own units.
  } else if (rows_skipped_ < settings_.skip_after_header) {
    ++rows_skipped_;
    leave_out_(LeftOut::kSkipped, line);
  } else {
    take_data(line, cells);
  }
}

void RowScreen::take_data(std::uint64_t line, Cells cells) {
  // A few notes may stand below a total.
  constexpr std::uint64_t kMostNotes = 3;
  if (held_.empty() && settings_.skip_last == 0 && !is_total(cells)) {
    visit_(line, cells, false);
    return;
  }
  held_.emplace_back().add(line, cells);
  while (held_.size() > settings_.skip_last) {
    const Sample::Record& oldest = held_.front().records()[0];
    if (held_.size() <= settings_.skip_last + kMostNotes + 1 && is_total(oldest.cells)) break;
    visit_(oldest.line, oldest.cells, is_subtotal(oldest.cells));
    held_.pop_front();
  }
}

void RowScreen::finish() {
  for (; !held_.empty(); held_.pop_front()) {
    const Sample::Record& record = held_.front().records()[0];
    if (held_.size() > settings_.skip_last) {
      visit_(record.line, record.cells, is_total(record.cells));
    } else {
      leave_out_(LeftOut::kSkipped, record.line);
    }
  }
}

// Files that were joined repeat their header, each with its byte-order mark. In a single column, a value may
// well equal the column's name.
bool RowScreen::repeats_header(Cells cells) const {
  if (settings_.keeps_repeated_headers || header_.records().empty() || width_ < 2) return false;
  return std::ranges::equal(cells, header_.records()[0].cells, [&](const Cell& cell, const Cell& name) {
    if (is_marked_) return cell.form == name.form && cell.text == name.text;
    const std::size_t start = cell.text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
    return trim_blanks(cell.text.substr(start)) == trim_blanks(name.text);
  });
}

// Far from the end, "Total" may well be a name. A subtotal belongs there.
bool RowScreen::is_subtotal(Cells cells) const {
  return is_total(cells) &&
         is_subtotal_label(bare_label(std::ranges::find_if_not(cells, &Cell::is_empty)->text));
}

bool RowScreen::is_total(Cells cells) const {
  if (settings_.keeps_total_row || is_marked_) return false;
  const auto label = std::ranges::find_if_not(cells, &Cell::is_empty);
  return label != cells.end() && is_total_label(label->text) &&
         std::any_of(label + 1, cells.end(), [](const Cell& cell) { return has_digit(cell.text); });
}

}  // namespace tailrace::flows
