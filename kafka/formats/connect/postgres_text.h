#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/value.h"

// Reads the text that PostgreSQL prints, for the types that we keep as such. Each gives nothing for other
// text.
namespace tailrace::kafka::connect {

using Items = std::vector<std::optional<std::string>>;

// Of an array with one dimension that starts at 1.
[[nodiscard]] std::optional<Items> array_items(std::string_view text);
// The keys and values of an hstore, in turn.
[[nodiscard]] Items hstore_items(std::string_view text);
// A month counts as a twelfth of 365.25 days.
[[nodiscard]] std::optional<std::int64_t> interval_micros(std::string_view text);
// Of a time with a zone, since midnight in UTC.
[[nodiscard]] std::optional<std::int64_t> utc_micros(std::string_view text);

}  // namespace tailrace::kafka::connect
