#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "capture/binlog/log_event.h"

namespace tailrace::capture::binlog {

// Undoes MariaDB's compression of a value, a statement or the rows of an event. The result points into
// `stored` or `buffer`.
std::string_view expand(std::string_view stored, std::string& buffer);

// Hands over the events inside one of MySQL's compressed transactions, holding only one at a time.
void each_inner_event(const LogEvent& payload, const std::function<void(const LogEvent&)>& visit);

}  // namespace tailrace::capture::binlog
