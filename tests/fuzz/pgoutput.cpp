// Each piece of the input is a message of PostgreSQL's log.

#include "base/text.h"
#include "capture/wal/decoder.h"
#include "db/postgres/types.h"
#include "tests/fuzz/captured.h"
#include "tests/fuzz/target.h"

namespace tailrace::fuzz {
namespace pgoutput {
namespace {

namespace oid = db::postgres::oid;

constexpr std::uint32_t kShort = 1;  // The tables' ids.
constexpr std::uint32_t kWide = 2;
constexpr std::uint32_t kInet = 869;

struct Sample {
  std::uint32_t type = 0;
  const char* binary = nullptr;  // In hex. Null if the type travels only as text.
  const char* text = nullptr;
  const char* shown = text;
};

constexpr std::array kSamples = {
    Sample{oid::kInt4, "00000001", "1"},
    Sample{oid::kText, "6869", "hi"},
    Sample{oid::kBool, "01", "t", "true"},
    Sample{oid::kInt2, "ffff", "-1"},
    Sample{oid::kInt8, "8000000000000000", "-9223372036854775808"},
    Sample{oid::kFloat4, "3fc00000", "1.5"},
    Sample{oid::kFloat8, "fff0000000000000", "-Infinity"},
    Sample{oid::kNumeric, "0002 0000 4000 0002 000c 1388", "-12.50"},
    Sample{oid::kBytea, "00ff", "\\x00ff"},
    Sample{oid::kDate, "ffffffff", "1999-12-31"},
    Sample{oid::kTime, "0000000000000001", "00:00:00.000001"},
    Sample{oid::kTimestamp, "7fffffffffffffff", "infinity"},
    Sample{oid::kTimestampTz, "0000000000000000", "2000-01-01 05:45:00+05:45", "2000-01-01T00:00:00Z"},
    Sample{oid::kJson, "5b5d", "[]"},
    Sample{oid::kJsonb, "01 7b7d", "{}"},
    Sample{oid::kUuid, "00112233445566778899aabbccddeeff", "00112233-4455-6677-8899-aabbccddeeff"},
    Sample{kInet, nullptr, "::1"}};

std::vector<db::ColumnInfo> columns_of(std::uint32_t table) {
  std::vector<db::ColumnInfo> columns;
  for (const Sample& sample : std::span(kSamples).first(table == kShort ? 2 : kSamples.size())) {
    columns.push_back({.name = std::string(1, static_cast<char>('a' + columns.size())),
                       .type = {db::postgres::kind_of(sample.type)},
                       .type_id = sample.type,
                       .base_id = sample.type});
  }
  return columns;
}

std::string play(std::string_view input) {
  static const std::vector<capture::Table> tables = {
      live_table(kShort, {"public", "short"}, columns_of(kShort)),
      live_table(kWide, {"public", "wide"}, columns_of(kWide))};
  Captured captured(tables);
  capture::wal::Decoder decoder(captured.builder(), captured.pending());
  decoder.watch(captured.tables(), {});
  for (const std::string& message : pieces_of(input)) {
    if (!decoder.decode(message)) continue;
    captured.builder().flush();
    decoder.watch(captured.tables(), {});
  }
  return captured.finish();
}

std::string about(char type, std::uint32_t table) {
  std::string message(1, type);
  put_fixed(message, table);
  return message;
}

std::string relation(std::uint32_t table, const std::vector<db::ColumnInfo>& columns) {
  std::string message = about('R', table) + hex("7300 7400") + 'd';
  put_fixed(message, static_cast<std::uint16_t>(columns.size()));
  for (const db::ColumnInfo& column : columns) {
    put_byte(message, column.name == "a" ? 1 : 0);
    message += column.name + '\0';
    put_fixed(message, column.type_id);
    put_fixed(message, -1);
  }
  return message;
}

// Each cell starts with the letter of its form.
std::string tuple(char role, const std::vector<std::string>& cells) {
  std::string bytes(1, role);
  put_fixed(bytes, static_cast<std::uint16_t>(cells.size()));
  for (const std::string& cell : cells) {
    bytes += cell[0];
    if (cell[0] == 't' || cell[0] == 'b') put_fixed(bytes, static_cast<std::uint32_t>(cell.size() - 1));
    bytes += cell.substr(1);
  }
  return bytes;
}

std::string begin() { return 'B' + hex("0000000100000020 0002b0a0c0d0e0f0 000002f1"); }
std::string commit() { return 'C' + hex("00 0000000100000020 0000000100000050 0002b0a0c0d0e0f0"); }

std::string transaction(std::uint32_t table, std::vector<std::string> messages) {
  messages.insert(messages.begin(), {begin(), relation(table, columns_of(table))});
  messages.push_back(commit());
  return from_pieces(messages);
}

// The samples, with `cell` in the column of that type.
std::string wide_row(bool in_binary, std::uint32_t type = 0, const std::string& cell = {}) {
  std::vector<std::string> cells;
  for (const Sample& sample : kSamples) {
    cells.push_back(in_binary && sample.binary != nullptr ? 'b' + hex(sample.binary)
                                                          : std::string("t") + sample.text);
    if (sample.type == type) cells.back() = cell;
  }
  return transaction(kWide, {about('I', kWide) + tuple('N', cells)});
}

std::vector<Seed> seeds() {
  std::vector<std::string> values;
  values.reserve(kSamples.size());
  for (const Sample& sample : kSamples) values.emplace_back(sample.shown);
  const std::string insert = about('I', kShort) + tuple('N', {"t1", "ta"});
  const std::string update = about('U', kShort);
  const std::string described = relation(kShort, columns_of(kShort));
  return {
      {"every type in binary", wide_row(true), "(" + join(values, ",") + ")"},
      {"every type as text", wide_row(false), "(" + join(values, ",") + ")"},
      {"every operation",
       transaction(kShort,
                   {"Otwin", "Ytype", insert, update + tuple('K', {"t1", "n"}) + tuple('N', {"t2", "n"}),
                    about('D', kShort) + tuple('K', {"t2", "n"}), 'T' + hex("00000001 00 00000001")}),
       "(1,a) (1)->(2,NULL) gone(2) truncate short"},
      {"unchanged values",
       transaction(kShort, {update + tuple('N', {"t1", "u"}),
                            update + tuple('O', {"t1", "tb"}) + tuple('N', {"t1", "u"})}),
       "(1,?) (1,b)"},
      {"a row without its key", transaction(kShort, {update + tuple('N', {"u", "ta"})}), "scan short"},
      {"other columns",
       transaction(kShort,
                   {relation(kShort, {columns_of(kShort)[0]}), about('I', kShort) + tuple('N', {"t1"})}),
       "scan short"},
      {"an unknown partition", transaction(kShort, {relation(9, columns_of(kShort))}), "scan short"},
      {"an unknown message", transaction(kShort, {"Z"})},
      {"a row outside a transaction", from_pieces({described, insert})},
      {"a transaction without its end", transaction(kShort, {insert, begin()})},
      {"an end without its transaction", commit()},
      {"binary for a type that is read as text", wide_row(true, kInet, "b1")},
      {"jsonb without its version", wide_row(true, oid::kJsonb, "b")},
      {"a short UUID in binary", wide_row(true, oid::kUuid, "b1")},
      {"a short UUID as text", wide_row(false, oid::kUuid, "t00")},
  };
}

}  // namespace
}  // namespace pgoutput

Target pgoutput_target() { return {"pgoutput", pgoutput::play, pgoutput::seeds}; }

}  // namespace tailrace::fuzz
