#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/values.h"
#include "model/calendar.h"

// What is known of one run of a job.
namespace tailrace::jobs {

enum class State : std::uint8_t {
  kRunning,
  kSucceeded,
  kFailed,
  kFalse,        // A condition that did not hold.
  kSkipped,      // Its hops were not taken.
  kBlocked,      // The same, because of a failure.
  kCancelled,    // By a person.
  kInterrupted,  // By the end of its process.
};

[[nodiscard]] std::string_view state_name(State state);
[[nodiscard]] std::optional<State> state_named(std::string_view name);

// Of an entry.
struct EntryRun {
  State state = State::kRunning;
  Instant started = 0;
  Instant ended = 0;
  std::uint64_t attempts = 0;
  std::uint64_t count = 0;            // Its kind says of what.
  std::optional<std::uint64_t> rows;  // Of its result, if it has given one.
  std::uint64_t rows_done = 0;        // For per_row.
  std::string error;
  std::string identity;
  config::Variables set;
};

// Of a flow, as it has run.
struct StepCounts {
  std::string name;
  std::string kind;
  std::string from;  // With spaces between them.
  std::uint64_t in = 0;
  std::uint64_t out = 0;
  std::uint64_t errors = 0;
};

// One try at an entry. Nothing that happens later replaces it.
struct AttemptRecord {
  std::size_t start = 0;  // Its place in Run::starts.
  State state = State::kRunning;
  Instant started = 0;
  Instant ended = 0;
  std::uint64_t count = 0;
  std::string error;
  std::vector<StepCounts> steps;
};

// An entry's place in the graph, in words that keep their meaning when the job's file changes.
struct PlanEntry {
  struct NamedHop {
    std::string from;
    std::string on;
    bool operator==(const NamedHop&) const = default;
  };

  std::string name;
  std::string kind;
  std::size_t priority = 1;
  std::vector<NamedHop> hops;
  bool operator==(const PlanEntry&) const = default;
};

using Graph = std::vector<PlanEntry>;  // By priority.

struct Parameters {
  config::Variables given;            // The value of a secret is left out.
  std::vector<std::string> withheld;  // The names of those.
};

// The start of a run or a resume of it, and how that ended. What was not recorded is empty or 0.
struct Start {
  State state = State::kRunning;
  Instant started = 0;
  Instant ended = 0;
  Instant last_seen = 0;  // The latest time on record, which stands for the end of one that was killed.
  std::string cause;
  std::string user;
  std::string mode;  // If one was chosen in place of the file's.
  std::string error;
  Parameters parameters;
  Graph graph;
};

// Its state, end and error are those of its latest start.
struct Run {
  std::uint64_t number = 0;
  State state = State::kRunning;
  Instant started = 0;
  Instant ended = 0;
  std::string cause;
  std::string file;
  std::string error;
  std::vector<Start> starts;
  // Where each entry stands now, which is what a resume goes on from. The key is its path: in a sub-job
  // CALLER/NAME, or CALLER/ROW/NAME.
  std::map<std::string, EntryRun> entries;
  std::map<std::string, std::vector<AttemptRecord>> attempts;  // By path, and oldest first.

  // An empty one for a run that is yet to start.
  [[nodiscard]] const Start& latest() const;
  // These count up to now for what still runs, and leave out the wait before a resume.
  [[nodiscard]] double seconds() const;
  [[nodiscard]] double seconds(const AttemptRecord& attempt) const;
};

[[nodiscard]] double seconds_of(const Start& start);

}  // namespace tailrace::jobs
