#include "capture/binlog/query_event.h"

#include <algorithm>
#include <array>
#include <map>

#include "capture/binlog/compression.h"

namespace tailrace::capture::binlog {
namespace {

bool is_utf8_collation(std::uint64_t id) {
  constexpr std::array<std::pair<std::uint64_t, std::uint64_t>, 7> kRanges = {
      {{33, 33}, {45, 46}, {76, 76}, {83, 83}, {192, 247}, {255, 323}, {2048, 2559}}};
  return std::ranges::any_of(kRanges,
                             [&](const auto& range) { return id >= range.first && id <= range.second; });
}

}  // namespace

QueryEvent QueryEvent::parse(const LogEvent& event) {
  ByteReader in(event.body);
  in.take(4);  // The thread.
  // On a replica whose clock is behind, the duration is negative.
  QueryEvent query{.ended_at = std::int64_t{event.seconds} + static_cast<std::int32_t>(in.little(4))};
  const std::size_t name_length = in.byte();
  query.has_failed = in.little(2) != 0;
  query.settings = in.take(in.little(2));
  query.database = in.take(name_length);
  in.byte();
  std::string expanded;
  query.sql = event.type == EventType::kCompressedQuery ? expand(in.rest(), expanded) : in.rest();
  return query;
}

// Each setting stands behind its code, which alone tells its size. So an unknown code ends the list.
QueryEvent::Session QueryEvent::session() const {
  constexpr std::uint8_t kCharsets = 4;
  constexpr std::uint8_t kTimeZone = 5;
  constexpr std::uint8_t kCatalog = 6;
  constexpr std::uint8_t kInvoker = 11;
  constexpr std::uint8_t kAlterPhase = 130;
  constexpr std::uint8_t kCollationsOfCharsets = 131;
  constexpr unsigned kStartsOrRollsBack = 0x02U | 0x08U;
  static const std::map<std::uint8_t, std::size_t> sizes = {{0, 4}, {1, 8},  {3, 4},   {7, 2},  {8, 2},
                                                            {9, 8}, {10, 4}, {128, 3}, {129, 8}};
  Session found;
  for (ByteReader in(settings); !in.done();) {
    const std::uint8_t code = in.byte();
    if (code == kCharsets) {
      found.writes_utf8 = is_utf8_collation(in.little(2));
      in.take(4);
    } else if (code == kTimeZone || code == kCatalog || code == kInvoker) {
      in.take(in.byte());
      if (code == kInvoker) in.take(in.byte());
    } else if (code == kCollationsOfCharsets) {
      in.take(4 * std::size_t{in.byte()});
    } else if (sizes.contains(code)) {
      in.take(sizes.at(code));
    } else {
      found.alters_nothing_yet = code == kAlterPhase && (in.byte() & kStartsOrRollsBack) != 0;
      break;
    }
  }
  return found;
}

}  // namespace tailrace::capture::binlog
