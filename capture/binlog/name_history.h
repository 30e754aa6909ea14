#pragma once

#include <map>
#include <vector>

#include "capture/binlog/layouts/ddl.h"
#include "capture/binlog/position.h"
#include "capture/binlog/statement.h"
#include "capture/schema/alignment.h"

namespace tailrace::capture::binlog {

// The logged statements that renamed or dropped columns. The catalog has no column numbers, so only these
// tell for certain which column became which. They are kept in memory; without them, values decide.
class NameHistory {
 public:
  // `at` is where its event begins. One that is known already is passed over.
  void add(const Statement& statement, const LogEvent& event, const db::mysql::FilePosition& at);
  // Adds those from `from` up to the end of the log, over a connection of its own. Returns false if the
  // server no longer has them.
  bool read_ahead(db::mysql::Mysql& database, const Position& from, std::uint32_t replica_id);
  // Says that the catalog's definition reflects every statement so far.
  void reflect(const db::TableInfo& definition);

  // These two give the statements from a definition on, and up to one.
  [[nodiscard]] std::vector<NameChanges> since(const db::TableInfo& definition,
                                               const db::mysql::FilePosition& until) const;
  [[nodiscard]] std::vector<NameChanges> until(const db::TableInfo& definition,
                                               const db::mysql::FilePosition& since) const;
  [[nodiscard]] const db::mysql::FilePosition& end() const { return read_.place.at; }
  // All DDL that it has read ahead.
  [[nodiscard]] const DdlByPosition& ddl() const { return ddl_; }

 private:
  void add_ahead(const LogEvent& event, const db::mysql::FilePosition& at, bool is_mariadb);
  [[nodiscard]] db::mysql::FilePosition place_of(const db::TableInfo& definition) const;
  [[nodiscard]] std::vector<NameChanges> between(const TableName& table, const db::mysql::FilePosition& first,
                                                 const db::mysql::FilePosition& last) const;

  std::map<TableName, std::map<db::mysql::FilePosition, NameChanges>> statements_;
  std::map<std::pair<TableName, std::string>, db::mysql::FilePosition> definitions_;
  DdlByPosition ddl_;
  Position read_;  // How far it has read ahead.
};

}  // namespace tailrace::capture::binlog
