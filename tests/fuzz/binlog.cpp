// The first piece of the input is empty for MySQL. Each other one is an event of the binary log: its type,
// its flags and its body, to which the rest of the header and the checksum are added. After the type 0 stands
// a whole event instead.

#include <zlib.h>
#include <zstd.h>

#include "base/log.h"
#include "base/text.h"
#include "capture/binlog/decoder.h"
#include "capture/binlog/position.h"
#include "db/mysql/type_mapping.h"
#include "db/mysql/types.h"
#include "tests/fuzz/captured.h"
#include "tests/fuzz/target.h"

namespace tailrace::fuzz {
namespace binlog {
namespace {

namespace real = capture::binlog;
using enum real::EventType;

constexpr unsigned kShort = 1;  // The tables' ids.
constexpr unsigned kWide = 2;
constexpr unsigned kParent = 3;  // It has the columns of the short one, and is not captured.
constexpr std::array kTableNames = {"", "short", "wide", "parent"};

struct Sample {
  std::string declared;
  std::string layout;  // In hex: the type, and what the table map says of it.
  std::string stored;  // In hex.
  std::string shown;
  std::string collation;
};

std::vector<Sample> samples_of(unsigned table) {
  std::vector<Sample> samples = {{"int", "03", "01000000", "1"},
                                 {"json", "f5 04", "03000000 050700", "7"},
                                 {"tinyint", "01", "ff", "-1"},
                                 {"smallint", "02", "0080", "-32768"},
                                 {"mediumint unsigned", "09", "ffffff", "16777215"},
                                 {"bigint unsigned", "08", "ffffffffffffffff", "18446744073709551615"},
                                 {"float", "04 04", "0000c03f", "1.5"},
                                 {"double", "05 08", "000000000000f83f", "1.5"},
                                 {"decimal", "f6 0e04", "7ef204c72dfb2d", "-1234567890.1234"},
                                 {"bit", "10 0101", "0101", "257"},
                                 {"year", "0d", "7c", "2024"},
                                 {"date", "0a", "5dd00f", "2024-02-29"},
                                 {"time", "13 06", "801083 000001", "01:02:03.000001"},
                                 {"datetime", "12 03", "99b2ba1083 1388", "2024-02-29T01:02:03.500000"},
                                 {"timestamp", "11 00", "00000001", "1970-01-01T00:00:01Z"},
                                 {"char", "fe fe10", "02 6869", "hi", "utf8mb4_bin"},
                                 {"binary", "fe fe03", "01 61", "\\x610000"},
                                 {"uuid", "fe fe10", "02 0011", "00110000-0000-0000-0000-000000000000"},
                                 {"inet6", "fe fe10", "02 2001", "2001::"},
                                 {"varchar", "0f 2c01", "0300 61 82a0", "éé", "sjis_bin"},
                                 {"enum", "fe f701", "02", "b", "utf8mb4_bin"},
                                 {"set", "fe f801", "03", "a,b", "utf8mb4_bin"},
                                 {"blob", "fc 02", "0100 ff", "\\xff"},
                                 {"text", "8c 02", "0700 8903 4b4c4a0600", "abc", "utf8mb4_bin"},
                                 {"point", "ff 04", "01000000 00", "\\x00"}};
  if (table != kWide) samples.resize(2);
  return samples;
}

std::string column_name(std::size_t position) { return {static_cast<char>('a' + position)}; }

capture::Table table_of(unsigned id) {
  std::vector<db::ColumnInfo> columns;
  for (const Sample& sample : samples_of(id)) {
    const std::string base = sample.declared.substr(0, sample.declared.find(' '));
    columns.push_back({.name = column_name(columns.size()),
                       .type = db::mysql::parse_type(sample.declared),
                       .scale = 4,
                       .collation = sample.collation,
                       .cast = base});
  }
  capture::Table table = live_table(id, {"shop", kTableNames.at(id)}, columns);
  if (id == kShort)
    table.plan.cascades.causes = {{{"shop", "parent"}, {.deletes = true, .updates_of = {"a"}}}};
  return table;
}

// To this server, every character of another set is "é".
db::TextRows convert(const std::string& sql) {
  return {std::vector<std::string>(split(sql, '\'').size() / 2, "C3A9")};
}

std::string framed(std::string_view piece, bool with_checksum) {
  ByteReader in(piece);
  const std::uint8_t type = in.byte();
  if (type == 0) return std::string(in.rest());
  const std::uint8_t flags = in.byte();
  std::string bytes = hex("00f15365");
  put_byte(bytes, type);
  put_little(bytes, 1, 4);  // The server's id.
  put_little(bytes, real::LogEvent::kHeaderBytes + in.rest().size() + (with_checksum ? 4 : 0), 4);
  put_little(bytes, 0, 4);  // Where it ends.
  put_little(bytes, flags, 2);
  bytes += in.rest();
  if (with_checksum)
    put_little(bytes, crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()), 4);
  return bytes;
}

std::string play(std::string_view input) {
  static const std::vector<capture::Table> tables = {table_of(kShort), table_of(kWide)};
  log::set_style({.least = log::Level::kError});
  const std::vector<std::string> pieces = pieces_of(input);
  Captured captured(tables);
  real::FollowedTables followed;
  followed.enrol(captured.tables());
  for (const capture::Table* table : followed.tables()) followed.unmute(*table);
  real::Prepared prepared;
  real::Decoder decoder(
      "fuzzed", {!pieces[0].empty(), [](const TableName& name) { return name; }, convert},
      {captured.builder(), captured.pending(), followed, [&] { captured.builder().flush(); }}, prepared);
  decoder.watch();

  real::Checksums checksums;
  real::Place place;
  real::Gtids gtids;
  for (const std::string& piece : std::span(pieces).subspan(1)) {
    const std::string bytes = framed(piece, true);
    const real::LogEvent event = checksums.open(bytes);
    decoder.decode(event, place.at);
    place.pass(event, decoder.in_transaction());
    if (decoder.in_transaction()) continue;
    captured.builder().flush();
    if (const auto ended = decoder.take_ended(); ended && !ended->prefix.empty()) gtids.add(*ended);
    expect(real::Gtids::parse(gtids.text()).text() == gtids.text(), "GTIDs that are read back");
  }
  return captured.finish() + " @" + gtids.text();
}

std::string event(real::EventType type, const std::string& body) {
  return std::string{static_cast<char>(type), '\0'} + body;
}

// It is short enough for a length of one byte.
std::string counted(const std::string& bytes) { return static_cast<char>(bytes.size()) + bytes; }

std::string table_id(unsigned table) {
  std::string bytes;
  put_little(bytes, table, 8);  // With the flags.
  return bytes;
}

std::string table_map(unsigned table, const std::vector<Sample>& samples) {
  std::string types;
  std::string layouts;
  std::string names;
  for (const Sample& sample : samples) {
    names += counted(column_name(types.size()));
    types += hex(sample.layout)[0];
    layouts += hex(sample.layout).substr(1);
  }
  const std::string labels = counted(hex("02 0161 0162"));
  return event(kTableMap, table_id(table) + counted("shop") + '\0' + counted(kTableNames.at(table)) + '\0' +
                              counted(types) + counted(layouts) + std::string((types.size() + 7) / 8, '\0') +
                              '\4' + counted(names) + '\5' + labels + '\6' + labels);
}

std::string table_map(unsigned table) { return table_map(table, samples_of(table)); }

// `body` starts with the number of columns.
std::string rows(real::EventType type, unsigned table, const std::string& body) {
  const bool has_extra = (type >= kInsert && type <= kPartialUpdate) || type >= kCompressedInsert;
  return event(type, table_id(table) + (has_extra ? hex("0200") : "") + body);
}

std::string insert(char id) { return rows(kInsert, kShort, hex("02 03 02") + id + hex("000000")); }

std::string query(const std::string& sql, real::EventType type = kQuery) {
  return event(type, hex("01000000 00000000 04 0000 0000") + "shop" + '\0' + sql);
}

// One block that is stored as it is, so that mutations reach what it holds.
std::string deflated(const std::string& bytes) {
  std::string stored = hex("89") + static_cast<char>(bytes.size()) + hex("01");
  put_little(stored, bytes.size(), 2);
  put_little(stored, ~bytes.size(), 2);
  return stored + bytes;
}

std::string payload(const std::vector<std::string>& events, bool is_compressed) {
  std::string plain;
  for (const std::string& each : events) plain += framed(each, false);
  if (!is_compressed) return event(kPayload, hex("02 03 fcff00 00") + plain);
  std::string packed(ZSTD_compressBound(plain.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), plain.data(), plain.size(), 1));
  return event(kPayload, hex("02 01 00 00") + packed);
}

std::string commit() { return event(kCommit, hex("0100000000000000")); }
std::string maria_gtid(const std::string& flags) {
  return event(kMariaGtid, hex("0500000000000000 00000000" + flags));
}
std::string mysql_gtid(real::EventType type = kGtid) {
  return event(type, hex("01" + std::string(32, '1') + "0500000000000000 02" + std::string(32, '0') +
                         "00401e18240a06"));
}

// `time` is in hex, with its length in the low bits.
std::string tagged_gtid(const std::string& tag, const std::string& time = "02") {
  return event(kTaggedGtid, hex("020000 0000 02" + std::string(32, '2') + "0414 06") +
                                static_cast<char>(2 * tag.size()) + tag + hex("0800 0a00 0c" + time));
}

std::string in_mariadb(std::vector<std::string> events) {
  events.insert(events.begin(), {"M", maria_gtid("00")});
  events.push_back(commit());
  return from_pieces(events);
}

// The samples, with `other` in place of the one that is declared like it.
std::string wide_row(const Sample& other = {}) {
  std::vector<Sample> samples = samples_of(kWide);
  std::string row = hex("19 ffffffff 00000000");
  for (Sample& sample : samples) {
    if (sample.declared == other.declared) sample = other;
    row += hex(sample.stored);
  }
  return in_mariadb({table_map(kWide, samples), rows(kInsertV1, kWide, row)});
}

std::vector<Seed> sound_seeds() {
  std::vector<std::string> values;
  for (const Sample& sample : samples_of(kWide)) values.push_back(sample.shown);
  const std::string server = " @11111111-1111-1111-1111-111111111111:";
  const std::string mapped = table_map(kShort);
  const std::vector<std::string> one_row = {query("BEGIN"), mapped, insert(1), commit()};
  return {
      {"every type", wide_row(), "(" + join(values, ",") + ") @0-1-5"},
      {"every operation",
       in_mariadb({mapped, insert(1), rows(kUpdateV1, kShort, hex("02 03 03 0201000000 0202000000")),
                   rows(kDelete, kShort, hex("02 01 0002000000"))}),
       "(1,NULL) (1)->(2,NULL) gone(2) @0-1-5"},
      {"an update under FULL_NODUP, which has the unchanged value only before",
       in_mariadb({mapped, rows(kUpdateV1, kShort, hex("02 03 01 00 01000000 03000000050700 00 02000000"))}),
       "(1)->(2,7) @0-1-5"},
      {"a REPLACE under FULL_NODUP, which may have reset that value",
       in_mariadb({mapped, rows(kUpdateV1, kShort, hex("02 03 01 00 01000000 03000000050700 00 01000000"))}),
       "(1,?) @0-1-5"},
      {"compressed rows and statements",
       in_mariadb({mapped, rows(kCompressedInsertV1, kShort, hex("02 03") + deflated(hex("0201000000"))),
                   query(deflated("TRUNCATE wide"), kCompressedQuery)}),
       "(1,NULL) truncate wide @0-1-5"},
      {"edits of JSON",
       from_pieces({"", mysql_gtid(), query("BEGIN"), mapped,
                    rows(kPartialUpdate, kShort, hex("02 01 02 0001000000 01 01 00 03000000 020124")),
                    commit()}),
       "(1,?)" + server + "5-5"},
      {"a plain payload", from_pieces({"", mysql_gtid(kAnonymousGtid), payload(one_row, false)}),
       "(1,NULL) @"},
      {"a compressed payload", from_pieces({"", tagged_gtid("night"), payload(one_row, true)}),
       "(1,NULL)" + server + "night:5-5"},
      {"a savepoint",
       in_mariadb({mapped, insert(1), query("SAVEPOINT a"), insert(2), query("ROLLBACK TO a")}),
       "(1,NULL) @0-1-5"},
      {"a prepared transaction",
       from_pieces({"M", maria_gtid("40"), mapped, insert(1), query("XA END X'01',X'',1"),
                    event(kPrepare, hex("00")), maria_gtid("01"), query("XA COMMIT X'01',X'',1")}),
       "(1,NULL) @0-1-5"},
      {"a cascade",
       in_mariadb({table_map(kParent), rows(kUpdate, kParent, hex("02 03 03 0201000000 0202000000"))}),
       "scan short @0-1-5"},
      {"definitions", in_mariadb({query("ALTER TABLE parent ADD c int"), query("RENAME TABLE wide TO w")}),
       "scan short scan wide @0-1-5"},
      {"a new file and an incident",
       from_pieces({"", mysql_gtid(), event(kRotate, hex("0400000000000000") + "binlog.2"),
                    event(kFormat, hex("0400 01")), '\0' + framed(event(kHeartbeat, "binlog.2"), true),
                    event(kIncident, "")}),
       "scan short scan wide @"},
  };
}

std::vector<Seed> damaged_seeds() {
  const std::string mapped = table_map(kShort);
  const std::string wide_is_scanned = "scan wide @0-1-5";
  const auto opened_by = [](const std::string& opening) { return from_pieces({"", opening, commit()}); };
  return {
      {"rows of no columns", in_mariadb({table_map(kParent), rows(kUpdate, kParent, hex("02 00 00 ff"))})},
      {"a time of too many digits", wide_row({"time", "13 10", "801083 0000000000000001"}), wide_is_scanned},
      {"too many bits", wide_row({"bit", "10 0009", "010000000000000000"}), wide_is_scanned},
      {"a short UUID", wide_row({"uuid", "fe fe02", "02 0011"}), wide_is_scanned},
      {"a decimal with a group of ten digits", wide_row({"decimal", "f6 0e04", "81 3b9aca00 04d2"})},
      {"a gigabyte from five bytes", wide_row({"text", "8c 02", "0a00 8c40000000 4b4c4a0600"})},
      {"a savepoint that was rolled back itself",
       in_mariadb({mapped, query("SAVEPOINT a"), insert(1), query("SAVEPOINT b"), query("ROLLBACK TO a"),
                   query("ROLLBACK TO b")}),
       "scan short @0-1-5"},
      {"a tag that is no name", opened_by(tagged_gtid("a,b"))},
      {"a time that overflows", opened_by(tagged_gtid("a", "ff 0000000000000080"))},
  };
}

std::vector<Seed> seeds() {
  std::vector<Seed> all = sound_seeds();
  for (const Seed& seed : damaged_seeds()) all.push_back(seed);
  return all;
}

}  // namespace
}  // namespace binlog

Target binlog_target() { return {"binlog", binlog::play, binlog::seeds}; }

}  // namespace tailrace::fuzz
