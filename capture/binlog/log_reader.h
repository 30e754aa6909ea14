#pragma once

#include <memory>
#include <optional>

#include "capture/binlog/position.h"
#include "db/mysql/client/dump.h"
#include "db/mysql/database.h"

namespace tailrace::capture::binlog {

// The server's answer when its log lacks a position, or when it cannot read its own file.
constexpr unsigned kCannotSendLog = 1236;

// The events of a server's log from a position on, and how far they have come.
class LogReader {
 public:
  // After every transaction that a query has seen so far.
  static Position end_of_log(db::mysql::Mysql& database);
  // Null if the log does not reach back to `from`, or is another log. It reads no transaction yet.
  // `replica_id` must differ from that of every other reader of the log.
  static std::unique_ptr<LogReader> open(db::mysql::Mysql& database, const Position& from,
                                         std::uint32_t replica_id);

  // The next event if one has arrived. It lasts until the next call, and pass() must come before that.
  std::optional<LogEvent> receive();
  void pass(const LogEvent& event, bool is_in_transaction) { place_.pass(event, is_in_transaction); }
  // Says that no transaction is open. `ended` is the one that has just ended, if any.
  void settle(const std::optional<Gtid>& ended);

  // Where the next event begins.
  [[nodiscard]] const db::mysql::FilePosition& next() const { return place_.at; }
  // As of the last settle().
  [[nodiscard]] const Position& position() const { return position_; }
  [[nodiscard]] int descriptor() const { return dump_.descriptor(); }

  LogReader(db::mysql::Mysql& database, db::mysql::DumpRequest request, Position from);

 private:
  db::mysql::Dump dump_;
  Checksums checksums_;
  Position position_;
  Place place_;

  // Read by GTIDs, the log may still hold transactions that were read elsewhere. So its places count only
  // from where it ended when reading began.
  std::string server_;
  db::mysql::FilePosition counts_from_;
};

}  // namespace tailrace::capture::binlog
