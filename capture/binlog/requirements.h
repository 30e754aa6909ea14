#pragma once

#include <vector>

#include "capture/plan.h"
#include "db/mysql/database.h"

namespace tailrace::capture::binlog {

[[nodiscard]] inline db::mysql::Mysql& mysql_of(const SourceContext& context) {
  return dynamic_cast<db::mysql::Mysql&>(context.database);
}

// Names each server setting and privilege that is missing, and each table that the log does not follow.
void check_requirements(const SourceContext& context, const std::vector<Plan*>& plans);
void set_up_server(const SourceContext& context, const std::vector<Plan*>& plans, db::Script& script);

}  // namespace tailrace::capture::binlog
