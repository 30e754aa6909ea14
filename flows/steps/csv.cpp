// csv: separated values, or lines of text.

#include "flows/steps/csv.h"

#include <fmt/core.h>

#include "base/text.h"
#include "flows/files/csv_parser.h"
#include "flows/files/encoding.h"
#include "flows/files/separator.h"

namespace tailrace::flows {
namespace {

class Csv final : public TableStep {
 public:
  explicit Csv(const Setup& setup)
      : TableStep(setup, setup.options.flag("pad")),
        encoding_(setup.options, Encoding::Way::kRead),
        separator_(character_of(setup.options, "separator")),
        quote_(character_of(setup.options, "quote").value_or('"')),
        has_guards_(setup.options.flag("guard_formulas")) {
    declare_columns(setup);
  }

 private:
  void each_record(const std::filesystem::path& file, const VisitCells& visit) override {
    std::optional<CsvParser> parser;
    bool names_separator = false;
    bool goes_on = true;
    const auto placed = [&](const std::function<void()>& work) {
      try {
        work();
      } catch (const Error& error) {
        if (std::string_view(error.what()).starts_with(file.string())) throw;
        throw Error(error.fault(), file.string() + ":" + error.what(), error.hint());
      }
    };
    read_text(file, encoding_, [&](std::string_view piece) {
      if (!parser) {
        // Excel's own way to name it.
        names_separator =
            piece.size() > 5 && piece.starts_with("sep=") && (piece[5] == '\r' || piece[5] == '\n');
        choose_separator(file, piece, names_separator);
        parser.emplace(file_separator_, quote_, [&](std::uint64_t line, Cells cells) {
          return (names_separator && line == 1) || visit(line, cells);
        });
        if (!has_guards_) parser->keep_guards();
      }
      placed([&] { goes_on = parser->feed(piece); });
      return goes_on;
    });
    if (parser && goes_on) placed([&] { parser->finish(); });
  }

  void choose_separator(const std::filesystem::path& file, std::string_view start, bool is_named) {
    if (separator_ || is_named) {
      file_separator_ = separator_ ? *separator_ : start[4];
    } else {
      try {
        if (file != judged_file_)
          judged_separator_ =
              guess_separator(start, {quote_, skipped_lines(), has_header(), wanted_in(file)});
      } catch (const Error& error) {
        throw error.within(file.string());
      }
      judged_file_ = file;
      file_separator_ = judged_separator_;
      add_guess("separator = " + separator_text(file_separator_));
    }
    // Spreadsheets write these where the comma is the decimal mark.
    if (file_separator_ == ';' || file_separator_ == '\t') doubt_points();
  }

  void check_title(const Heading& heading, const Sample& sample) const override {
    if (!may_be_one_column(heading, sample)) return;
    throw Error(Fault::kOperatorAction,
                fmt::format("line {} may be a title, or the header of one column whose values hold {}",
                            sample.records()[0].line, separator_text(file_separator_)),
                fmt::format(R"(for one column, write separator = "none"; for a title, write skip = {})",
                            sample.records()[heading.records - 1].line - 1));
  }

  [[nodiscard]] bool is_marked(std::span<const Sample::Record> records) const override {
    return has_marked_header(records, file_separator_);
  }

  Encoding encoding_;
  std::optional<char> separator_;
  char quote_;
  bool has_guards_;
  char file_separator_ = ',';
  std::filesystem::path judged_file_;
  char judged_separator_ = ',';
};

}  // namespace

std::optional<char> character_of(const config::Options& options, const std::string& option) {
  if (!options.has(option)) return std::nullopt;
  const std::string text = options.text(option);
  if (lower_case(text) == "none") return '\0';
  if (lower_case(text) == "tab" || text == "\\t") return '\t';
  if (text.size() == 1 && text != "\n" && text != "\r") return text[0];
  throw options.error(option, option + " must be one ASCII character",
                      R"(write it as ";", or as "tab" or "none")");
}

StepKinds csv_steps() {
  using enum config::OptionType;
  return {
      {.name = "csv",
       .help = "Gives each record of delimited text files. Without `fields`, every column is text.",
       .ports = {.least_inputs = 0, .most_inputs = 0},
       .execution = ExecutionClass::kWaits,
       .options = TableStep::options(
           {{.name = "separator",
             .default_help = "Guessed",
             .help = R"(The character between values, or `"tab"`. With `"none"`, each line is one value.)"},
            {.name = "quote", .default_help = "`\"`", .help = "The character that encloses a value."},
            FileStep::encoding_option(),
            {.name = "pad", .type = kFlag, .help = "Accepts a row with too few values."},
            {.name = "guard_formulas",
             .type = kFlag,
             .default_value = "true",
             .help = "Takes off the apostrophe that `write_csv` puts in front of a formula."}}),
       .make = make_step<Csv>}};
}

}  // namespace tailrace::flows
