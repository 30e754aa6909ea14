#pragma once

#include <memory>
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
  Reference(const TransformPlan& transform, const Lookup& lookup);

  // Throws if the table is too large, or has two rows for one key, and then keeps the rows that it had.
  void read(db::Database& database);
  // A table that takes long to read is read less often.
  [[nodiscard]] Clock::time_point due_at() const;
  [[nodiscard]] bool is_rested() const;
  // The same for the same rows in any order.
  [[nodiscard]] std::uint64_t sum() const { return rows_->sum; }
  // The same for the lookups of one source that hold the same rows under the same keys.
  [[nodiscard]] std::string signature() const;

  // Fills the lookup's slots from the row that matches, or with NULL. Returns false if none matches, although
  // no part of the key is NULL.
  bool join(Frame& frame) const;

 private:
  friend class SharedReferences;

  struct Rows {
    std::unordered_map<std::string, std::string> by_key;
    std::uint64_t sum = 0;
    std::optional<Clock::time_point> read_at;
    Clock::duration took{};
  };

  const Lookup& lookup_;
  std::size_t slots_;
  std::shared_ptr<Rows> rows_;
};

}  // namespace tailrace::transform
