// TAILRACE_SEEDS=FIRST-LAST chooses other seeds.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "base/system.h"
#include "tests/simulation/simulation.h"

namespace tailrace::simulation {
namespace {

Tally checked(const Scenario& scenario) {
  try {
    return simulate(scenario);
  } catch (const std::exception& error) {
    ADD_FAILURE() << fmt::format("seed {}, crash at {}: {}", scenario.seed, scenario.crash_at, error.what());
    return {};
  }
}

Tally under_random_faults(bool commits_per_table) {
  const std::string chosen = variable("TAILRACE_SEEDS");
  const std::string seeds = chosen.empty() ? "1-40" : chosen;
  const auto last = std::stoul(seeds.substr(seeds.find('-') + 1));
  Tally total;
  for (auto seed = static_cast<unsigned>(std::stoul(seeds)); seed <= last && !testing::Test::HasFailure();
       ++seed) {
    for (const auto& [name, count] : checked({.seed = seed, .commits_per_table = commits_per_table}))
      total[name] += count;
  }
  for (const auto& [name, count] : total) fmt::print("{:>9} {}\n", count, name);
  return total;
}

TEST(Promises, HoldUnderRandomFaults) { EXPECT_GT(under_random_faults(false)["crashes"], 0); }

TEST(Promises, HoldWhenEachTableCommitsByItself) {
  EXPECT_GT(under_random_faults(true)["crashes between tables"], 0);
}

TEST(Promises, HoldAfterACrashAtEveryStep) {
  constexpr int kNever = -1;
  Scenario scenario{.transactions = 12, .crash_at = kNever};
  const int steps = checked(scenario)["steps"];
  EXPECT_GT(steps, 100);
  for (scenario.crash_at = 1; scenario.crash_at <= steps && !HasFailure(); ++scenario.crash_at)
    checked(scenario);
  fmt::print("{:>9} steps\n", steps);
}

TEST(Promises, HoldWhenATargetIsDroppedDuringAReplay) {
  EXPECT_GT(checked({.seed = 57})["dropped targets"], 0);
}

TEST(Promises, ASeedRepeatsItsRun) { EXPECT_EQ(checked({.seed = 5}), checked({.seed = 5})); }

}  // namespace
}  // namespace tailrace::simulation
