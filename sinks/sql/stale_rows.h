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
// Their keys are a metadata entry, so they are committed, rolled back and restored together with the rows.
class StaleRows {
 public:
  // Any number of keys as bits of a small filter, which may take other keys for them.
  class Keys {
   public:
    void add(std::string_view key);
    [[nodiscard]] bool may_have(std::string_view key) const;

    static void fields(auto& self, auto& field) { field(1, self.bits_); }

   private:
    friend class StaleRows;
    std::string bits_;  // Empty until it has a key.
  };

  // It borrows the sink.
  StaleRows(Sink& sink, const TargetSpec& spec);

  // As things stand now. It is null if any row may be stale.
  [[nodiscard]] ColumnMasks::IsStale test() const;

  void add(std::span<const std::string_view> keys);
  // For a backfill, which writes every row that differs but for these.
  void reset_to(const Keys& keys);

 private:
  [[nodiscard]] Keys read() const;

  Sink* sink_;
  std::string state_name_;
  std::string name_;
};

}  // namespace tailrace::sinks
