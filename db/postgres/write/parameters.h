#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "db/postgres/write/encoder.h"
#include "db/roles/writing.h"

// Rows as a statement's parameters: one binary array per column.
namespace tailrace::db::postgres {

using Encoders = std::vector<Encoder>;

// `part` is the row or the key. Throws Fault::kRejected.
[[nodiscard]] std::vector<std::string> arrays(Encoders& encoders, std::span<const Change> changes,
                                              std::string_view Change::* part);
// A subquery `v` with the columns c0, c1, ... from those arrays; if `numbered`, also n, from 1 on.
[[nodiscard]] std::string unnested(const Encoders& encoders, bool numbered = false);

// The same two for some ascending positions of the rows. The columns of `v` are named after the positions.
[[nodiscard]] std::vector<std::string> arrays_at(Encoders& encoders, std::span<const std::size_t> positions,
                                                 std::span<const Change> changes);
[[nodiscard]] std::string unnested_at(const Encoders& encoders, std::span<const std::size_t> positions);

}  // namespace tailrace::db::postgres
