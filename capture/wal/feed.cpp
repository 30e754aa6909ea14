#include "capture/wal/feed.h"

#include <fmt/core.h>

#include "model/bytes.h"

namespace tailrace::capture::wal {
namespace {

constexpr Duration kBeatEvery(500);
// Long, because a server does not answer while it skips through a huge transaction on other tables.
constexpr std::chrono::minutes kLongestSilence(5);

}  // namespace

Feed::Feed(db::postgres::Connection connection, const Names& names, bool binary, std::function<Lsn()> durable)
    : connection_(std::move(connection)), socket_(connection_.socket()), durable_(std::move(durable)) {
  connection_.run(fmt::format(
      R"(START_REPLICATION SLOT "{0}" LOGICAL {1} (proto_version '1', publication_names '"{3}"', binary '{2}'))",
      names.slot, durable_().text(), binary, names.publication));
  heart_ = std::jthread([this](const std::stop_token& stop) { beat(stop); });
}

void Feed::beat(const std::stop_token& stop) {
  try {
    while (true) {
      pause_for(kBeatEvery, stop);
      send_status();
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): receive() meets a lost connection too.
  }
}

std::optional<Frame> Feed::receive() {
  std::unique_lock lock(mutex_);
  const std::optional<std::string_view> data = connection_.receive();
  lock.unlock();
  if (!data) {
    silent_since_ = silent_since_.value_or(Clock::now());
    if (Clock::now() - *silent_since_ < kLongestSilence) return std::nullopt;
    throw Error(Fault::kPassing,
                fmt::format("the server has sent nothing for {} minutes", kLongestSilence.count()));
  }
  silent_since_.reset();
  ByteReader in(*data);
  const std::uint8_t type = in.byte();
  if (type == 'k') return Frame{.sent_up_to = {in.fixed<std::uint64_t>()}, .sent_at = in.fixed<Instant>()};
  if (type != 'w') ByteReader::fail();
  in.take(2 * sizeof(Lsn));
  const auto sent_at = in.fixed<Instant>();
  return Frame{.message = in.rest(), .sent_at = sent_at};
}

void Feed::send_status() {
  const std::scoped_lock lock(mutex_);
  const Lsn durable = durable_();
  std::string status = "r";
  for (int field = 0; field < 3; ++field) put_fixed(status, durable.offset);  // Written, flushed, applied.
  put_fixed(status, wall_clock());
  put_byte(status, 1);
  connection_.send(status);
}

}  // namespace tailrace::capture::wal
