#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "model/schema.h"

// A table without a key is emitted with one more column, the row id, which is its key from there on. A row id
// is a hash of the row, and then the row's number among those that are equal to it. The numbers of equal rows
// run from 1 without a gap: one more takes the next, and one fewer gives up the last.
//
// A log knows no numbers, so it reports a row with the number 0. The merge stage puts in the right one.
namespace tailrace {

constexpr std::string_view kRowIdName = "_tailrace_id";

using RowNumber = std::uint32_t;

[[nodiscard]] Column row_id_column();
[[nodiscard]] bool is_row_id(const Column& column);
// Whether the version's key ends with a row id.
[[nodiscard]] bool is_numbered(const Schema& version);

// Appends the id of a row that has these encoded values, with the number 0. A row that a rule holds back is
// counted apart from its equals that go on.
void put_row_id(std::string& out, std::string_view values, bool is_held);

// These take a key that ends with a row id.
[[nodiscard]] bool is_of_held_row(std::string_view key);
[[nodiscard]] RowNumber row_number(std::string_view key);
void set_row_number(std::string& key, RowNumber number);
// The same in a row of a numbered version.
void set_row_number(const Schema& version, std::string& row, RowNumber number);

}  // namespace tailrace
