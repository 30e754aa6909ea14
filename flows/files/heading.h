#pragma once

#include <string>
#include <vector>

#include "flows/files/file_step.h"

namespace tailrace::flows {

// Where a file's header is, and which of its columns are the fields.
struct Heading {
  std::size_t records = 0;  // Up to the first of the data.
  std::vector<std::string> names;
  Positions columns;
  bool is_doubtful = false;
  bool is_marked = false;  // It says that each record below it is data.

  // With no `wanted` fields, it takes all columns. Throws if there is no such header.
  static Heading of(const Sample& sample, const std::vector<std::string>& wanted);
};

// Up to its last cell that is not empty.
[[nodiscard]] std::size_t extent_of(const Sample::Record& record);

// Whether the lines above the header could as well be the header and rows of one column, whose values happen
// to hold the separator.
[[nodiscard]] bool may_be_one_column(const Heading& heading, const Sample& sample);

// Whether the first record has words above a column of numbers, as a header or a row of units has.
[[nodiscard]] bool starts_with_labels(std::span<const Sample::Record> records);

}  // namespace tailrace::flows
