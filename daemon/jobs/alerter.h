#pragma once

#include <map>
#include <set>
#include <string>
#include <thread>

#include "daemon/jobs/scheduler.h"

namespace tailrace::daemon {

// Mails when something has been wrong for a while, and when all is well again.
class Alerter {
 public:
  Alerter(const Scheduler& scheduler, WithService with_service);

 private:
  void look(const std::stop_token& stop);
  void send_alert(const std::vector<std::string>& lines, const std::set<std::string>& topics,
                  const std::stop_token& stop);

  const Scheduler& scheduler_;
  WithService with_service_;
  std::shared_ptr<const config::Node> document_;  // Which the next two are of.
  std::string name_;
  jobs::Settings settings_;
  std::map<std::string, Clock::time_point> since_;
  std::set<std::string> alerted_;
  Clock::time_point retry_at_;
  Clock::time_point troubled_at_;
  std::jthread thread_;
};

}  // namespace tailrace::daemon
