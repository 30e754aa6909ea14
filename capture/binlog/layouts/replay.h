#pragma once

#include "capture/binlog/layouts/ddl.h"

namespace tailrace::capture::binlog {

// Does to the layouts what the statement did to the tables. A table that is missing there, or that the
// statement does not fit, is unknown afterwards.
void replay(const Ddl& ddl, Layouts& layouts);

}  // namespace tailrace::capture::binlog
