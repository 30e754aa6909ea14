#include "daemon/jobs/alerter.h"

#include <fmt/core.h>

#include "base/log.h"
#include "base/text.h"
#include "daemon/repeat.h"
#include "daemon/status/status.h"

namespace tailrace::daemon {

Alerter::Alerter(const Scheduler& scheduler, WithService with_service)
    : scheduler_(scheduler), with_service_(std::move(with_service)) {
  thread_ = repeat(std::chrono::seconds(1), [this](const std::stop_token& stop) {
    if (Clock::now() < retry_at_) return;
    if (const std::optional<Error> error = failure_of([&] { look(stop); })) {
      log::error(error->within("an alert could not be sent").describe());
      retry_at_ = Clock::now() + std::chrono::minutes(1);
    }
  });
}

void Alerter::look(const std::stop_token& stop) {
  std::optional<std::vector<std::string>> lines;
  with_service_([&](Service& service) {
    if (document_ != service.config().document) settings_ = jobs::read_settings(service.config(), true);
    document_ = service.config().document;
    name_ = service.config().name;
    if (settings_.alerts) lines = gather_status(service, {}).complaints(settings_.alerts->max_lag);
  });
  if (!lines || !settings_.alerts) return;
  const Duration after = settings_.alerts->after;
  std::ranges::copy(scheduler_.complaints(), std::back_inserter(*lines));
  const Clock::time_point now = Clock::now();
  std::map<std::string, Clock::time_point> before = std::exchange(since_, {});
  std::set<std::string> lasting;
  for (const std::string& line : *lines) {
    const std::string topic = line.substr(0, line.rfind(" lags by "));
    since_[topic] = before.try_emplace(topic, now).first->second;
    if (now - since_[topic] >= after) lasting.insert(topic);
    troubled_at_ = now;
  }
  if (!std::ranges::includes(alerted_, lasting)) send_alert(*lines, lasting, stop);
  if (!alerted_.empty() && lines->empty() && now - troubled_at_ >= after) send_alert({}, {}, stop);
}

void Alerter::send_alert(const std::vector<std::string>& lines, const std::set<std::string>& topics,
                         const std::stop_token& stop) {
  jobs::MailMessage message{.to = jobs::parse_addresses(settings_.alerts.value_or(jobs::Alerts()).to),
                            .subject = name_ + ": all is well again",
                            .body = "Nothing has an error or lags.\n"};
  if (!lines.empty()) {
    message.subject = fmt::format("{}: {}{}", name_, lines[0], lines.size() > 1 ? ", and there is more" : "");
    message.body = join(lines, "\n") + "\n\n`tailrace status`, `tailrace job history` and the log say why.\n";
  }
  jobs::send_mail(settings_.mail.value_or(jobs::MailServer()), message, stop);
  alerted_ = topics;
}

}  // namespace tailrace::daemon
