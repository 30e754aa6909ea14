#pragma once

#include <functional>
#include <span>
#include <vector>

#include "sinks/sink.h"

namespace tailrace::sinks {

// Events of one version of one table that can be written together. It borrows them.
struct TableBatch {
  using Events = std::span<const Event* const>;

  const Schema* schema = nullptr;
  const Event* reset = nullptr;  // Comes before the others.
  std::vector<const Event*> events;

  // Visits the events of each key, in the order of the keys and without identical ones. In a table that has
  // no key, each event stands alone.
  void each_key(const std::function<void(Events)>& visit) const;
};

// The batches of one table keep their order.
[[nodiscard]] std::vector<TableBatch> split_by_table(std::span<const Delivery> deliveries);

}  // namespace tailrace::sinks
