#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "capture/binlog/log_event.h"
#include "model/schema.h"

namespace tailrace::capture::binlog {

// What a statement that was logged as text does to rows. Where that is unclear, it assumes the worse.
struct Statement {
  enum class Effect : std::uint8_t {
    kNone,
    kBegin,
    kCommit,
    kRollback,
    kSavepoint,
    kRollbackTo,
    kXaStart,
    kXaEnd,
    kXaCommit,
    kXaRollback,
    kTruncate,
    kAlter,   // Its tables may have other columns or rows now.
    kRename,  // Its tables have other names, and others may have theirs.
    kRemove,  // Its tables are gone, or were made anew.
    kWrite,   // Through triggers, views and functions, it may have changed any table.
  };

  Effect effect = Effect::kNone;
  std::string name;               // Of the savepoint or the XA transaction.
  std::vector<TableName> tables;  // One without `table` stands for a whole database.

  // The columns that it renames or drops: each name in lower case, and the new one or none.
  std::map<std::string, std::string> columns;
  bool empties_partition = false;

  // Of a query event. The text may hold passwords and values, so no message quotes it.
  static Statement of(const LogEvent& event);
  // `database` is the one that was in use.
  static Statement parse(std::string_view sql, std::string_view database);

  // Whether `table` could be one of `tables`, whatever the letter case and the character set of the text.
  [[nodiscard]] bool may_name(const TableName& table) const;
};

}  // namespace tailrace::capture::binlog
