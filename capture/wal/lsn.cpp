#include "capture/wal/lsn.h"

#include <fmt/core.h>

#include <charconv>

namespace tailrace::capture::wal {

Lsn Lsn::parse(std::string_view text) {
  std::uint32_t high = 0;
  std::uint32_t low = 0;
  const char* const slash = std::from_chars(text.begin(), text.end(), high, 16).ptr;
  if (slash == text.end()) return {};
  std::from_chars(slash + 1, text.end(), low, 16);
  return {std::uint64_t{high} << 32U | low};
}

std::string Lsn::text() const { return fmt::format("{:X}/{:X}", offset >> 32U, offset & 0xffffffffU); }

}  // namespace tailrace::capture::wal
