#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace tailrace::capture::wal {

// A position in PostgreSQL's log.
struct Lsn {
  std::uint64_t offset = 0;

  // Reads "16/B374D848". Anything else is position 0.
  static Lsn parse(std::string_view text);
  [[nodiscard]] std::string text() const;

  auto operator<=>(const Lsn&) const = default;
};

}  // namespace tailrace::capture::wal
