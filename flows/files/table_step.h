#pragma once

#include <functional>

#include "flows/files/file_step.h"
#include "flows/files/heading.h"
#include "flows/files/row_screen.h"

namespace tailrace::flows {

// Gets the cells of a record and the line where it starts. Returning false ends the reading.
using VisitCells = std::function<bool(std::uint64_t line, Cells)>;

// Reads files that have a header and columns.
class TableStep : public FileStep {
 public:
  static std::vector<config::OptionSpec> options(std::vector<config::OptionSpec> more);

  [[nodiscard]] std::optional<std::uint64_t> rows_left_out() const override {
    return report().rows_left_out();
  }

 protected:
  TableStep(const Setup& setup, bool pads);
  // Comes last in the constructor of a subclass.
  void declare_columns(const Setup& setup);

  virtual void each_record(const std::filesystem::path& file, const VisitCells& visit) = 0;

  // Throws if the file allows another reading than a header that was found without fields.
  virtual void check_title(const Heading& /*heading*/, const Sample& /*sample*/) const {}
  // Whether the first record, the header, says that each record below it is data.
  [[nodiscard]] virtual bool is_marked(std::span<const Sample::Record> /*records*/) const { return false; }

  // The names that the file's header must have. Empty if it may have any.
  [[nodiscard]] std::vector<std::string> wanted_in(const std::filesystem::path& file) const;
  // A visitor that fills `sample`, without the skipped lines and the empty ones.
  [[nodiscard]] VisitCells sampler(Sample& sample) const;
  [[nodiscard]] bool has_header() const { return has_header_; }
  [[nodiscard]] std::uint64_t skipped_lines() const { return skipped_; }

 private:
  void read_file(const std::filesystem::path& file) override;
  [[nodiscard]] std::string hint_for(std::uint64_t line) const override;
  Heading heading_of(const std::filesystem::path& file);
  // For a step without fields.
  void check_guess(const Heading& heading, const Sample& sample) const;
  void note_header(const Heading& heading, std::uint64_t line);
  void add_line(const Heading& heading, std::uint64_t line, Cells cells, bool is_total);

  std::vector<std::string> wanted_;
  bool has_header_;
  bool pads_;
  std::uint64_t skipped_;
  RowScreen::Settings screen_settings_;
  std::vector<Cell> picked_;
  // Of the data in the file that is being read. The last is 0 until the file has ended.
  std::uint64_t first_line_ = 0;
  std::uint64_t last_line_ = 0;
};

}  // namespace tailrace::flows
