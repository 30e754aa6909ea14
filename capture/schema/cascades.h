#pragma once

#include <functional>
#include <string>
#include <vector>

#include "capture/table.h"

// In MySQL and MariaDB, a foreign key's CASCADE or SET NULL changes rows without logging them or firing their
// triggers. Only the change that sets it off shows, perhaps several tables further up. So a strategy watches
// for those changes, and has the tables that they can reach scanned.
namespace tailrace::capture {

// Why the strategy cannot see the changes of a table, with the remedy. Empty if it can.
using Obstacle = std::function<std::string(const TableName&)>;

// Sets each plan's `cascades`, and notes what they cost and what is missed.
void plan_cascades(const SourceContext& context, const std::vector<Plan*>& plans, const Obstacle& obstacle);

// Has the table scanned if its cascades are not those that were watched so far, or if `watch` differs. That
// stands for whatever else an unbroken watch depends on.
void notice_other_cascades(Table& table, const std::string& watch, const stream::Stream& stream,
                           BatchBuilder& builder);

}  // namespace tailrace::capture
