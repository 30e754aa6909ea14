#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "model/value.h"

// A row is its encoded values, one after another; a key is a row of the key columns.
//
// The encoding is canonical, so rows are equal exactly when their bytes are. Integers, dates and times
// sort as bytes in their natural order. docs/formats.md has the layout.
namespace tailrace {

void put_value(std::string& row, const Value& value);

class RowReader {
 public:
  explicit RowReader(std::string_view row) : bytes_(row) {}

  [[nodiscard]] bool done() const { return bytes_.done(); }
  Value next();
  // The next value, still encoded.
  std::string_view next_encoded();

 private:
  ByteReader bytes_;
};

// The bytes that the row's first value takes. It is much faster than reading the value.
[[nodiscard]] std::size_t first_value_size(std::string_view row);

// Replaces `cells` with the encoded values of `row`.
void split_row(std::string_view row, std::vector<std::string_view>& cells);

// Appends the values at `positions` of `row` to `out`, in the order of `positions`.
void project_row(std::string_view row, std::span<const std::size_t> positions, std::string& out);

[[nodiscard]] bool row_has(std::string_view row, Kind kind);

// Orders as the bytes do, as far as the first eight go. Sorting by it first saves most comparisons.
[[nodiscard]] inline std::uint64_t sort_prefix(std::string_view key) {
  if (key.size() >= 8) return ByteReader(key).fixed<std::uint64_t>();
  return key.empty() ? 0 : ByteReader(key).big(key.size()) << (64 - (8 * key.size()));
}

}  // namespace tailrace
