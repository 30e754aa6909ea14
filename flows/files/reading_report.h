#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace tailrace::flows {

// Why a row of a file is no row of the flow.
enum class LeftOut : std::uint8_t { kEmpty, kRepeatedHeader, kTitle, kSkipped };

// Logs what a step has guessed about its files, and which of their rows it has left out.
class ReadingReport {
 public:
  explicit ReadingReport(std::string step) : step_(std::move(step)) {}

  void begin_file(std::string file);
  // `guess` is best written as the option that would settle it. One that the file has had is passed over.
  void add_guess(const std::string& guess);
  // Logs the guesses that are new. A file with the same ones as the file before is only counted.
  void log_guesses();
  void leave_out(LeftOut why, std::uint64_t line);
  // Comes once, after the last file or a failure.
  void log_totals(bool with_rows) const;

  [[nodiscard]] std::uint64_t rows_left_out() const;

 private:
  struct Tally {
    std::uint64_t rows = 0;
    std::string first_place;
  };

  std::string step_;
  std::string file_;
  std::vector<std::string> guesses_;
  std::size_t guesses_logged_ = 0;
  std::vector<std::string> earlier_guesses_;
  std::uint64_t files_alike_ = 0;
  std::array<Tally, 4> tallies_;
};

}  // namespace tailrace::flows
