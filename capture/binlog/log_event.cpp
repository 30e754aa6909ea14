#include "capture/binlog/log_event.h"

#include "base/error.h"
#include "capture/binlog/checksum.h"

namespace tailrace::capture::binlog {

LogEvent LogEvent::parse(std::string_view bytes) {
  ByteReader in(bytes);
  return {.seconds = static_cast<std::uint32_t>(in.little(4)),
          .type = static_cast<EventType>(in.byte()),
          .server_id = static_cast<std::uint32_t>(in.little(4)),
          .size = static_cast<std::uint32_t>(in.little(4)),
          .end = static_cast<std::uint32_t>(in.little(4)),
          .flags = static_cast<std::uint16_t>(in.little(2)),
          .body = in.rest()};
}

LogEvent Checksums::open(std::string_view bytes) {
  constexpr std::size_t kSumBytes = 4;
  LogEvent event = LogEvent::parse(bytes);
  if (event.size != bytes.size()) unreadable("an event is not as long as it says");
  if (event.type == EventType::kFormat) {
    if (event.body.size() <= kSumBytes) ByteReader::fail();
    present_ = event.body[event.body.size() - kSumBytes - 1] != 0;
  }
  if (!present_) return event;
  if (event.body.size() < kSumBytes) ByteReader::fail();
  event.body.remove_suffix(kSumBytes);
  const std::size_t summed = bytes.size() - kSumBytes;
  if (event_checksum(bytes.substr(0, summed)) != ByteReader(bytes.substr(summed)).little(kSumBytes)) {
    unreadable("an event does not match its checksum");
  }
  return event;
}

std::uint64_t read_packed(ByteReader& in) {
  const std::uint8_t first = in.byte();
  switch (first) {
    case 252:
      return in.little(2);
    case 253:
      return in.little(3);
    case 254:
      return in.little(8);
    default:
      return first;
  }
}

void unreadable(const std::string& reason) { throw Error(Fault::kOperatorAction, reason); }

}  // namespace tailrace::capture::binlog
