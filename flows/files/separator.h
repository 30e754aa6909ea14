#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tailrace::flows {

// What a step's options say of its files.
struct CsvShape {
  char quote = '"';
  std::uint64_t skipped_lines = 0;
  bool has_header = true;
  std::vector<std::string> wanted;  // Empty if the header may have any names.
};

// The separator that fits the `start` of a file, or 0 if it has one column. Throws if two fit.
[[nodiscard]] char guess_separator(std::string_view start, const CsvShape& shape);

// As the option is written, with its quotes.
[[nodiscard]] std::string separator_text(char separator);

}  // namespace tailrace::flows
