#pragma once

#include <algorithm>
#include <optional>
#include <string_view>

#include "base/error.h"
#include "base/text.h"
#include "model/event.h"

// The headers of a record that a loader acts on.
namespace tailrace::sinks {

inline Error damaged_header(std::string_view name) {
  return {Fault::kRejected, "its header " + std::string(name) + " is damaged"};
}

// An id is STREAM:SEQ, and has more parts in a backfill.
struct EventId {
  static constexpr std::size_t kLongest = 53;  // A stream of 32 characters, and a number of 20 digits.

  explicit EventId(std::string_view text) {
    const std::size_t colon = text.find(':');
    const auto is_plain = [](unsigned char each) { return std::isalnum(each) != 0 || each == ':'; };
    if (colon > 32 || !std::ranges::all_of(text, is_plain)) return;
    const std::size_t end = text.find(':', colon + 1);
    stream = text.substr(0, colon);
    short_text = text.substr(0, end);
    if (short_text.size() <= kLongest) seq = parse_number<Seq>(short_text.substr(colon + 1));
    is_of_backfill = end != std::string_view::npos;
  }

  std::string_view stream;
  std::optional<Seq> seq;
  std::string_view short_text;
  bool is_of_backfill = false;
};

// TIME/PARTITIONS. A reset of Debezium's has none, and stands alone.
struct Barrier {
  static constexpr std::string_view kAlone = "alone";

  explicit Barrier(std::string_view text) {
    constexpr std::size_t kTimeDigits = 20;
    if (text == kAlone) partitions = 1;
    if (text.find('/') != kTimeDigits || text.size() > 32) return;
    time = parse_number<Instant>(text.substr(0, kTimeDigits)).value_or(0);
    if (time > 0) partitions = parse_number<std::int32_t>(text.substr(kTimeDigits + 1)).value_or(0);
  }

  Instant time = 0;
  std::int32_t partitions = 0;  // 0 if it cannot be read.
};

}  // namespace tailrace::sinks
