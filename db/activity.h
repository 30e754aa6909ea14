#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "db/table_info.h"
#include "model/calendar.h"

namespace tailrace::db {

// What the catalog tells of a column that serves as a cursor.
struct CursorFacts {
  bool indexed = false;
  bool by_server = false;        // Its default is the server's clock, or a counter of the server's.
  bool cached = false;           // Connections take their numbers in blocks, and so out of order.
  bool in_commit_order = false;  // No transaction can commit a number below one that is visible.
};

struct ServerClock {
  Instant now = 0;
  // Of its default zone from UTC, in microseconds. If its clocks are about to go back, the lesser one.
  std::int64_t offset = 0;
};

// Names for the unfinished work of other connections, by stage. Work that leaves one stage has ended, or is
// in a later one: a statement may leave a transaction open, and a transaction may be prepared.
using OpenWork = std::vector<std::set<std::string>>;

// Something that a table's rows depend on: a file, a partition, the label of an enum.
struct StoragePart {
  std::string mark;  // Differs once its rows may have changed without a write.
  // Whether the part can have brought no rows with it. Null if that cannot be told. It borrows the
  // connection.
  std::function<bool()> is_unused;
};
using Storage = std::map<TableName, std::vector<StoragePart>>;

// A table that inherits from another, which shows its rows as its own. Partitions do not count.
struct Heir {
  std::uint32_t parent_id = 0;
  std::uint32_t id = 0;
  TableName name;
  bool in_default_space = true;
  bool ordinary = true;  // As in ListedTable.
};

// Room for further connections of the same user, which read beside the one that was asked.
struct ConnectionRoom {
  std::int64_t free = 0;   // Under the tightest of the server's limits.
  bool is_pooled = false;  // A pooler has a limit too, which it does not tell.
};

// What a connection can see of its source, and above all what it takes to know when no more rows can
// appear below a cursor. It borrows the connection.
class Activity {
 public:
  virtual ~Activity() = default;

  // The SQL that lets this connection read these columns; empty if it may. Without columns, it is for a
  // table that the catalog may be hiding. Privileges may be as old as this object.
  virtual std::string grant_to_read(const TableName& table, const std::vector<std::string>& columns) = 0;

  // The SQL that gives this connection's user `privileges` on a table, which need not exist yet. Empty where
  // there are no users.
  virtual std::string grant(std::string_view /*privileges*/, const TableName& /*table*/) { return {}; }
  // The SQL that lets it see open work and truncates; empty if it may.
  virtual std::string grant_to_observe() { return {}; }
  // Where our own tables go.
  virtual std::string own_space() { return {}; }

  // None where another connection's read would block this one.
  virtual ConnectionRoom connection_room() { return {}; }

  virtual CursorFacts cursor_facts(const TableInfo& table, const ColumnInfo& column) = 0;
  virtual ServerClock clock() = 0;
  // When the server was started, which is the same at each reading. 0 where there is none.
  virtual Instant started_at() { return 0; }
  // Why this connection cannot see open work, and the remedy. Empty if it can.
  virtual std::string blind_spot() = 0;
  // Nothing if the server does not tell just now. Not to be called with a blind spot.
  virtual std::optional<OpenWork> open_work() = 0;
  // Whether another connection gives the same work the same name.
  [[nodiscard]] virtual bool has_lasting_names() const { return true; }

  virtual Storage storage(const std::vector<const TableInfo*>& tables) = 0;
  // Those of all tables. One with several parents comes once for each.
  virtual std::vector<Heir> heirs() { return {}; }
};

}  // namespace tailrace::db
