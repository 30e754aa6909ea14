#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "capture/binlog/log_event.h"
#include "model/calendar.h"

namespace tailrace::capture::binlog {

// The name of a transaction on every server that has it.
struct Gtid {
  // MySQL's "UUID:" or "UUID:TAG:", or MariaDB's "DOMAIN-SERVER-". Empty if the server names none.
  std::string prefix;
  std::uint64_t number = 0;

  [[nodiscard]] std::string text() const { return prefix + std::to_string(number); }
};

// What the first event of a transaction says.
struct Opening {
  Gtid gtid;
  Instant time = 0;
  bool begins = false;  // It stands for BEGIN too.
  bool is_xa = false;

  static Opening parse(const LogEvent& event);
};

// The transactions up to a place in the log.
class Gtids {
 public:
  // As either server spells them.
  static Gtids parse(std::string_view text);

  void add(const Gtid& gtid);

  [[nodiscard]] bool has_only_domains_of(const Gtids& other) const;
  [[nodiscard]] std::string text() const;
  // For MySQL's request for the log.
  [[nodiscard]] std::string encode() const;

 private:
  using Ranges = std::map<std::uint64_t, std::uint64_t>;  // From the first number to the last.

  std::map<std::string, Ranges> ranges_;     // MySQL's, by prefix.
  std::map<std::string, std::string> last_;  // MariaDB's, by domain.
};

}  // namespace tailrace::capture::binlog
