#pragma once

#include <cstdint>
#include <string_view>

// Messages for the operator, on standard error. Any thread may call.
namespace tailrace::log {

void info(std::string_view message);
void warn(std::string_view message);
void error(std::string_view message);
// As info(), whatever the least level is.
void audit(std::string_view message);

enum class Level : std::uint8_t { kInfo, kWarning, kError };

struct Style {
  Level least = Level::kInfo;
  bool is_json = false;
};

void set_style(Style style);

// For the error that ends a command. It stands bare, unless a machine reads the log.
void fatal(std::string_view message);

// Keeps `line` below the messages until the next call; empty removes it. Does nothing off a terminal.
void show_progress(std::string_view line);

}  // namespace tailrace::log
