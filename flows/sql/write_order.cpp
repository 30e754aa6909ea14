#include "flows/sql/write_order.h"

#include <algorithm>
#include <utility>

#include "flows/sql/session.h"

namespace tailrace::flows {
namespace {

bool refers_to(const WriteOrder::Writer& one, const WriteOrder::Writer& other) {
  return one.session == other.session && one.ancestors.contains(other.table);
}

bool is_at_or_below(const WriteOrder::Writer& child, const WriteOrder::Writer& parent) {
  return refers_to(child, parent) || (child.session == parent.session && child.table == parent.table);
}

}  // namespace

void WriteOrder::add_step(const std::string& step, const std::vector<std::string>& inputs) {
  for (const std::string& input : inputs)
    needs_[{step, Phase::kReceived}].emplace_back(input, Phase::kFinished);
  needs_[{step, Phase::kWritten}].emplace_back(step, Phase::kReceived);
  needs_[{step, Phase::kFinished}].emplace_back(step, Phase::kWritten);
}

bool WriteOrder::depends_on(const Milestone& one, const Milestone& other) const {
  std::set<Milestone> seen = {one};
  for (std::vector<Milestone> left = {one}; !left.empty();) {
    const auto found = needs_.find(left.back());
    left.pop_back();
    if (found == needs_.end()) continue;
    for (const Milestone& each : found->second) {
      if (each == other) return true;
      if (seen.insert(each).second) left.push_back(each);
    }
  }
  return false;
}

void WriteOrder::add_wait(const Milestone& later, const Milestone& earlier) {
  if (depends_on(earlier, later)) return;
  needs_[later].push_back(earlier);
  waits_[later].push_back(earlier);
}

// Where the order matters and no foreign key tells it, the one in the file holds.
bool WriteOrder::keeps_plan_order(const Writer& first, const Writer& second) const {
  if (first.session != second.session || (!first.checks_foreign_keys && !second.checks_foreign_keys))
    return false;
  const bool is_below = refers_to(second, first);
  const bool is_above = refers_to(first, second);
  if (is_below || is_above)
    return is_below == is_above || (first.action == Action::kDelete) != (second.action == Action::kDelete);
  const bool may_meet =
      first.action == Action::kSql || second.action == Action::kSql ||
      (first.table == second.table && (first.action != Action::kInsert || second.action != Action::kInsert));
  // A step that gets its rows from the other has each of them only once it is written.
  return may_meet && !depends_on({second.step, Phase::kReceived}, {first.step, Phase::kFinished});
}

void WriteOrder::order_by_foreign_key(Writer& parent, const Writer& child) {
  parent.has_children = true;
  const bool deletes = parent.action == Action::kDelete;
  if (deletes != (child.action == Action::kDelete)) return;
  if (deletes) {
    add_wait({parent.step, Phase::kWritten}, {child.step, Phase::kFinished});
    return;
  }
  add_wait({child.step, Phase::kWritten}, {parent.step, Phase::kWritten});
  if (parent.action == Action::kApply)
    add_wait({parent.step, Phase::kFinished}, {child.step, Phase::kFinished});
  // The child's table is emptied with the parent's, and its rows may be made from what it has held.
  if (parent.clear && child.clear) add_wait({parent.step, Phase::kWritten}, {child.step, Phase::kReceived});
}

void WriteOrder::settle() {
  for (auto second = writers_.begin(); second != writers_.end(); ++second) {
    for (auto first = writers_.begin(); first != second; ++first) {
      if (keeps_plan_order(*first, *second))
        add_wait({second->step, Phase::kWritten}, {first->step, Phase::kFinished});
    }
  }
  for (Writer& parent : writers_) {
    for (const Writer& child : writers_) {
      if (refers_to(child, parent) && !refers_to(parent, child) &&
          (parent.checks_foreign_keys || child.checks_foreign_keys))
        order_by_foreign_key(parent, child);
    }
  }
}

void WriteOrder::reach(const Writer& writer, Phase phase, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  reached_.emplace(writer.step, phase);
  changed_.notify_all();
  if (phase == Phase::kFinished) return;
  const auto waits =
      waits_.find({writer.step, phase == Phase::kReceived ? Phase::kWritten : Phase::kFinished});
  if (waits == waits_.end()) return;
  changed_.wait(lock, stop, [&] {
    return std::ranges::all_of(waits->second, [&](const Milestone& each) { return reached_.contains(each); });
  });
  check_stop(stop);
}

// Only the holder of a session's connection touches `clear` in that session's writers.
void WriteOrder::clear_for(const Writer& writer, db::Database& database) {
  std::vector<Writer*> due;
  for (const Writer& above : writers_) {
    if (!is_at_or_below(writer, above) || !above.clear) continue;
    for (Writer& each : writers_) {
      if (is_at_or_below(each, above) && each.clear) due.push_back(&each);
    }
  }
  // A child has more tables above it than its parent has.
  std::ranges::stable_sort(due, std::greater(), [](const Writer* each) {
    return each->ancestors.size() - each->ancestors.count(each->table);
  });
  for (Writer* const each : due) {
    const std::function<void(db::Database&)> clear = std::exchange(each->clear, nullptr);
    if (clear) clear(database);
  }
}

}  // namespace tailrace::flows
