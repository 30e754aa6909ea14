#include "api/http/probes.h"

#include "base/text.h"
#include "daemon/status/status.h"

namespace tailrace::api {

HttpResponse answer_probe(daemon::Service& service, const HttpRequest& request) {
  if (!request.only_reads()) return {405};
  if (request.path == "/metrics")
    return {200,
            daemon::format_metrics(daemon::gather_status(service, {}), daemon::gather_jobs(service.config())),
            "text/plain; version=0.0.4; charset=utf-8"};
  if (request.path != "/health") return {404, "there are /metrics and /health\n"};
  const Duration max_lag = service.config().http.value_or(config::Http{.max_lag = kForever}).max_lag;
  const std::vector<std::string> complaints = daemon::gather_status(service, {}).complaints(max_lag);
  return complaints.empty() ? HttpResponse{200, "healthy\n"}
                            : HttpResponse{503, join(complaints, "\n") + "\n"};
}

}  // namespace tailrace::api
