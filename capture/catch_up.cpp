#include "capture/catch_up.h"

namespace tailrace::capture {

constexpr int kPolling = 2;
constexpr int kSteps = 3;

void CatchUpQueue::add(const std::shared_ptr<CatchUpRequest>& request) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(all_, [](const std::weak_ptr<CatchUpRequest>& each) { return each.expired(); });
  all_.push_back(request);
}

std::vector<std::shared_ptr<CatchUpRequest>> CatchUpQueue::open() {
  const std::scoped_lock lock(mutex_);
  std::vector<std::shared_ptr<CatchUpRequest>> found;
  std::erase_if(all_, [&](const std::weak_ptr<CatchUpRequest>& each) {
    const std::shared_ptr<CatchUpRequest> request = each.lock();
    if (!request || request->is_done) return true;
    found.push_back(request);
    return false;
  });
  return found;
}

bool CatchUpRunner::go_on() {
  std::erase_if(requests_, [](const auto& each) { return each.first.expired(); });
  for (const std::shared_ptr<CatchUpRequest>& request : queue_.open()) {
    RequestProgress& progress = requests_[request];
    drop_tables_at_rest(progress);
    while (progress.awaited.empty() && progress.steps_begun < kSteps) {
      ++progress.steps_begun;
      if (progress.steps_begun == kPolling) {
        make_due_(tables_of(*request));
      } else {
        refresh_();
      }
      progress.awaited = tables_of(*request);
      drop_tables_at_rest(progress);
    }
    if (!progress.awaited.empty()) continue;
    builder_.sync();
    request->error = progress.error;
    request->is_done = true;
    requests_.erase(request);
  }
  return !requests_.empty();
}

std::set<TableName> CatchUpRunner::tables_of(const CatchUpRequest& request) const {
  std::set<TableName> names;
  for (const auto& [name, table] : tables_) {
    if (table.is_wanted() && request.wants(name, table.plan.info.in_default_space)) names.insert(name);
  }
  return names;
}

// Each table need be seen at rest only once, as all of them may never be so at a time.
void CatchUpRunner::drop_tables_at_rest(RequestProgress& progress) const {
  std::erase_if(progress.awaited, [&](const TableName& name) {
    if (!tables_.contains(name)) return true;
    const Table& table = tables_.at(name);
    const bool counts = progress.steps_begun >= kPolling;
    const bool is_busy = !table.is_live() || table.is_urgent() || table.progress.is_scanning() ||
                         (counts && table.progress.owes_scan());
    const std::optional<Error>& problem = table.problem();
    if (!problem || (is_busy && table.is_ready())) return !is_busy;
    if (counts) keep_graver(progress.error, problem->within("table " + name.text()));
    return true;
  });
}

}  // namespace tailrace::capture
