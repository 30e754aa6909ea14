#include "flows/files/reading_report.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"

namespace tailrace::flows {

void ReadingReport::begin_file(std::string file) {
  file_ = std::move(file);
  earlier_guesses_ = std::exchange(guesses_, {});
  guesses_logged_ = 0;
}

void ReadingReport::add_guess(const std::string& guess) {
  if (std::ranges::find(guesses_, guess) == guesses_.end()) guesses_.push_back(guess);
}

void ReadingReport::log_guesses() {
  if (guesses_logged_ == guesses_.size()) return;
  if (guesses_logged_ == 0 && guesses_ == earlier_guesses_) {
    ++files_alike_;
  } else {
    log::info(
        fmt::format(R"(step "{}": {}: guessed {})", step_, file_,
                    join({guesses_.begin() + static_cast<std::ptrdiff_t>(guesses_logged_), guesses_.end()})));
  }
  guesses_logged_ = guesses_.size();
}

void ReadingReport::leave_out(LeftOut why, std::uint64_t line) {
  Tally& tally = tallies_.at(static_cast<std::size_t>(why));
  if (tally.rows++ == 0) tally.first_place = fmt::format("{}:{}", file_, line);
}

void ReadingReport::log_totals(bool with_rows) const {
  // In the order of LeftOut.
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kWords = {
      {{"empty row(s)", "; keep_empty_rows = true keeps them"},
       {"row(s) that equal the header", "; keep_repeated_headers = true keeps them"},
       {"row(s) above the header", "; skip settles where the header is"},
       {"row(s) that the options skip", ""}}};
  if (files_alike_ > 0)
    log::info(fmt::format(R"(step "{}": {} more file(s) had the same guesses as the one before)", step_,
                          files_alike_));
  for (std::size_t at = 0; with_rows && at < tallies_.size(); ++at) {
    if (tallies_.at(at).rows == 0) continue;
    log::info(fmt::format(R"(step "{}": left out {} {}, the first at {}{})", step_, tallies_.at(at).rows,
                          kWords.at(at).first, tallies_.at(at).first_place, kWords.at(at).second));
  }
}

std::uint64_t ReadingReport::rows_left_out() const {
  std::uint64_t rows = 0;
  for (const Tally& tally : tallies_) rows += tally.rows;
  return rows;
}

}  // namespace tailrace::flows
