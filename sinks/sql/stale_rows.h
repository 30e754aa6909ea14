#pragma once

#include <span>
#include <string>
#include <string_view>

#include "sinks/modes/column_masks.h"
#include "sinks/sink.h"

namespace tailrace::sinks {

// Knows which rows of a target may not be what their events have left, so that their updates assign every
// column. That is so after the target has rejected an event, or has got a value in place of another.
//
// Keys are kept as bits of a small filter, which may take other keys for them. It is a metadata entry, so it
// is committed, rolled back and restored together with the rows.
class StaleRows {
 public:
  // It borrows the sink.
  StaleRows(Sink& sink, const TargetSpec& spec);

  // As things stand now. It is null if any row may be stale.
  [[nodiscard]] ColumnMasks::IsStale test() const;

  void add_rejected(std::string_view key);
  void add_replaced(std::span<const std::string_view> keys);
  // Before a backfill, which compares all rows. It leaves a replaced value as it is.
  void forget_rejected();

 private:
  struct Filters;

  [[nodiscard]] Filters read() const;

  Sink* sink_;
  std::string state_name_;
  std::string name_;
};

}  // namespace tailrace::sinks
