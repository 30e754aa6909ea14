#include "capture/wal/slot_limit.h"

#include "capture/wal/requirements.h"

namespace tailrace::capture::wal {

std::string slot_limit_warning(const SourceContext& context) {
  const db::postgres::Result settings = connection_of(context).run(
      "SELECT pg_is_in_recovery() AND NOT current_setting('hot_standby_feedback')::bool, "
      "current_setting('max_slot_wal_keep_size')");
  if (settings.flag(0, 0)) {
    return "hot_standby_feedback is off, so a vacuum on the primary can invalidate our slot, and the tables "
           "must then be scanned; on the standby, run: ALTER SYSTEM SET hot_standby_feedback = on; SELECT "
           "pg_reload_conf()";
  }
  if (settings.text(0, 1) != "-1") return {};
  return "max_slot_wal_keep_size is not set, so our slot can fill the source's disk while Tailrace is "
         "stopped "
         "or behind; choose a limit that the disk can hold, such as: ALTER SYSTEM SET max_slot_wal_keep_size "
         "= "
         "'50GB'; SELECT pg_reload_conf()";
}

}  // namespace tailrace::capture::wal
