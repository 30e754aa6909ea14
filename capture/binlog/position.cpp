#include "capture/binlog/position.h"

#include <algorithm>

#include "base/tagged.h"

namespace tailrace::capture::binlog {
namespace {

struct StoredPosition {
  std::string server;
  Place place;
  std::optional<std::string> gtids;

  static void fields(auto& self, auto& field) {
    field(1, self.server);
    field(2, self.place.at.file);
    field(3, self.place.at.offset);
    field(4, self.place.file_time);
    field(5, self.gtids);
  }
};

}  // namespace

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
  return encode_record(StoredPosition{server, place, gtids ? std::optional(gtids->text()) : std::nullopt});
}

Position Position::decode(std::string_view bytes) {
  const auto stored = decode_record<StoredPosition>(bytes);
  return {stored.server, stored.place,
          stored.gtids ? std::optional(Gtids::parse(*stored.gtids)) : std::nullopt};
}

}  // namespace tailrace::capture::binlog
