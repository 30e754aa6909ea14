#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "db/mysql/database.h"
#include "db/mysql/keys.h"
#include "db/mysql/write/literals.h"

namespace tailrace::db::mysql {

// Queues an UPDATE of just the changed columns for each row that is wide or has large values. One that finds
// no row fails, and the write is then made again with whole rows. It borrows all that it is given.
class MaskedUpdates {
 public:
  MaskedUpdates(Mysql& database, const TableInfo& table, const std::vector<Literals>& columns,
                KeyMatcher& key);

  // Returns false if it has queued none. Otherwise `rest` has the changes that are left to upsert.
  bool queue(std::span<const Change> changes, std::vector<Change>& rest);

 private:
  [[nodiscard]] std::size_t saved_work(const Change& change);
  [[nodiscard]] std::string statement_for(const Change& change);

  Mysql& database_;
  const TableInfo& table_;
  const std::vector<Literals>& columns_;
  KeyMatcher& key_;
  std::vector<std::size_t> time_positions_;
  std::shared_ptr<bool> has_trigger_ = std::make_shared<bool>(false);
  std::vector<std::string_view> cells_;
};

// Whether the column could have ON UPDATE CURRENT_TIMESTAMP, which an assignment to itself keeps from acting.
[[nodiscard]] bool may_record_updates(const ColumnInfo& column);

}  // namespace tailrace::db::mysql
