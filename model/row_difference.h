#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.h"

// The difference between two rows with the same columns: the values of `before` that `after` has not kept.
// Together with `after`, it gives `before` back. docs/formats.md has the layout.
namespace tailrace {

// Appends the difference. Returns false if the rows prove to have other numbers of columns.
[[nodiscard]] bool put_difference(std::string& out, std::string_view before, std::string_view after);

// Replaces `before` with the row from which `difference` was taken.
void restore_before(std::string_view after, std::string_view difference, std::string& before);

// The positions of the columns that differ, ascending.
class ChangedColumns {
 public:
  explicit ChangedColumns(std::string_view difference) : in_(difference) {}

  std::optional<std::size_t> next();

 private:
  ByteReader in_;
  std::size_t position_ = 0;
};

}  // namespace tailrace
