// The first piece of the input is a stored position. Each other one is the type and the body of an event that
// opens a transaction.

#include <span>

#include "capture/binlog/position.h"
#include "tests/fuzz/target.h"

namespace tailrace::fuzz {
namespace gtids {
namespace {

using capture::binlog::EventType;
using capture::binlog::Gtids;
using capture::binlog::Opening;
using capture::binlog::Position;

std::string play(std::string_view input) {
  const std::vector<std::string> pieces = pieces_of(input);
  Gtids all = Position::decode(pieces[0]).gtids.value_or(Gtids());
  const Gtids before = all;
  for (const std::string& piece : std::span(pieces).subspan(1)) {
    ByteReader in(piece);
    const Opening opening = Opening::parse({.type = static_cast<EventType>(in.byte()), .body = in.rest()});
    if (!opening.gtid.prefix.empty()) all.add(opening.gtid);
  }
  expect_no_error([&] {
    const Gtids stored = Position::decode(Position{.gtids = all}.encode()).gtids.value_or(Gtids());
    expect(stored.encode() == all.encode(), "the same request after a restart");
  });
  return all.text() + (all.has_only_domains_of(before) ? " in the same domains" : "");
}

std::string position(const std::string& text) {
  return Position{.server = "1", .place = {{"binlog.000001", 4}, 7}, .gtids = Gtids::parse(text)}.encode();
}

std::vector<Seed> seeds() {
  const std::string server = "11111111-1111-1111-1111-111111111111:";
  const std::string plain = hex("21 01" + std::string(32, '1') + "0400000000000000");
  const std::string tagged =
      hex("2a 020000 0000 02" + std::string(32, '2') + "040c 06 0261 0800 0a00 0c 030100");
  return {
      {"MariaDB", from_pieces({position("0-1-5,\n7-2-9"), hex("a2 0600000000000000 00000000 00")}),
       "0-0-6,7-2-9 in the same domains"},
      {"MySQL", from_pieces({position(server + "1-3:5"), plain}), server + "1-5"},
      {"tags", from_pieces({position(server + "1:a:2"), tagged}), server + "1-1," + server + "a:2-3"},
  };
}

}  // namespace
}  // namespace gtids

Target gtids_target() { return {"gtids", gtids::play, gtids::seeds}; }

}  // namespace tailrace::fuzz
