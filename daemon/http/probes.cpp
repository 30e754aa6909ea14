#include "daemon/http/probes.h"

#include "base/text.h"
#include "daemon/status.h"

namespace tailrace::daemon {

HttpResponse answer_probe(Service& service, const HttpRequest& request) {
  if (!request.only_reads()) return {405};
  if (request.path == "/metrics")
    return {200, format_metrics(gather_status(service, {}), gather_jobs(service.config())),
            "text/plain; version=0.0.4; charset=utf-8"};
  if (request.path != "/health") return {404, "there are /metrics and /health\n"};
  const Duration max_lag = service.config().http.value_or(config::Http{.max_lag = kForever}).max_lag;
  const std::vector<std::string> complaints = gather_status(service, {}).complaints(max_lag);
  return complaints.empty() ? HttpResponse{200, "healthy\n"}
                            : HttpResponse{503, join(complaints, "\n") + "\n"};
}

}  // namespace tailrace::daemon
