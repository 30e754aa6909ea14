#include "capture/binlog/log_reader.h"

#include <fmt/core.h>
#include <poll.h>

#include "db/mysql/client/errors.h"

namespace tailrace::capture::binlog {
namespace {

using db::mysql::DumpRequest;
using db::mysql::FilePosition;
using db::mysql::Mysql;

constexpr std::uint8_t kDumpCommand = 18;
constexpr std::uint8_t kDumpByGtidsCommand = 30;
constexpr std::uint64_t kFirstOffset = 4;

std::string identity_of(Mysql& database) {
  return database.query(database.is_mariadb() ? "SELECT @@global.server_id" : "SELECT @@server_uuid")[0][0];
}

DumpRequest request_at(const FilePosition& at, std::uint32_t replica_id) {
  DumpRequest request{
      // Without the capability, MariaDB sends no GTIDs. Heartbeats are in nanoseconds. The log waits unread
      // while a table without a key is read, and a scan whose log was cut off meanwhile must begin again.
      .statements = {"SET @master_binlog_checksum = 'CRC32', @source_binlog_checksum = 'CRC32', "
                     "@master_heartbeat_period = 1000000000, @source_heartbeat_period = 1000000000, "
                     "@mariadb_slave_capability = 4, net_write_timeout = 86400"},
      .command = kDumpCommand};
  put_little(request.payload, at.offset, 4);
  put_little(request.payload, 0, 2);
  put_little(request.payload, replica_id, 4);
  request.payload += at.file;
  return request;
}

DumpRequest request_after(Mysql& database, const Gtids& gtids, std::uint32_t replica_id) {
  DumpRequest request = request_at({.offset = kFirstOffset}, replica_id);
  if (database.is_mariadb()) {
    request.statements.push_back("SET @slave_gtid_strict_mode = 1, @slave_connect_state = " +
                                 database.literal(gtids.text()));
    return request;
  }
  constexpr unsigned kThroughGtids = 4;
  const std::string set = gtids.encode();
  request.command = kDumpByGtidsCommand;
  request.payload.clear();
  put_little(request.payload, kThroughGtids, 2);
  put_little(request.payload, replica_id, 4);
  put_little(request.payload, 0, 4);  // The length of a file's name.
  put_little(request.payload, kFirstOffset, 8);
  put_little(request.payload, set.size(), 4);
  request.payload += set;
  return request;
}

// A server that took over without some of the transactions has other rows than we do. MariaDB checks this
// itself, but only for the domains that it has heard of.
bool has_all(Mysql& database, const Gtids& gtids) {
  if (database.is_mariadb())
    return gtids.has_only_domains_of(Gtids::parse(database.query("SELECT @@gtid_binlog_pos")[0][0]));
  return database.query(fmt::format("SELECT GTID_SUBSET({}, @@global.gtid_executed)",
                                    database.literal(gtids.text())))[0][0] == "1";
}

}  // namespace

Position LogReader::end_of_log(Mysql& database) {
  Position end{.server = identity_of(database), .place = {.at = log_end(database)}};
  database.await_visible({});
  const FilePosition& at = end.place.at;
  // MySQL may name a few later ones too. The scan that follows sees what they did.
  const std::vector<std::string> gtids = database.query(
      database.is_mariadb()
          ? fmt::format("SELECT g IS NOT NULL, g FROM (SELECT BINLOG_GTID_POS({}, {}) g LIMIT 1) once",
                        database.literal(at.file), at.offset)
          : "SELECT @@global.gtid_mode = 'ON', @@global.gtid_executed")[0];
  if (gtids[0] == "1") end.gtids = Gtids::parse(gtids[1]);
  return end;
}

std::unique_ptr<LogReader> LogReader::open(Mysql& database, const Position& from, std::uint32_t replica_id) {
  const std::string server = identity_of(database);
  // A file may have been purged after its last transaction was read. A log that was reset starts over with
  // its
  // names and its GTIDs, so there they prove nothing.
  const bool is_purged = from.place.at < FilePosition{.file = database.query("SHOW BINARY LOGS").at(0)[0]};
  const bool by_place = from.server == server && from.place.at.offset <= UINT32_MAX && !is_purged;
  std::unique_ptr<LogReader> reader;
  if (by_place) {
    reader = std::make_unique<LogReader>(database, request_at(from.place.at, replica_id), from);
  } else if (from.gtids && !from.gtids->text().empty() && has_all(database, *from.gtids)) {
    reader = std::make_unique<LogReader>(database, request_after(database, *from.gtids, replica_id),
                                         Position{.gtids = from.gtids});
    reader->counts_from_ = log_end(database);
  } else {
    return nullptr;
  }
  reader->server_ = server;
  try {
    for (std::optional<LogEvent> event; !event || event->type != EventType::kFormat;) {
      event = reader->receive();
      if (event) {
        reader->pass(*event, false);
      } else {
        wait_for_io(reader->descriptor(), POLLIN, Clock::now() + kForever, database.connection().stop());
      }
    }
  } catch (const Error& error) {
    if (db::mysql::has_code(error, kCannotSendLog)) return nullptr;
    throw;
  }
  if (by_place && from.place.file_time != 0 && from.place.file_time != reader->place_.file_time)
    return nullptr;
  reader->settle({});
  return reader;
}

LogReader::LogReader(Mysql& database, DumpRequest request, Position from)
    : dump_(database.address(), std::move(request), database.connection().stop()),
      position_(std::move(from)),
      place_(position_.place) {}

std::optional<LogEvent> LogReader::receive() {
  const std::string_view bytes = dump_.receive();
  if (bytes.empty()) return std::nullopt;
  return checksums_.open(bytes);
}

void LogReader::settle(const std::optional<Gtid>& ended) {
  position_.place = place_;
  if (position_.server.empty() && !(place_.at < counts_from_)) position_.server = server_;
  if (!ended || !position_.gtids) return;
  if (ended->prefix.empty()) {
    position_.gtids.reset();
  } else {
    position_.gtids->add(*ended);
  }
}

}  // namespace tailrace::capture::binlog
