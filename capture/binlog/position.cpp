#include "capture/binlog/position.h"

#include <algorithm>

namespace tailrace::capture::binlog {

void Place::pass(const LogEvent& event, bool is_in_transaction) {
  switch (event.type) {
    case EventType::kRotate: {
      ByteReader in(event.body);
      const std::uint64_t offset = in.little(8);
      if (in.rest() != at.file) *this = {.at = {std::string(in.rest()), offset}};
      return;
    }
    case EventType::kFormat:
      file_time = event.seconds;
      break;
    case EventType::kHeartbeat:
      if (is_in_transaction || event.body != at.file) return;
      break;
    case EventType::kHeartbeatV2:
      return;
    default:
      if (!is_in_transaction) break;
      // Only a transaction takes a file past 4 GiB, where `end` wraps around. MariaDB 11.4 leaves it 0.
      at.offset += event.end == 0 ? event.size : event.end - static_cast<std::uint32_t>(at.offset);
      return;
  }
  // The events at the start of a file are sent again wherever reading begins.
  at.offset = std::max<std::uint64_t>(at.offset, event.end);
}

std::string Position::encode() const {
  std::string out;
  put_string(out, server);
  put_string(out, place.at.file);
  put_varint(out, place.at.offset);
  put_varint(out, place.file_time);
  put_byte(out, gtids ? 1 : 0);
  if (gtids) put_string(out, gtids->text());
  return out;
}

Position Position::decode(std::string_view bytes) {
  ByteReader in(bytes);
  Position position{
      .server = std::string(in.string()),
      .place = {.at = {std::string(in.string()), in.varint()}, .file_time = in.varint<std::uint32_t>()}};
  if (in.byte() != 0) position.gtids = Gtids::parse(in.string());
  return position;
}

}  // namespace tailrace::capture::binlog
