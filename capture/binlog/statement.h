#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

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
    kRemove,  // Its tables are gone, or other ones have their names.
    kWrite,   // Through triggers, views and functions, it may have changed any table.
  };

  Effect effect = Effect::kNone;
  std::string name;               // Of the savepoint or the XA transaction.
  std::vector<TableName> tables;  // One without `table` stands for a whole database.

  // `database` is the one that was in use.
  static Statement parse(std::string_view sql, std::string_view database);

  // Whether `table` could be one of `tables`, whatever the letter case and the character set of the text.
  [[nodiscard]] bool may_name(const TableName& table) const;
};

}  // namespace tailrace::capture::binlog
