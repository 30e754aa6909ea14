#include "flows/files/heading.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"

namespace tailrace::flows {
namespace {

constexpr std::size_t kMostTitleRows = 50;

std::size_t filled_cells(const Sample::Record& record) {
  return record.cells.size() - static_cast<std::size_t>(std::ranges::count_if(record.cells, &Cell::is_empty));
}

std::vector<std::string> names_in(const Sample::Record& record) {
  std::vector<std::string> names;
  names.reserve(record.cells.size());
  for (const Cell& cell : record.cells) names.emplace_back(trim_blanks(cell.text));
  return names;
}

// The commonest, leaving out the single cells at the start. It is 1 if those are nearly all that there is.
std::size_t usual_extent(std::span<const Sample::Record> records) {
  const auto wide =
      std::ranges::find_if(records, [](const Sample::Record& each) { return extent_of(each) > 1; });
  if (records.end() - wide < 2 || std::cmp_greater(wide - records.begin(), kMostTitleRows)) return 1;
  std::map<std::size_t, std::size_t> counts;
  for (const Sample::Record& record : std::span(wide, records.end())) {
    if (extent_of(record) > 1 || record.cells.size() == 1) ++counts[extent_of(record)];
  }
  const auto commonest = std::ranges::max_element(counts, {}, [](const auto& each) { return each.second; });
  return commonest->second == counts[extent_of(*wide)] ? extent_of(*wide) : commonest->first;
}

// A title fills at most half of what the rows do. A header reaches as far as they do, and may leave one
// column without a name.
Heading widest_heading(const Sample& sample) {
  const std::vector<Sample::Record>& records = sample.records();
  const std::size_t usual = usual_extent(records);
  const auto is_header = [&](const Sample::Record& each) {
    return extent_of(each) >= usual && filled_cells(each) + 1 >= usual;
  };
  const auto first = std::ranges::find_if(
      records, [&](const Sample::Record& each) { return is_header(each) || 2 * filled_cells(each) > usual; });
  Heading heading{.records = first == records.end() ? 0 : static_cast<std::size_t>(first - records.begin())};
  heading.is_doubtful = !is_header(records[heading.records]);
  heading.names = names_in(sample.records()[heading.records++]);
  for (std::size_t at = 0; at < heading.names.size(); ++at) {
    const auto has_value = [&](const Sample::Record& record) {
      return at < record.cells.size() && !record.cells[at].is_empty();
    };
    if (std::ranges::any_of(std::span(sample.records()).subspan(heading.records - 1), has_value))
      heading.columns.push_back(at);
  }
  return heading;
}

// An exact name wins over one that is only spelt alike. A name that is missing is left out.
Positions columns_named(const Sample::Record& record, const std::vector<std::string>& wanted,
                        std::string& missing) {
  std::multimap<std::string, std::size_t> exact;
  std::multimap<std::string, std::size_t> alike;
  for (const std::string& name : names_in(record)) {
    exact.emplace(name, exact.size());
    alike.emplace(bare_name(name), alike.size());
  }
  Positions columns;
  for (const std::string& name : wanted) {
    const auto [first, end] =
        exact.contains(name) ? exact.equal_range(name) : alike.equal_range(bare_name(name));
    if (std::distance(first, end) == 1) {
      columns.push_back(first->second);
    } else if (missing.empty()) {
      missing = fmt::format(R"({} "{}")", first == end ? "no column" : "several columns called", name);
    }
  }
  return columns;
}

}  // namespace

Heading Heading::of(const Sample& sample, const std::vector<std::string>& wanted) {
  if (sample.records().empty())
    throw Error(Fault::kOperatorAction, "it is empty", "it needs at least a header");
  if (wanted.empty()) return widest_heading(sample);
  Heading best = widest_heading(sample);
  best.columns.clear();
  std::string problem = fmt::format(R"(no column "{}")", wanted[0]);
  for (std::size_t at = 0; at < std::min(sample.records().size(), kMostTitleRows); ++at) {
    std::string missing;
    Heading found{at + 1, names_in(sample.records()[at]),
                  columns_named(sample.records()[at], wanted, missing)};
    if (missing.empty()) return found;
    if (found.columns.size() <= best.columns.size() && found.records != best.records) continue;
    best = std::move(found);
    problem = missing;
  }
  best.names.resize(std::min(best.names.size(), kMostTitleRows));
  for (std::string& name : best.names) name = enclose(name.substr(0, kMostTitleRows), '"');
  throw Error(
      Fault::kOperatorAction,
      fmt::format("the header in line {} has {}", sample.records()[best.records - 1].line, problem),
      fmt::format("it has {}; for a file without one, write header = false; in a workbook, check the sheet",
                  join(best.names)));
}

std::size_t extent_of(const Sample::Record& record) {
  return static_cast<std::size_t>(
      std::ranges::find_if_not(record.cells.rbegin(), record.cells.rend(), &Cell::is_empty).base() -
      record.cells.begin());
}

bool may_be_one_column(const Heading& heading, const Sample& sample) {
  const std::span<const Sample::Record> records = sample.records();
  if (heading.records < 2 || records[0].cells.size() > 1) return false;
  const Sample::Record& header = records[heading.records - 1];
  const bool stands_apart = header.line > records[heading.records - 2].line + 1;
  const bool is_prose = header.cells.size() > 1 && header.cells[1].text.starts_with(' ');
  return (!stands_apart || is_prose) && !starts_with_labels(records.subspan(heading.records - 1));
}

bool starts_with_labels(std::span<const Sample::Record> records) {
  if (records.size() < 2) return false;
  const Cells labels = records[0].cells;
  if (std::ranges::any_of(labels, looks_like_number, &Cell::text)) return false;
  for (std::size_t at = 0; at < labels.size(); ++at) {
    const auto has_value = [&](const Sample::Record& each) {
      return at < each.cells.size() && !each.cells[at].is_empty();
    };
    const auto has_number = [&](const Sample::Record& each) {
      return has_value(each) && looks_like_number(each.cells[at].text);
    };
    const auto numbers = std::ranges::count_if(records.subspan(1), has_number);
    if (has_value(records[0]) && 2 * numbers > std::ranges::count_if(records.subspan(1), has_value))
      return true;
  }
  return false;
}

}  // namespace tailrace::flows
