#pragma once

#include "db/database.h"
#include "db/waiting_rows.h"

namespace tailrace::sinks {

using db::WaitingRows;

}  // namespace tailrace::sinks
