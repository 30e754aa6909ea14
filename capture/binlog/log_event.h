#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/bytes.h"

// The frame around each event of the binary log. Its integers are little-endian.
namespace tailrace::capture::binlog {

// From 160 on they are MariaDB's.
enum class EventType : std::uint8_t {
  kQuery = 2,
  kStop = 3,
  kRotate = 4,
  kIntVariable = 5,
  kAppendBlock = 9,
  kDeleteFile = 11,
  kRandomSeed = 13,
  kUserVariable = 14,
  kFormat = 15,
  kCommit = 16,
  kBeginLoad = 17,
  kExecuteLoad = 18,
  kTableMap = 19,
  kInsertV1 = 23,
  kUpdateV1 = 24,
  kDeleteV1 = 25,
  kIncident = 26,
  kHeartbeat = 27,
  kIgnorable = 28,
  kRowsQuery = 29,
  kInsert = 30,
  kUpdate = 31,
  kDelete = 32,
  kGtid = 33,
  kAnonymousGtid = 34,
  kPreviousGtids = 35,
  kTransactionContext = 36,
  kViewChange = 37,
  kPrepare = 38,
  kPartialUpdate = 39,
  kPayload = 40,
  kHeartbeatV2 = 41,
  kTaggedGtid = 42,
  kAnnotation = 160,
  kCheckpoint = 161,
  kMariaGtid = 162,
  kGtidList = 163,
  kStartEncryption = 164,
  kCompressedQuery = 165,
  kCompressedInsertV1 = 166,
  kCompressedUpdateV1 = 167,
  kCompressedDeleteV1 = 168,
  kCompressedInsert = 169,
  kCompressedUpdate = 170,
  kCompressedDelete = 171,
};

// It borrows its body.
struct LogEvent {
  static constexpr std::size_t kHeaderBytes = 19;

  std::uint32_t seconds = 0;  // Since 1970.
  EventType type = EventType::kIgnorable;
  std::uint32_t server_id = 0;
  std::uint32_t size = 0;
  std::uint32_t end = 0;  // The low bits of the offset after it, or 0 if the server does not tell.
  std::uint16_t flags = 0;
  std::string_view body;

  // The body is whatever follows the header in `bytes`.
  static LogEvent parse(std::string_view bytes);

  [[nodiscard]] bool uses_temporary_table() const { return (flags & 0x04U) != 0; }
  [[nodiscard]] bool may_be_ignored() const { return (flags & 0x80U) != 0; }
};

// Checks the events of one connection, in their order. Each file says whether its events have a checksum.
class Checksums {
 public:
  LogEvent open(std::string_view bytes);

 private:
  bool present_ = true;  // Until the first file, it is as the connection asked.
};

// An integer of one, three, four or nine bytes.
std::uint64_t read_packed(ByteReader& in);
inline std::string_view read_packed_string(ByteReader& in) { return in.take(read_packed(in)); }

// Throws the error for an event that cannot be decoded. The caller adds the position.
[[noreturn]] void unreadable(const std::string& reason);

}  // namespace tailrace::capture::binlog
