#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

#include "transform/transform_plan.h"

namespace tailrace::transform {

// The rows of a lookup's table, in memory.
class Reference {
 public:
  static constexpr std::size_t kMostBytes = std::size_t{128} << 20U;

  // `transform` must outlive it.
  Reference(const TransformPlan& transform, const Lookup& lookup)
      : lookup_(lookup), slots_(transform.slots) {}

  // Throws if the table is too large, or has two rows for one key, and then keeps the rows that it had.
  void read(db::Database& database);
  // A table that takes long to read is read less often.
  [[nodiscard]] Clock::time_point due_at() const;
  [[nodiscard]] bool is_rested() const;
  // The same for the same rows in any order.
  [[nodiscard]] std::uint64_t sum() const { return sum_; }

  // Fills the lookup's slots from the row that matches, or with NULL. Returns false if none matches, although
  // no part of the key is NULL.
  bool join(Frame& frame) const;

 private:
  const Lookup& lookup_;
  std::size_t slots_;
  std::unordered_map<std::string, std::string> rows_;
  std::uint64_t sum_ = 0;
  std::optional<Clock::time_point> read_at_;
  Clock::duration took_{};
};

}  // namespace tailrace::transform
