#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace tailrace::simulation {

struct Scenario {
  unsigned seed = 1;
  std::uint64_t transactions = 150;
  int crash_at = 0;                // If it is set, the crash at this step is the only fault.
  bool commits_per_table = false;  // The sink has no transactions.
};

// How often each thing has happened: "steps", "events", and every kind of fault.
using Tally = std::map<std::string, int>;

// Runs the product under faults while the application writes, and then without until the target equals the
// source. Throws BrokenPromise.
Tally simulate(const Scenario& scenario);

}  // namespace tailrace::simulation
