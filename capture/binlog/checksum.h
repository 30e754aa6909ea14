#pragma once

#include <cstdint>
#include <string_view>

namespace tailrace::capture::binlog {

// The CRC-32 of zlib, which ends each event.
[[nodiscard]] std::uint32_t event_checksum(std::string_view bytes);

}  // namespace tailrace::capture::binlog
