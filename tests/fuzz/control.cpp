// The input is a letter, and then all that one end of a control connection sends before it closes: a
// command's (c) or the daemon's (d). The other end is the real one.

#include "api/control.h"

#include <sys/socket.h>

#include "api/reply.h"
#include "api/request.h"
#include "base/tagged.h"
#include "tests/fuzz/target.h"

namespace tailrace::fuzz {
namespace control {
namespace {

using api::Output;
using api::Reply;
using api::Request;

// Both ends run on one thread, so what they send must fit into the socket.
constexpr std::size_t kMostSent = 16384;

std::string carry_out(std::string_view bytes, const Output& output, const std::stop_source& /*hang_up*/) {
  const Request request = Request::decode(bytes);
  expect_no_error([&] {
    expect(Request::decode(request.encode()).encode() == request.encode(), "a request that is read back");
  });
  output(std::visit([]<typename T>(const T&) { return T::kName; }, request.command));
  return encode_record(
      Reply{.status = request.json ? 3 : 0, .messages = join(api::selection_of(request.command).tables)});
}

// Returns the real end, and the one that has sent.
std::pair<Descriptor, Descriptor> connection_after(std::string_view sent) {
  std::array<int, 2> ends{};
  expect(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0, "a pair of sockets");
  std::pair<Descriptor, Descriptor> pair(ends[0], ends[1]);
  pair.second.write(sent, "the socket");
  shutdown(ends[1], SHUT_WR);
  return pair;
}

std::string hear_daemon(std::string_view sent) {
  const auto [real, other] = connection_after(sent);
  std::string text;
  const auto reply =
      decode_record<Reply>(api::ask_over(real, "", [&](std::string_view part) { text += part; }));
  return text + " " + std::to_string(reply.status) + " " + reply.messages + reply.logged;
}

std::string answer_to(std::string_view sent) {
  const auto [real, other] = connection_after(sent);
  expect_no_error([&, &client = real] { api::serve_client(client, carry_out, {}); });
  std::string answer(2 * kMostSent, '\0');
  const ssize_t size = recv(other.get(), answer.data(), answer.size(), MSG_DONTWAIT);
  expect(size > 0, "an answer");
  return answer.substr(0, static_cast<std::size_t>(size));
}

std::string play(std::string_view input) {
  ByteReader in(input.substr(0, kMostSent));
  const bool is_command = in.byte() == 'c';
  try {
    return hear_daemon(is_command ? answer_to(in.rest()) : std::string(in.rest()));
  } catch (const Error& error) {
    expect(error.fault() <= Fault::kConfig, "a known fault");
    throw;
  }
}

std::string frame(char type, const std::string& body) {
  std::string bytes(1, type);
  put_fixed(bytes, static_cast<std::uint32_t>(body.size()));
  return bytes + body;
}

std::vector<Seed> seeds() {
  const std::string request =
      Request{.command = api::VerifyRequest{{.source = "s", .tables = {"t*"}}}, .json = true}.encode();
  const std::string result = frame('r', encode_record(Reply{1, "said ", "logged"}));
  return {
      {"a request", 'c' + frame('q', request), "verify 3 t*"},
      {"output and a result", 'd' + frame('o', "a") + frame('o', "b") + result, "ab 1 said logged"},
      {"an error", 'd' + frame('e', hex("03 0161 0162"))},
      {"a request in another frame", 'c' + frame('o', request)},
      {"a request that is too large", "cq" + hex("ffffffff")},
      {"an unknown frame", 'd' + frame('x', "a") + result},
      {"an unknown fault", 'd' + frame('e', hex("04 0161 0162"))},
      {"four gigabytes that never come", "dr" + hex("ffffffff")},
  };
}

}  // namespace
}  // namespace control

Target control_target() { return {"control", control::play, control::seeds}; }

}  // namespace tailrace::fuzz
