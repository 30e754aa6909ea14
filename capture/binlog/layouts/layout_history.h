#pragma once

#include <deque>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "capture/binlog/layouts/confirmation.h"
#include "capture/table.h"

namespace tailrace::capture::binlog {

// Knows each table's layout at the place up to which the log has been read, and is stored with that place.
//
// By default the servers log rows without the names of their columns. A layout starts as a reading of the
// catalog, which counts from the place in the log where it was taken. From there it follows the logged DDL.
// Before the first rows under a new table id are decoded, the catalog must confirm it.
class LayoutHistory {
 public:
  LayoutHistory(db::mysql::Mysql& database, stream::Stream& stream, ReadAhead read_ahead);

  // Takes up these tables and their ancestors, and reads the catalog for those that need it.
  void watch(const std::vector<Table*>& tables);
  // Reading goes on in another log, whose ids and times say nothing of the earlier one's.
  void change_server();

  // Says that every event before `at` has been read.
  void pass(const db::mysql::FilePosition& at);
  void follow(const LogEvent& query_event, const db::mysql::FilePosition& at);
  // While this stays the same, complete() gives the same for a table's id.
  [[nodiscard]] std::uint64_t revision() const { return revision_; }
  void begin_file() { ++revision_; }

  // Adds to the columns of a table map what the log has left out. Returns false if that is not known.
  [[nodiscard]] bool complete(const TableName& table, const MapOrigin& origin,
                              std::vector<LoggedColumn>& columns);

  void save_changes(BatchBuilder& builder);

 private:
  struct Watched {
    std::string definition;  // A digest of the one that its plan had when the catalog was last read for it.
    bool hides_columns = false;
  };

  void read_catalog(const std::set<TableName>& tables);
  void forget_oldest_unwatched();
  [[nodiscard]] bool awaits_reading(const TableName& table) const;
  void adopt(const TableName& table, Layout shown);
  bool is_confirmed(const TableName& table, const MapOrigin& origin);
  bool may_have_unlisted(const TableName& table, std::span<const LoggedColumn> columns);

  db::mysql::Mysql& database_;
  stream::Stream& stream_;
  ReadAhead read_ahead_;

  // Other tables of the watched databases are here too, as a migration may swap one in.
  Layouts layouts_;
  std::map<TableName, Watched> watched_;
  std::set<std::string> spaces_;
  std::deque<CatalogReading> readings_;  // Those whose places the log has yet to reach.
  std::set<TableName> unsaved_;
  std::map<std::string, std::string> emptied_;  // The metadata entries that were found empty.
  std::uint64_t revision_ = 0;
};

}  // namespace tailrace::capture::binlog
