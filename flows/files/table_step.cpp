#include "flows/files/table_step.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"

namespace tailrace::flows {
namespace {

constexpr std::string_view kUnitsHint = "if it is a row of units, leave it out with skip_after_header = 1";

}  // namespace

std::vector<config::OptionSpec> TableStep::options(std::vector<config::OptionSpec> more) {
  using enum config::OptionType;
  using enum config::OptionRole;
  return FileStep::options(config::concat(
      std::move(more),
      {{.name = "path", .type = kNames, .required = true, .role = kPath, .help = "The files to read."},
       {.name = "fields",
        .type = kPairs,
        .role = kType,
        .default_help = "All columns",
        .help = "The columns that are wanted, each with its type, as in `{ id = \"bigint\", name = \"text\" "
                "}`. They are found whatever their order, case, spaces and underscores."},
       {.name = "header",
        .type = kFlag,
        .default_value = "true",
        .help = "Whether a line names the columns."},
       {.name = "skip",
        .type = kCount,
        .default_help = "Guessed",
        .help = "How many lines stand above the header."},
       {.name = "skip_after_header", .type = kCount, .help = "How many rows below the header are no data."},
       {.name = "skip_last", .type = kCount, .help = "How many rows at the end are no data."},
       {.name = "keep_empty_rows",
        .type = kFlag,
        .help = "Keeps a row that is empty or has only separators."},
       {.name = "keep_repeated_headers", .type = kFlag, .help = "Keeps a row that equals the header."},
       {.name = "keep_total_row", .type = kFlag, .help = "Reads a row that looks like a total as data."}}));
}

TableStep::TableStep(const Setup& setup, bool pads)
    : FileStep(setup),
      wanted_(setup.options.names("fields")),
      has_header_(setup.options.flag("header")),
      pads_(pads),
      skipped_(static_cast<std::uint64_t>(setup.options.number("skip"))),
      screen_settings_(RowScreen::Settings::of(setup.options)) {
  if (!has_header_ && wanted_.empty())
    throw setup.options.error("header", "a file without a header needs fields",
                              R"(name them in order: fields = { id = "bigint", name = "text" })");
}

void TableStep::declare_columns(const Setup& setup) {
  Fields fields = setup.declared("fields");
  const Heading first = heading_of(files()[0]);
  for (const std::size_t column : wanted_.empty() ? first.columns : Positions()) {
    const std::string name =
        first.names[column].empty() ? fmt::format("column_{}", column + 1) : first.names[column];
    fields.push_back({name, kTextType});
  }
  declare(setup, std::move(fields));
}

// Without fields, the first file decides.
std::vector<std::string> TableStep::wanted_in(const std::filesystem::path& file) const {
  return wanted_.empty() && file != files()[0] ? names_of(declared()) : wanted_;
}

VisitCells TableStep::sampler(Sample& sample) const {
  return [this, &sample](std::uint64_t line, Cells cells) {
    check_stop();
    if (line > skipped_ && !std::ranges::all_of(cells, &Cell::is_empty)) sample.add(line, cells);
    return !sample.is_full();
  };
}

Heading TableStep::heading_of(const std::filesystem::path& file) {
  if (!has_header_) return {.names = wanted_, .columns = all_of(Fields(wanted_.size()))};
  Sample sample;
  each_record(file, sampler(sample));
  try {
    Heading heading = Heading::of(sample, wanted_in(file));
    if (wanted_in(file).empty()) check_title(heading, sample);
    if (wanted_.empty()) check_guess(heading, sample);
    heading.is_marked = is_marked(std::span(sample.records()).subspan(heading.records - 1));
    const auto rows = std::span(sample.records()).subspan(heading.records);
    // With types, such a row is refused when it is read.
    if (is_reading() && wanted_.empty() && screen_settings_.skip_after_header == 0 && rows.size() > 2 &&
        starts_with_labels(rows))
      log::warn(fmt::format("{}:{}: the first row has words where the others have numbers\n  hint: {}",
                            file.string(), rows[0].line, kUnitsHint));
    return heading;
  } catch (const Error& error) {
    throw error.within(file.string());
  }
}

void TableStep::check_guess(const Heading& heading, const Sample& sample) const {
  const std::uint64_t line = sample.records()[heading.records - 1].line;
  if (heading.is_doubtful && skipped_ == 0)
    throw Error(
        Fault::kOperatorAction,
        fmt::format("line {} names fewer columns than the rows have, so it may be a title or the header",
                    line),
        "name the columns in fields; or, for a title, leave it out with skip");
  for (std::size_t at = 0; at < heading.names.size(); ++at) {
    if (!heading.names[at].empty() && std::ranges::count(heading.columns, at) == 0)
      throw Error(
          Fault::kOperatorAction,
          fmt::format(R"(it has a column "{}", which {} has not)", heading.names[at], files()[0].string()),
          "name the wanted columns in fields");
  }
}

void TableStep::read_file(const std::filesystem::path& file) {
  const Heading heading = heading_of(file);
  if (heading.columns.size() != declared().size())
    throw Error(Fault::kTransient, file.string() + " has changed since the flow began", "run it again");
  std::uint64_t latest_line = 0;
  first_line_ = last_line_ = 0;
  RowScreen screen(
      screen_settings_, heading.names.size(),
      [&](std::uint64_t line, Cells cells, bool is_total) {
        if (first_line_ == 0) first_line_ = line;
        latest_line = line;
        add_line(heading, line, cells, is_total);
      },
      [&](LeftOut why, std::uint64_t line) { report().leave_out(why, line); });
  std::size_t passed = 0;  // Of the records up to the header that are not empty.
  each_record(file, [&](std::uint64_t line, Cells cells) {
    check_stop();
    if (line <= skipped_) {
      report().leave_out(LeftOut::kSkipped, line);
    } else if (passed == heading.records) {
      screen.take(line, cells);
    } else if (std::ranges::all_of(cells, &Cell::is_empty) || ++passed < heading.records) {
      report().leave_out(LeftOut::kTitle, line);
    } else {
      screen.set_header(cells, heading.is_marked);
      note_header(heading, line);
    }
    return true;
  });
  screen.finish();
  last_line_ = latest_line;
}

void TableStep::note_header(const Heading& heading, std::uint64_t line) {
  if (skipped_ == 0 || heading.records > 1) add_guess(fmt::format("the header in line {}", line));
  if (heading.is_marked) add_guess("from the header's quotes that every row is data");
  if (heading.records > 1 && wanted_.empty())
    log::warn(
        fmt::format("{}: line {} is taken for the header, and what is above it for a title\n  hint: to "
                    "settle it, give fields or skip",
                    file_name(), line));
}

std::string TableStep::hint_for(std::uint64_t line) const {
  if (has_header_ && line == first_line_) return std::string(kUnitsHint);
  return line == last_line_ ? "if it is a total or a note, leave it out with skip_last = 1" : "";
}

void TableStep::add_line(const Heading& heading, std::uint64_t line, Cells cells, bool is_total) {
  const std::size_t width = heading.names.size();
  const bool is_long = cells.size() > width && !std::ranges::all_of(cells.subspan(width), &Cell::is_empty);
  const auto is_unnamed = [](const std::string& name) { return name.empty(); };
  const bool is_short = cells.size() < width && !pads_ && !std::ranges::all_of(cells, &Cell::is_empty) &&
                        !std::ranges::all_of(std::span(heading.names).subspan(cells.size()), is_unnamed);
  if (is_long || is_short) {
    add_flaw(line, fmt::format("the row has {} value(s), and the header {}", cells.size(), width),
             is_long ? "put a value that holds the separator in double quotes"
                     : "if rows may end early, write pad = true; skip_last = 1 leaves out a total or a note "
                       "at the end, and skip_after_header = 1 a row of units");
    return;
  }
  if (is_total) {
    add_flaw(line, "the row is labelled as a total",
             "at the end, leave it out with skip_last = 1, or more if notes follow it; if it is data, or a "
             "filter is to drop it, write "
             "keep_total_row = true");
    return;
  }
  picked_.clear();
  for (const std::size_t column : heading.columns)
    picked_.push_back(column < cells.size() ? cells[column] : Cell());
  add_record(line, picked_);
}

}  // namespace tailrace::flows
