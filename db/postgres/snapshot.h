#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "db/postgres/connection.h"

namespace tailrace::db::postgres {

using Xid = std::uint32_t;

// Which transactions had ended at one moment. Every later read sees those that committed.
// That can be well after their commit is in the log, as when it waits for a synchronous standby.
class Snapshot {
 public:
  // Parses the text of pg_current_snapshot(): "xmin:xmax:running,...".
  explicit Snapshot(const std::string& text);
  static Snapshot take(Connection& connection);

  [[nodiscard]] bool has_ended(Xid xid) const;

 private:
  Xid next_ = 0;
  std::vector<Xid> running_;
};

}  // namespace tailrace::db::postgres
