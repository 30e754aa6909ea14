#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace tailrace::jobs {

// A small SAT solver for formulas of AND, OR and NOT over free inputs. It learns a clause from each conflict,
// so that it does not try all combinations of inputs that have nothing to do with the question.
class Solver {
 public:
  using Literal = std::uint32_t;  // Twice the number of a variable, and 1 more for its negation.
  enum class Answer : std::uint8_t { kPossible, kImpossible, kUnknown };

  // `steps` bounds the work of all questions together.
  explicit Solver(std::uint64_t steps) : steps_left_(steps) {}

  [[nodiscard]] static Literal negated(Literal literal) { return literal ^ 1U; }
  // The search tries true first.
  Literal input();
  Literal all_of(const std::vector<Literal>& parts);
  Literal any_of(std::vector<Literal> parts);

  // Whether some inputs make `goal` true. As far as it can, it makes the `wishes` true too.
  Answer solve(Literal goal, const std::vector<Literal>& wishes = {});
  // Under the inputs that the last solve() has found.
  [[nodiscard]] bool holds(Literal literal) const { return is_true_[literal] != 0; }

 private:
  using Clause = std::vector<Literal>;  // Its first two literals are the watched ones.

  struct Variable {
    std::size_t level = 0;   // How many decisions stood when it got its value.
    std::size_t reason = 0;  // The clause that forced the value, unless it was a decision.
  };

  [[nodiscard]] bool is_open(Literal literal) const { return !holds(literal) && !holds(negated(literal)); }
  void add(Clause clause);
  void spend(std::uint64_t steps);
  void assign(Literal literal, std::size_t reason);
  void decide(Literal literal);
  void undo_to(std::size_t level);
  // These return a clause that has become false.
  std::optional<std::size_t> propagate();
  std::optional<std::size_t> visit_watchers(Literal falsified);
  void learn(std::size_t conflict);

  std::uint64_t steps_left_;
  std::vector<Variable> variables_;
  std::vector<Clause> clauses_;
  std::vector<std::uint8_t> is_true_;               // By literal.
  std::vector<std::vector<std::size_t>> watchers_;  // By literal.
  std::vector<Literal> trail_;                      // The true literals, in the order of their assignment.
  std::vector<std::size_t> decisions_;              // Places in the trail.
  std::size_t propagated_ = 0;                      // The same.
  Literal first_open_ = 0;                          // All variables before it have a value.
};

}  // namespace tailrace::jobs
