#include "base/log.h"

#include <fmt/chrono.h>
#include <fmt/core.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include <chrono>
#include <iostream>
#include <mutex>

#include "base/json_string.h"
#include "base/system.h"
#include "base/text.h"

namespace tailrace::log {
namespace {

constexpr std::string_view kEraseLine = "\r\033[K";

struct LevelName {
  spdlog::level::level_enum level;
  std::string_view name;
  int priority;
};
constexpr std::array kLevels = {LevelName{spdlog::level::info, "info", LOG_INFO},
                                LevelName{spdlog::level::warn, "warning", LOG_WARNING},
                                LevelName{spdlog::level::err, "error", LOG_ERR}};

// Each line then starts with its priority.
bool goes_to_journal() {
  struct stat stream{};
  return fstat(STDERR_FILENO, &stream) == 0 &&
         variable("JOURNAL_STREAM") == fmt::format("{}:{}", stream.st_dev, stream.st_ino);
}

struct Console {
  Console() { logger.set_pattern("%Y-%m-%d %H:%M:%S.%e %^%l%$ %v"); }

  std::mutex mutex;
  spdlog::logger logger{"tailrace", std::make_shared<spdlog::sinks::stderr_color_sink_st>()};
  Style style;
  bool is_journal = goes_to_journal();
  std::string progress;
};

Console& console() {
  static Console instance;
  return instance;
}

std::string json_line(std::string_view level, std::string_view message) {
  const auto now = std::chrono::system_clock::now();
  const auto second = std::chrono::floor<std::chrono::seconds>(now);
  const std::string time =
      fmt::format("{:%FT%T}.{:06}Z", fmt::gmtime(std::chrono::system_clock::to_time_t(second)),
                  (now - second) / std::chrono::microseconds(1));
  return fmt::format(R"({{"time": "{}", "level": "{}", "message": {}}})", time, level, json_string(message));
}

void write(Level level, std::string_view message, bool is_always = false) {
  Console& out = console();
  const std::scoped_lock lock(out.mutex);
  if (level < out.style.least && !is_always) return;
  const LevelName& named = kLevels.at(static_cast<std::size_t>(level));
  if (!out.progress.empty()) std::cerr << kEraseLine;
  if (out.style.is_json || out.is_journal) {
    const std::string text = out.style.is_json ? json_line(named.name, message) : std::string(message);
    const std::string priority = out.is_journal ? fmt::format("<{}>", named.priority) : "";
    for (const std::string_view line : split(text, '\n')) std::cerr << fmt::format("{}{}\n", priority, line);
  } else {
    out.logger.log(named.level, "{}", message);
  }
  std::cerr << out.progress;
}

}  // namespace

void info(std::string_view message) { write(Level::kInfo, message); }
void warn(std::string_view message) { write(Level::kWarning, message); }
void error(std::string_view message) { write(Level::kError, message); }

void audit(std::string_view message) { write(Level::kInfo, message, true); }

void set_style(Style style) {
  const std::scoped_lock lock(console().mutex);
  console().style = style;
}

void fatal(std::string_view message) {
  if (console().is_journal || console().style.is_json) {
    error(message);
  } else {
    std::cerr << message << '\n';
  }
}

void show_progress(std::string_view line) {
  if (isatty(STDERR_FILENO) == 0) return;
  Console& out = console();
  const std::scoped_lock lock(out.mutex);
  if (out.progress == line) return;
  out.progress = line;
  fmt::print(stderr, "{}{}", kEraseLine, line);
}

}  // namespace tailrace::log
