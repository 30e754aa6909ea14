#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "daemon/selection.h"
#include "daemon/service.h"

// Compares targets with their sources, and repairs them.
namespace tailrace::verify {

// One table against its target in one sink.
struct ComparedTable {
  daemon::TableCounts totals;
  std::string sink;
  std::uint64_t in_flight = 0;
  std::vector<std::string> missing_columns;
  bool is_repaired = false;

  static void fields(auto& self, auto& field) {
    field(1, self.totals);
    field(2, self.sink);
    field(3, self.in_flight);
    field(4, self.missing_columns);
    field(5, self.is_repaired);
  }
};

// Something that was not compared. An empty table or sink stands for all.
struct Omission {
  std::string source;
  std::string table;
  std::string sink;
  std::string what;
};

struct Report {
  std::vector<ComparedTable> tables;
  std::vector<Omission> passed_over;
  std::vector<std::string> messages;  // The differences, omissions and errors, in the order of their finding.
  int error_status = 0;               // The exit status for the gravest of those errors.
  std::optional<Error> pipeline_error;  // Why capturing or loading failed last. It has been logged.
  bool is_different = false;            // Differences are left.
  bool has_held_deletes = false;        // A repair does not release them.
};

// `meanwhile` is called while it waits for a sink, and may throw to end the wait.
[[nodiscard]] Report compare_targets(daemon::Service& service, const daemon::Selection& selection,
                                     bool repairs, const std::function<void()>& meanwhile);

}  // namespace tailrace::verify
