#include "jobs/reachability.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "jobs/entry.h"
#include "jobs/solver.h"

namespace tailrace::jobs {
namespace {

// The question is as hard as SAT, so there has to be a bound. An entry that is undecided by then is accepted.
constexpr std::uint64_t kMostSolverSteps = 50'000'000;

// One of the things that must all hold for an entry to run.
struct Requirement {
  Solver::Literal holds = 0;
  When when = When::kSuccess;
  std::vector<std::size_t> from;  // One of these is enough.
};

// The rules of UpstreamResults::bar() as a formula, whose inputs are the outcomes of the entries that run.
class Reachability {
 public:
  explicit Reachability(const std::vector<Entry>& entries) : entries_(entries), can_run_(entries.size()) {
    for (const Entry& entry : entries) add(entry);
  }

  void check(config::Problems& problems) {
    std::vector<bool> is_refused(entries_.size());
    for (std::size_t place = 0; place < entries_.size(); ++place) {
      // Only the first of a line of such entries is at fault.
      is_refused[place] = std::ranges::any_of(entries_[place].hops, [&](const Hop& hop) {
        return hop.when != When::kAlways && is_refused[hop.from];
      });
      if (is_refused[place] || may_run(place)) continue;
      is_refused[place] = true;
      problems.add(refusal(place));
    }
  }

 private:
  struct Terms {
    std::vector<Requirement> requirements;
    Solver::Literal runs = 0;
    Solver::Literal succeeded = 0;
    Solver::Literal failed = 0;  // Or blocked.
    Solver::Literal failed_or_false = 0;
  };

  Requirement one_of(const Entry& entry, When when, Solver::Literal Terms::* outcome) {
    Requirement requirement{.when = when};
    std::vector<Solver::Literal> parts;
    for (const Hop& hop : entry.hops) {
      if (hop.when != when) continue;
      requirement.from.push_back(hop.from);
      parts.push_back(terms_[hop.from].*outcome);
    }
    requirement.holds = solver_.any_of(parts);
    return requirement;
  }

  Solver::Literal all_hold(const std::vector<Requirement>& requirements) {
    std::vector<Solver::Literal> parts;
    std::ranges::transform(requirements, std::back_inserter(parts), &Requirement::holds);
    return solver_.all_of(parts);
  }

  void add(const Entry& entry) {
    Terms terms;
    std::vector<Solver::Literal> blocks;
    for (const Hop& hop : entry.hops) {
      if (hop.when != When::kSuccess) continue;
      terms.requirements.push_back({terms_[hop.from].succeeded, hop.when, {hop.from}});
      blocks.push_back(terms_[hop.from].failed);
    }
    if (std::ranges::count(entry.hops, When::kOneOf, &Hop::when) > 0) {
      terms.requirements.push_back(one_of(entry, When::kOneOf, &Terms::succeeded));
      blocks.push_back(solver_.all_of({Solver::negated(terms.requirements.back().holds),
                                       one_of(entry, When::kOneOf, &Terms::failed).holds}));
    }
    Solver::Literal blocked = solver_.any_of(blocks);
    if (std::ranges::count(entry.hops, When::kFailure, &Hop::when) > 0) {
      terms.requirements.push_back(one_of(entry, When::kFailure, &Terms::failed_or_false));
      blocked = solver_.all_of({blocked, terms.requirements.back().holds});
    }
    terms.runs = all_hold(terms.requirements);
    const Solver::Literal succeeds = solver_.input();
    const Solver::Literal falls_short = solver_.all_of({terms.runs, Solver::negated(succeeds)});
    terms.succeeded = solver_.all_of({terms.runs, succeeds});
    terms.failed = terms.failed_or_false = solver_.any_of({blocked, falls_short});
    if (entry.kind->name == "condition")
      terms.failed = solver_.any_of({blocked, solver_.all_of({falls_short, solver_.input()})});
    terms_.push_back(std::move(terms));
  }

  // If those before it can run, they can also end either way, so a single requirement can always be met.
  [[nodiscard]] bool is_in_doubt(std::size_t place) const {
    return !can_run_[place] && terms_[place].requirements.size() > 1;
  }

  // One solution is to show of as many entries as possible that they can run.
  bool may_run(std::size_t place) {
    if (!is_in_doubt(place)) return true;
    std::vector<Solver::Literal> others;
    for (std::size_t at = place + 1; at < terms_.size(); ++at) {
      if (is_in_doubt(at)) others.push_back(terms_[at].runs);
    }
    const Solver::Answer answer = solver_.solve(terms_[place].runs, others);
    for (std::size_t at = place; answer == Solver::Answer::kPossible && at < terms_.size(); ++at) {
      if (solver_.holds(terms_[at].runs)) can_run_[at] = true;
    }
    return answer != Solver::Answer::kImpossible;
  }

  // Leaves out the requirements that have no part in the conflict.
  std::vector<Requirement> conflict_of(std::size_t place) {
    std::vector<Requirement> conflict = terms_[place].requirements;
    for (std::size_t at = conflict.size(); at-- > 0 && conflict.size() > 2;) {
      std::vector<Requirement> fewer = conflict;
      fewer.erase(fewer.begin() + static_cast<std::ptrdiff_t>(at));
      const Solver::Answer answer = solver_.solve(all_hold(fewer));
      if (answer == Solver::Answer::kUnknown) break;
      if (answer == Solver::Answer::kImpossible) conflict = std::move(fewer);
    }
    return conflict;
  }

  config::FileError refusal(std::size_t place) {
    const std::vector<Requirement> conflict = conflict_of(place);
    std::vector<std::string> needs;
    for (const Requirement& each : conflict) {
      std::vector<std::string> names;
      names.reserve(each.from.size());
      for (const std::size_t from : each.from) names.push_back('"' + entries_[from].name + '"');
      needs.push_back(join(names, " or ") + (each.when == When::kFailure ? " to fail" : " to succeed"));
    }
    return entries_[place].options.error(
        conflict[0].when == When::kSuccess ? "after" : "after_one_of",
        fmt::format(R"(entry "{}" can never run: it needs {}, which cannot happen in one run)",
                    entries_[place].name, join(needs, " and ")),
        "to run it once one of several entries has succeeded, list them in after_one_of; to run it whatever "
        "became of them, in after_any");
  }

  const std::vector<Entry>& entries_;
  Solver solver_{kMostSolverSteps};
  std::vector<Terms> terms_;
  std::vector<bool> can_run_;
};

}  // namespace

void check_reachable(const std::vector<Entry>& entries, config::Problems& problems) {
  // Without a hop for a failure, all entries run if all succeed.
  const auto follows_failure = [](const Entry& entry) {
    return std::ranges::count(entry.hops, When::kFailure, &Hop::when) > 0;
  };
  if (std::ranges::any_of(entries, follows_failure)) Reachability(entries).check(problems);
}

}  // namespace tailrace::jobs
