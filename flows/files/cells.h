#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "flows/files/spelling.h"
#include "flows/step.h"

namespace tailrace::flows {

// A value as a file has it.
struct Cell {
  enum class Form : std::uint8_t {
    kBare,    // If it is empty, it is NULL.
    kQuoted,  // It keeps its blanks.
    kPlain,   // The file says that it is a number or a date, so no spelling applies.
    kFaulty,  // A formula has failed.
  };

  std::string_view text;
  Form form = Form::kBare;

  [[nodiscard]] bool is_empty() const { return trim_blanks(text).empty(); }
};

using Cells = std::span<const Cell>;

// A cell that is no value of its field.
class BadCell : public BadValue {
 public:
  BadCell(const std::string& message, std::string field, std::string word)
      : BadValue(message), field_(std::move(field)), word_(std::move(word)) {}
  [[nodiscard]] const std::string& field() const { return field_; }
  // The cell, if it has a word such as "n/a" where no text belongs.
  [[nodiscard]] const std::string& word() const { return word_; }

 private:
  std::string field_;
  std::string word_;
};

// Reads cells as the values of fields, by the options formats, decimal, date_order, serial_dates, null and
// trim.
class CellReader {
 public:
  // With `more` in front.
  static std::vector<config::OptionSpec> options(std::vector<config::OptionSpec> more);

  CellReader(const Setup& setup, Fields fields);

  [[nodiscard]] const Fields& fields() const { return fields_; }
  // Forgets what it has learnt of another file's spelling.
  void begin_file(bool doubts_point = false);
  // Looks ahead. There is one cell for each field.
  void learn(Cells cells);
  // Appends the values, which last until the next call. Throws BadCell.
  void read(Cells cells, std::vector<Value>& values);
  // What it has concluded so far that no option has said.
  [[nodiscard]] std::vector<std::string> guesses() const;

 private:
  Value value_of(std::size_t at, const Cell& cell);
  Value number_of(const ValueType& type, const Cell& cell, std::string_view text);
  Value time_of(std::size_t at, std::string_view text);
  Value serial_of(std::size_t at, double days);

  const config::Options& options_;
  Fields fields_;
  std::vector<std::function<Value(Frame&)>> formats_;  // Each reads slot 0. Most are empty.
  std::vector<std::string> nulls_;
  bool trims_;
  NumberSpelling numbers_;
  std::vector<DateSpelling> dates_;
  std::string narrowed_;
  Frame frame_;
};

}  // namespace tailrace::flows
