#include "capture/wal/slot_limit.h"

#include "capture/wal/requirements.h"

namespace tailrace::capture::wal {

std::string slot_limit_warning(const SourceContext& context) {
  if (connection_of(context).run("SHOW max_slot_wal_keep_size").text(0, 0) != "-1") return {};
  return "max_slot_wal_keep_size is not set, so our slot can fill the source's disk while Tailrace is "
         "stopped "
         "or behind; choose a limit that the disk can hold, such as: ALTER SYSTEM SET max_slot_wal_keep_size "
         "= "
         "'50GB'; SELECT pg_reload_conf()";
}

}  // namespace tailrace::capture::wal
