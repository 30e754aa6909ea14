#include "flows/files/separator.h"

#include <fmt/core.h>

#include <algorithm>

#include "flows/files/csv_parser.h"
#include "flows/files/heading.h"

namespace tailrace::flows {
namespace {

// How well one separator suits the start of a file.
struct SeparatorFit {
  char separator = 0;
  bool finds_header = true;
  std::size_t header_records = 0;
  std::size_t fitting_records = 0;  // They have the header's width, and more than one cell.
  std::size_t divided_records = 0;
};

Sample sample_with(char separator, std::string_view start, const CsvShape& shape) {
  Sample sample;
  try {
    CsvParser parser(separator, shape.quote, [&](std::uint64_t line, Cells cells) {
      if (line > shape.skipped_lines && !std::ranges::all_of(cells, &Cell::is_empty)) sample.add(line, cells);
      return !sample.is_full();
    });
    if (parser.feed(start)) parser.finish();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the rows before it are judged.
  }
  return sample;
}

SeparatorFit fit_of(char separator, std::string_view start, const CsvShape& shape) {
  const Sample sample = sample_with(separator, start, shape);
  SeparatorFit fit{separator};
  std::size_t width = shape.wanted.size();
  try {
    if (shape.has_header) {
      const Heading heading = Heading::of(sample, shape.wanted);
      width = heading.names.size();
      fit.header_records = heading.records;
    }
  } catch (const Error&) {
    fit.finds_header = false;
  }
  for (const Sample::Record& record : sample.records()) {
    if (record.cells.size() < 2) continue;
    ++fit.divided_records;
    const bool has_width = record.cells.size() == width ||
                           (!shape.has_header && record.cells.size() > width && extent_of(record) <= width);
    if (fit.finds_header && has_width) ++fit.fitting_records;
  }
  return fit;
}

}  // namespace

char guess_separator(std::string_view start, const CsvShape& shape) {
  std::vector<SeparatorFit> fits;
  for (const char separator : kUsualSeparators) fits.push_back(fit_of(separator, start, shape));
  std::ranges::stable_sort(fits, [](const SeparatorFit& one, const SeparatorFit& other) {
    return std::pair(one.fitting_records, other.header_records) >
           std::pair(other.fitting_records, one.header_records);
  });
  const SeparatorFit& best = fits[0];
  if (best.fitting_records == 0) {
    if (shape.wanted.size() < 2 && fit_of('\0', start, shape).finds_header) return '\0';
    // Nothing fits, and this one gives the most telling error.
    return std::ranges::max(fits, {}, &SeparatorFit::divided_records).separator;
  }
  // A few bad rows must not decide. One that has to take the header for a title is no rival.
  for (const SeparatorFit& rival : std::span(fits).subspan(1)) {
    if (10 * rival.fitting_records >= 9 * best.fitting_records && rival.header_records <= best.header_records)
      throw Error(Fault::kOperatorAction,
                  fmt::format("both {} and {} fit as its separator", separator_text(best.separator),
                              separator_text(rival.separator)),
                  fmt::format("say which with separator = {} or separator = {}",
                              separator_text(best.separator), separator_text(rival.separator)));
  }
  return best.separator;
}

std::string separator_text(char separator) {
  if (separator == '\0') return R"("none")";
  return separator == '\t' ? R"("tab")" : fmt::format(R"("{}")", separator);
}

}  // namespace tailrace::flows
