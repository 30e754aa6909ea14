#include "capture/catch_up.h"

namespace tailrace::capture {

constexpr int kPolling = 2;
constexpr int kSteps = 3;

void CatchUpQueue::add(const std::shared_ptr<CatchUpRequest>& catch_up) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(all_, [](const std::weak_ptr<CatchUpRequest>& each) { return each.expired(); });
  all_.push_back(catch_up);
}

std::vector<std::shared_ptr<CatchUpRequest>> CatchUpQueue::open() {
  const std::scoped_lock lock(mutex_);
  std::vector<std::shared_ptr<CatchUpRequest>> found;
  std::erase_if(all_, [&](const std::weak_ptr<CatchUpRequest>& each) {
    const std::shared_ptr<CatchUpRequest> catch_up = each.lock();
    if (!catch_up || catch_up->is_done) return true;
    found.push_back(catch_up);
    return false;
  });
  return found;
}

bool CatchUpRunner::go_on() {
  std::erase_if(courses_, [](const auto& each) { return each.first.expired(); });
  for (const std::shared_ptr<CatchUpRequest>& catch_up : catch_ups_.open()) {
    Course& course = courses_[catch_up];
    while (are_at_rest(course) && course.steps_begun < kSteps) {
      ++course.steps_begun == kPolling ? make_due_(tables_of(*catch_up)) : refresh_();
      course.awaited = tables_of(*catch_up);
    }
    if (!course.awaited.empty()) continue;
    builder_.sync();
    catch_up->error = course.error;
    catch_up->is_done = true;
    courses_.erase(catch_up);
  }
  return !courses_.empty();
}

std::set<TableName> CatchUpRunner::tables_of(const CatchUpRequest& catch_up) const {
  std::set<TableName> names;
  for (const auto& [name, table] : tables_) {
    if (table.is_wanted && catch_up.wants(name, table.plan.info.in_default_space)) names.insert(name);
  }
  return names;
}

// Each table need be seen at rest only once, as all of them may never be so at a time.
bool CatchUpRunner::are_at_rest(Course& course) const {
  std::erase_if(course.awaited, [&](const TableName& name) {
    if (!tables_.contains(name)) return true;
    const Table& table = tables_.at(name);
    const bool counts = course.steps_begun >= kPolling;
    const bool is_busy =
        !table.live || table.is_asked || table.progress.scanning || (counts && table.progress.needs_rescan);
    const std::optional<Error>& problem = table.plan.problem ? table.plan.problem : table.trouble;
    if (!problem || (is_busy && table.is_ready())) return !is_busy;
    if (counts) keep_graver(course.error, problem->within("table " + name.text()));
    return true;
  });
  return course.awaited.empty();
}

}  // namespace tailrace::capture
