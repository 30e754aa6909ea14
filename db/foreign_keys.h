#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "model/schema.h"

namespace tailrace::db {

// Its column names are in lower case.
struct ForeignKey {
  enum class Action : std::uint8_t { kNone, kCascade, kSetNull };

  std::vector<std::string> columns;
  TableName parent;
  std::vector<std::string> referenced;
  Action on_delete = Action::kNone;
  Action on_update = Action::kNone;
};

// What one table's definition says of its parents.
struct ForeignKeys {
  std::vector<ForeignKey> keys;
  bool table_exists = true;
  bool keeps_history = false;  // Its deletes are logged as updates.
  std::string missing_grant;   // If the definition is hidden, the statement that would show it.
};

// Some kinds of change to one table's rows.
struct RowChanges {
  bool deletes = false;
  std::set<std::string> updates_of;  // Columns, in lower case.

  // Returns whether any was new.
  bool add(const RowChanges& more) {
    const RowChanges before = *this;
    deletes = deletes || more.deletes;
    updates_of.insert(more.updates_of.begin(), more.updates_of.end());
    return *this != before;
  }
  bool operator==(const RowChanges&) const = default;
};

}  // namespace tailrace::db
