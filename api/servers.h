#pragma once

#include <memory>

#include "daemon/daemon.h"

namespace tailrace::api {

// The control socket, the console and the probes of a daemon, which must outlast them.
[[nodiscard]] std::unique_ptr<daemon::Frontend> make_servers(daemon::Daemon& owner);

}  // namespace tailrace::api
