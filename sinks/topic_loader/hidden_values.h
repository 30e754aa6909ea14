#pragma once

#include <functional>
#include <optional>

#include "sinks/hiding/clear_values.h"
#include "sinks/topic_loader/seen_columns.h"

namespace tailrace::sinks {

// The values of hidden columns in one target that is loaded from topics. It borrows its arguments.
//
// Those in current rows are erased. Any others, which the source cannot give again, make the table wait for
// a person, unless it has keep_hidden_past.
class HiddenValues {
 public:
  HiddenValues(const Route& route, SqlSink& sink, const StoredVersion& stored, const TableName& target,
               const SeenColumns& seen);

  // Outside a transaction. It calls `fence` before it changes anything, which must end other loaders' writes.
  void erase_current(const std::function<void()>& fence);
  // Changes nothing. Throws if the table has to wait.
  void check_past() const;

 private:
  [[nodiscard]] std::vector<ClearColumn> columns_of(const std::string& name) const;
  [[nodiscard]] std::string current_rows(const std::string& name, const ClearColumn& column) const;

  const Route& route_;
  SqlSink& sink_;
  const SeenColumns& seen_;
  Schema shown_;
  TargetSpec spec_;
  HidingProgress hiding_;
  std::optional<ClearValues> values_;  // Only if the table hides anything.
  std::set<std::string> names_;        // Of hidden columns whose values may be in the target.
};

}  // namespace tailrace::sinks
