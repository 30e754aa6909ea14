#pragma once

#include <deque>
#include <filesystem>
#include <map>
#include <optional>

#include "flows/files/cells.h"
#include "flows/files/reading_report.h"

namespace tailrace::flows {

// Records that are kept to be looked at together.
class Sample {
 public:
  struct Record {
    std::uint64_t line = 0;
    std::vector<Cell> cells;
  };

  void add(std::uint64_t line, Cells cells);
  [[nodiscard]] bool is_full() const { return records_.size() >= 1000 || bytes_ >= std::size_t{4} << 20U; }
  [[nodiscard]] const std::vector<Record>& records() const { return records_; }

 private:
  std::vector<Record> records_;
  std::deque<std::string> texts_;
  std::size_t bytes_ = 0;
};

// A step that reads records from files, or from a field of its input. It looks at the first records of a file
// before it reads them, to learn how they spell numbers and dates.
class FileStep : public Step {
 public:
  // With `more`.
  static std::vector<config::OptionSpec> options(std::vector<config::OptionSpec> more);
  // The same for a step that reads documents, from files or from a field of its input.
  static config::OptionSpecs document_options(config::OptionSpecs more);
  static config::OptionSpec encoding_option();

  void take(std::size_t input, Row row) override;
  void finish() override;
  void inspect() override;

 protected:
  explicit FileStep(const Setup& setup);
  // Comes once, in the constructor of a subclass.
  void declare(const Setup& setup, Fields fields);

  virtual void read_file(const std::filesystem::path& file) = 0;
  virtual void read_field(std::string_view /*document*/) {}
  // Advice for a word where a number or a date belongs, which rests on where its line is in the file.
  [[nodiscard]] virtual std::string hint_for(std::uint64_t /*line*/) const { return {}; }

  [[nodiscard]] const std::vector<std::filesystem::path>& files() const { return files_; }
  [[nodiscard]] const Fields& declared() const { return cells_->fields(); }
  // One cell for each declared field.
  void add_record(std::uint64_t line, Cells cells);
  // For a line that is no record. It is reported in its turn.
  void add_flaw(std::uint64_t line, std::string reason, std::string hint = {}, std::string field = {});
  // For a document that has no place for rows. That is a flaw, unless may_be_empty is set.
  void lacks_rows(std::uint64_t line);
  // One that is missing in every record gets a warning, as it is most likely misspelt.
  void note_field(std::size_t at, bool is_there) { is_found_[at] = is_found_[at] || is_there; }
  // False while the step is made, when it may already look at its first file.
  [[nodiscard]] bool is_reading() const { return !file_.empty(); }
  [[nodiscard]] const std::string& file_name() const { return file_; }
  // Says, before the first record, that the file may come from where 1.234 is a whole number.
  void doubt_points();
  void add_guess(const std::string& guess);
  [[nodiscard]] ReadingReport& report() { return report_; }
  [[nodiscard]] const ReadingReport& report() const { return report_; }

 private:
  struct Flaw {
    std::size_t records_before = 0;
    std::uint64_t line = 0;
    std::string reason;
    std::string hint;
    std::string field;
  };

  void refuse(std::uint64_t line, std::string_view reason, std::string hint = {},
              const std::string& field = {});
  void put_record(std::uint64_t line, Cells cells);
  void end_sample();
  void read_files();
  void log_guesses();
  [[nodiscard]] std::string hint_on(const BadCell& failure, std::uint64_t line) const;

  std::vector<std::filesystem::path> files_;
  std::optional<std::size_t> document_;
  std::unique_ptr<CellReader> cells_;
  std::string name_;
  ReadingReport report_;
  bool is_inspecting_ = false;
  bool may_be_empty_;
  std::map<std::size_t, bool> is_found_;
  bool adds_file_;
  bool adds_line_;
  std::string file_;
  std::optional<Sample> sample_;
  std::vector<Flaw> flaws_;  // Among its records.
  std::vector<Value> values_;
  std::size_t kept_ = 0;  // Of the input's row.
};

}  // namespace tailrace::flows
