#pragma once

#include "api/http/server.h"
#include "daemon/service.h"

namespace tailrace::api {

// /metrics and /health.
[[nodiscard]] HttpResponse answer_probe(daemon::Service& service, const HttpRequest& request);

}  // namespace tailrace::api
