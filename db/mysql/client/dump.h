#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/system.h"
#include "db/mysql/client/address.h"

namespace tailrace::db::mysql {

// How to ask a server for its binary log.
struct DumpRequest {
  std::vector<std::string> statements;
  std::uint8_t command = 0;
  std::string payload;
};

// A connection over which a server sends its binary log. It uses the C client directly, as the connector
// cannot do this. A thread of its own reads a bounded amount ahead.
class Dump {
 public:
  // Longer silence than this is a lost connection, so the request must ask for heartbeats.
  static constexpr std::chrono::seconds kLongestSilence{60};

  Dump(const Address& address, DumpRequest request, const std::stop_token& stop);
  Dump(const Dump&) = delete;
  Dump& operator=(const Dump&) = delete;
  ~Dump();

  // The next event if one has arrived, else nothing. It lasts until the next call. Never waits.
  std::string_view receive();
  // Readable when receive() has something after it had nothing.
  [[nodiscard]] int descriptor() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
  std::string taken_;
  std::string_view rest_;
};

}  // namespace tailrace::db::mysql
