// xlsx: a sheet of each workbook.

#include <fmt/core.h>

#include "base/text.h"
#include "flows/files/workbook.h"

namespace tailrace::flows {
namespace {

class Xlsx final : public TableStep {
 public:
  explicit Xlsx(const Setup& setup)
      : TableStep(setup, true), sheet_(setup.options.text("sheet")), member_(setup.options.text("member")) {
    declare_columns(setup);
  }

 private:
  void each_record(const std::filesystem::path& file, const VisitCells& visit) override {
    try {
      const Archive archive(file, member_);
      if (file != judged_file_) judged_sheet_ = sheet_.empty() ? guess_sheet(archive, file) : sheet_;
      judged_file_ = file;
      if (sheet_.empty()) add_guess("sheet = " + enclose(judged_sheet_, '"'));
      // A number that is kept as text was typed, in any country's way.
      doubt_points();
      read_with_gaps(archive, visit);
    } catch (const Error& error) {
      if (std::string_view(error.what()).starts_with(file.string())) throw;
      throw error.within(file.string());
    }
  }

  // A workbook does not store its empty rows.
  void read_with_gaps(const Archive& archive, const VisitCells& visit) const {
    constexpr std::uint64_t kMostRows = 1'048'576;
    std::uint64_t next = 1;
    read_sheet(archive, judged_sheet_, [&](std::uint64_t line, Cells cells) {
      for (; next < std::min(line, kMostRows); ++next) {
        if (!visit(next, {})) return false;
      }
      next = std::max(next, std::min(line, kMostRows) + 1);
      return visit(line, cells);
    });
  }

  // The only visible one that has the wanted columns, or any rows if none are named.
  [[nodiscard]] std::string guess_sheet(const Archive& archive, const std::filesystem::path& file) const {
    std::vector<std::string> sheets = visible_sheets(archive);
    if (sheets.size() < 2) return sheets.empty() ? "" : sheets[0];
    std::vector<std::string> fitting;
    std::vector<std::string> filled;
    for (const std::string& sheet : sheets) {
      Sample sample;
      bool is_sound = true;
      try {
        read_sheet(archive, sheet, sampler(sample));
      } catch (const Error&) {
        is_sound = false;  // That matters only if it is the one to read.
      }
      if (is_sound && sample.records().empty()) continue;
      filled.push_back(sheet);
      if (has_columns(sample, wanted_in(file))) fitting.push_back(sheet);
    }
    if (fitting.size() == 1) return fitting[0];
    if (filled.size() < 2) return filled.empty() ? sheets[0] : filled[0];
    sheets = fitting.empty() ? filled : fitting;
    for (std::string& sheet : sheets) sheet = enclose(sheet, '"');
    throw Error(Fault::kOperatorAction,
                fmt::format(fmt::runtime(fitting.empty() ? "none of its sheets {} has all the columns"
                                                         : "each of its sheets {} may hold the rows"),
                            join(sheets)),
                R"(say which to read with sheet = "NAME")");
  }

  [[nodiscard]] bool has_columns(const Sample& sample, const std::vector<std::string>& wanted) const {
    try {
      return !has_header() || wanted.empty() || Heading::of(sample, wanted).records > 0;
    } catch (const Error&) {
      return false;
    }
  }

  std::string sheet_;
  std::string member_;
  std::filesystem::path judged_file_;
  std::string judged_sheet_;
};

}  // namespace

StepKinds xlsx_steps() {
  return {{.name = "xlsx",
           .help = "Gives each row of one sheet of a workbook. A formula gives its result, and a number has "
                   "15 digits and no format. `#N/A` is an error unless `null` lists it.",
           .ports = {.least_inputs = 0, .most_inputs = 0},
           .execution = ExecutionClass::kWaits,
           .options = TableStep::options(
               {{.name = "sheet", .default_help = "Guessed", .help = "The sheet's name."}}),
           .make = make_step<Xlsx>}};
}

}  // namespace tailrace::flows
