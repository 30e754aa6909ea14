#pragma once

#include <map>
#include <string>
#include <vector>

#include "capture/table.h"

namespace tailrace::capture::binlog {

// The tables for which every change up to the stored position was reported. It is stored with that position.
//
// A table that joins is muted at first: the log may be far behind, and what it says of the table would be
// older than what is known.
class FollowedTables {
 public:
  FollowedTables() = default;
  explicit FollowedTables(const stream::Stream& stream);

  // Strikes every other table off, and sets each table's `attachment`. The tables stay in use until the
  // next call.
  void enrol(const std::vector<Table*>& tables);
  // A part of the log is missed. Every table joins anew.
  void start_afresh();
  void unmute(const Table& table);

  [[nodiscard]] const std::vector<Table*>& tables() const { return tables_; }
  [[nodiscard]] bool is_muted(const Table& table) const {
    return members_.at(table.schema->table_id).is_muted;
  }
  [[nodiscard]] bool hears(const Table& table) const { return table.is_live() && !is_muted(table); }
  // Whether any table needs the log from the stored position on.
  [[nodiscard]] bool needs_past() const;

  void save_if_changed(BatchBuilder& builder);

 private:
  struct Member {
    std::string token;  // New each time the table joins.
    bool is_muted = true;

    bool operator==(const Member&) const = default;

    static void fields(auto& self, auto& field) {
      field(1, self.token);
      field(2, self.is_muted);
    }
  };

  std::map<TableId, Member> members_;
  std::map<TableId, Member> saved_;
  std::vector<Table*> tables_;
};

}  // namespace tailrace::capture::binlog
