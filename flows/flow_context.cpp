#include "flows/flow_context.h"

#include "flows/sql/session.h"

namespace tailrace::flows {

Session& FlowContext::session(const config::Endpoint& endpoint) {
  std::shared_ptr<Session>& found =
      sessions_[endpoint.path.empty() ? endpoint.url : weakly_canonical(absolute(endpoint.path)).string()];
  if (!found) found = std::make_shared<Session>(endpoint, stop.get_token());
  return *found;
}

void FlowContext::begin_plan() {
  shares_ = 0;
  files_.clear();
  for (const auto& [place, session] : sessions_) session->forget_writers();
}

// No database commits if a deferred constraint of another is going to fail.
void FlowContext::commit() {
  for (const auto& [place, session] : sessions_) session->check_deferred();
  for (const auto& [place, session] : sessions_) session->commit();
}

}  // namespace tailrace::flows
