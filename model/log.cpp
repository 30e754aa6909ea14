#include "model/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <unistd.h>

#include <mutex>

namespace tailrace::log {
namespace {

constexpr std::string_view kEraseLine = "\r\033[K";

struct Console {
  Console() { logger.set_pattern("%Y-%m-%d %H:%M:%S.%e %^%l%$ %v"); }

  std::mutex mutex;
  spdlog::logger logger{"tailrace", std::make_shared<spdlog::sinks::stderr_color_sink_st>()};
  std::string progress;
};

Console& console() {
  static Console instance;
  return instance;
}

void write(spdlog::level::level_enum level, std::string_view message) {
  Console& out = console();
  const std::scoped_lock lock(out.mutex);
  if (!out.progress.empty()) fmt::print(stderr, kEraseLine);
  out.logger.log(level, "{}", message);
  if (!out.progress.empty()) fmt::print(stderr, "{}", out.progress);
}

}  // namespace

void info(std::string_view message) { write(spdlog::level::info, message); }
void warn(std::string_view message) { write(spdlog::level::warn, message); }
void error(std::string_view message) { write(spdlog::level::err, message); }

void be_quiet() { console().logger.set_level(spdlog::level::warn); }

void show_progress(std::string_view line) {
  if (isatty(STDERR_FILENO) == 0) return;
  Console& out = console();
  const std::scoped_lock lock(out.mutex);
  if (out.progress == line) return;
  out.progress = line;
  fmt::print(stderr, "{}{}", kEraseLine, line);
}

}  // namespace tailrace::log
