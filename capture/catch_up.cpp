#include "capture/catch_up.h"

namespace tailrace::capture {

constexpr int kHurrying = 2;
constexpr int kSteps = 3;

void Errands::add(const std::shared_ptr<Errand>& errand) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(all_, [](const std::weak_ptr<Errand>& each) { return each.expired(); });
  all_.push_back(errand);
}

std::vector<std::shared_ptr<Errand>> Errands::open() {
  const std::scoped_lock lock(mutex_);
  std::vector<std::shared_ptr<Errand>> found;
  std::erase_if(all_, [&](const std::weak_ptr<Errand>& each) {
    const std::shared_ptr<Errand> errand = each.lock();
    if (!errand || errand->is_done) return true;
    found.push_back(errand);
    return false;
  });
  return found;
}

bool ErrandRunner::go_on() {
  std::erase_if(courses_, [](const auto& each) { return each.first.expired(); });
  for (const std::shared_ptr<Errand>& errand : errands_.open()) {
    Course& course = courses_[errand];
    while (are_at_rest(course) && course.steps_begun < kSteps) {
      ++course.steps_begun == kHurrying ? hurry_(tables_of(*errand)) : refresh_();
      course.awaited = tables_of(*errand);
    }
    if (!course.awaited.empty()) continue;
    outbox_.sync();
    errand->error = course.error;
    errand->is_done = true;
    courses_.erase(errand);
  }
  return !courses_.empty();
}

std::set<TableName> ErrandRunner::tables_of(const Errand& errand) const {
  std::set<TableName> names;
  for (const auto& [name, table] : tables_) {
    if (table.is_wanted && errand.wants(name, table.plan.info.in_default_space)) names.insert(name);
  }
  return names;
}

// Each table need be seen at rest only once, as all of them may never be so at a time.
bool ErrandRunner::are_at_rest(Course& course) const {
  std::erase_if(course.awaited, [&](const TableName& name) {
    if (!tables_.contains(name)) return true;
    const Table& table = tables_.at(name);
    const bool counts = course.steps_begun >= kHurrying;
    const bool is_busy =
        !table.live || table.is_asked || table.progress.scanning || (counts && table.progress.owes_scan);
    const std::optional<Error>& problem = table.plan.problem ? table.plan.problem : table.trouble;
    if (!problem || (is_busy && table.is_ready())) return !is_busy;
    if (counts) keep_graver(course.error, problem->within("table " + name.text()));
    return true;
  });
  return course.awaited.empty();
}

}  // namespace tailrace::capture
