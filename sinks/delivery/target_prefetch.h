#pragma once

#include <vector>

#include "sinks/capabilities.h"

namespace tailrace::sinks {

// A table with its options. It borrows the schema.
struct ConfiguredTable {
  const Schema* schema = nullptr;
  config::Options options;
};

// While it lasts, looking at the targets that were added costs a constant number of round trips, and shows
// them as they were at the first look. The sink has read its metadata, and is outside a transaction.
class TargetPrefetch {
 public:
  explicit TargetPrefetch(Sink& sink) : sink_(sink), catalog_(capability<TableCatalog>(sink)) {}
  TargetPrefetch(const TargetPrefetch&) = delete;
  TargetPrefetch& operator=(const TargetPrefetch&) = delete;
  ~TargetPrefetch();

  void add(const std::vector<TargetSpec>& specs);
  // It names their targets, and passes over a table for which that fails.
  void add(const std::vector<ConfiguredTable>& tables);

 private:
  Sink& sink_;
  TableCatalog* catalog_;  // Null if the sink has none.
};

}  // namespace tailrace::sinks
