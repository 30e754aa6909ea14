#pragma once

#include <string_view>

// Messages for the operator, on standard error. Any thread may call.
namespace tailrace::log {

void info(std::string_view message);
void warn(std::string_view message);
void error(std::string_view message);

// Drops `info` messages from now on.
void be_quiet();

// Keeps `line` below the messages until the next call; empty removes it. Does nothing off a terminal.
void show_progress(std::string_view line);

}  // namespace tailrace::log
