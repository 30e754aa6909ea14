#include "jobs/solver.h"

#include <algorithm>
#include <set>
#include <utility>

namespace tailrace::jobs {

Solver::Literal Solver::input() {
  variables_.emplace_back();
  is_true_.resize(2 * variables_.size());
  watchers_.resize(2 * variables_.size());
  return static_cast<Literal>(2 * (variables_.size() - 1));
}

Solver::Literal Solver::all_of(const std::vector<Literal>& parts) {
  if (parts.size() == 1) return parts[0];
  undo_to(0);
  const Literal gate = input();
  Clause one_is_false = {gate};
  for (const Literal part : parts) {
    add({negated(gate), part});
    one_is_false.push_back(negated(part));
  }
  add(std::move(one_is_false));
  return gate;
}

Solver::Literal Solver::any_of(std::vector<Literal> parts) {
  for (Literal& part : parts) part = negated(part);
  return negated(all_of(parts));
}

// A gate's clauses only define it, so they never contradict what is known.
void Solver::add(Clause clause) {
  if (std::ranges::any_of(clause, [&](Literal each) { return holds(each); })) return;
  std::erase_if(clause, [&](Literal each) { return !is_open(each); });
  std::ranges::sort(clause);
  clause.erase(std::ranges::unique(clause).begin(), clause.end());
  if (clause.size() == 1) {
    assign(clause[0], 0);
    return;
  }
  watchers_[clause.at(0)].push_back(clauses_.size());
  watchers_[clause.at(1)].push_back(clauses_.size());
  clauses_.push_back(std::move(clause));
}

Solver::Answer Solver::solve(Literal goal, const std::vector<Literal>& wishes) {
  undo_to(0);
  auto wish = wishes.begin();
  while (steps_left_ > 0) {
    if (const std::optional<std::size_t> conflict = propagate()) {
      learn(*conflict);
      wish = wishes.begin();
      spend(wishes.size());
      continue;
    }
    // The goal is the first decision, so it can be false only if that follows from none.
    if (holds(negated(goal))) return Answer::kImpossible;
    while (first_open_ < is_true_.size() && !is_open(first_open_)) first_open_ += 2;
    if (first_open_ == is_true_.size()) return Answer::kPossible;
    while (wish != wishes.end() && !is_open(*wish)) ++wish;
    const Literal next = wish == wishes.end() ? first_open_ : *wish;
    decide(holds(goal) ? next : goal);
  }
  return Answer::kUnknown;
}

void Solver::spend(std::uint64_t steps) { steps_left_ -= std::min(steps_left_, steps); }

void Solver::assign(Literal literal, std::size_t reason) {
  is_true_[literal] = 1;
  variables_[literal / 2] = {decisions_.size(), reason};
  trail_.push_back(literal);
}

void Solver::decide(Literal literal) {
  decisions_.push_back(trail_.size());
  assign(literal, 0);
}

void Solver::undo_to(std::size_t level) {
  if (level >= decisions_.size()) return;
  for (; trail_.size() > decisions_[level]; trail_.pop_back()) {
    is_true_[trail_.back()] = 0;
    first_open_ = std::min(first_open_, trail_.back() & ~1U);
  }
  decisions_.resize(level);
  propagated_ = trail_.size();
}

std::optional<std::size_t> Solver::propagate() {
  while (propagated_ < trail_.size()) {
    if (const std::optional<std::size_t> conflict = visit_watchers(negated(trail_[propagated_++])))
      return conflict;
  }
  return std::nullopt;
}

std::optional<std::size_t> Solver::visit_watchers(Literal falsified) {
  std::vector<std::size_t>& watchers = watchers_[falsified];
  spend(watchers.size() + 1);
  for (std::size_t at = watchers.size(); at-- > 0;) {
    const std::size_t number = watchers[at];
    Clause& clause = clauses_[number];
    if (clause[0] == falsified) std::swap(clause[0], clause[1]);
    if (holds(clause[0])) continue;
    const auto other =
        std::find_if(clause.begin() + 2, clause.end(), [&](Literal each) { return !holds(negated(each)); });
    if (other != clause.end()) {
      std::swap(clause[1], *other);
      watchers_[clause[1]].push_back(number);
      watchers[at] = watchers.back();
      watchers.pop_back();
    } else if (is_open(clause[0])) {
      assign(clause[0], number);
    } else {
      return number;
    }
  }
  return std::nullopt;
}

// Replaces the conflict's literals by their reasons, latest first, until only one is left of those since the
// last decision. The clause that results forces the opposite of that one at an earlier level.
void Solver::learn(std::size_t conflict) {
  std::set<Literal> recent;
  std::set<Literal> earlier;
  const auto take = [&](const Clause& clause) {
    for (const Literal each : clause) {
      const std::size_t level = variables_[each / 2].level;
      if (level > 0 && !holds(each)) (level == decisions_.size() ? recent : earlier).insert(each);
    }
  };
  take(clauses_[conflict]);
  for (auto each = trail_.rbegin(); recent.size() > 1; ++each) {
    if (recent.erase(negated(*each)) > 0) take(clauses_[variables_[*each / 2].reason]);
  }
  Clause learnt = {*recent.begin()};
  learnt.insert(learnt.end(), earlier.begin(), earlier.end());
  std::ranges::sort(learnt, std::greater(), [&](Literal each) { return variables_[each / 2].level; });
  undo_to(learnt.size() == 1 ? 0 : variables_[learnt[1] / 2].level);
  const Literal forced = learnt[0];
  if (learnt.size() > 1) {
    watchers_[learnt[0]].push_back(clauses_.size());
    watchers_[learnt[1]].push_back(clauses_.size());
  }
  assign(forced, clauses_.size());
  clauses_.push_back(std::move(learnt));
}

}  // namespace tailrace::jobs
