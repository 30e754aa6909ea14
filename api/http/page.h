#pragma once

#include "api/http/server.h"

namespace tailrace::api {

// The files that console/ builds, from within the binary.
[[nodiscard]] HttpResponse page_file(const std::string& path);

}  // namespace tailrace::api
