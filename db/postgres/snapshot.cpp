#include "db/postgres/snapshot.h"

#include <algorithm>
#include <sstream>

namespace tailrace::db::postgres {

// The snapshot's numbers have 64 bits, the log's only the lower 32.
Snapshot::Snapshot(const std::string& text) {
  std::istringstream in(text);
  std::uint64_t number = 0;
  char separator = 0;
  in >> number >> separator >> number;
  next_ = static_cast<Xid>(number);
  while (in >> separator >> number) running_.push_back(static_cast<Xid>(number));
}

Snapshot Snapshot::take(Connection& connection) {
  return Snapshot(connection.run("SELECT pg_current_snapshot()").text(0, 0));
}

bool Snapshot::has_ended(Xid xid) const {
  return static_cast<std::int32_t>(xid - next_) < 0 && std::ranges::count(running_, xid) == 0;
}

}  // namespace tailrace::db::postgres
