#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <stop_token>
#include <string_view>
#include <utility>

// Time, stopping and file descriptors.
namespace tailrace {

using Clock = std::chrono::steady_clock;
using Duration = std::chrono::milliseconds;

// Longer than anything runs, yet safe to add to a time point.
constexpr Duration kForever = std::chrono::years(100);

// These three throw Interrupted soon after a stop is requested.
void check_stop(const std::stop_token& stop);
void pause_for(Clock::duration duration, const std::stop_token& stop);
// Waits for poll(2) `events` on `descriptor`. Returns false if `deadline` came first.
bool wait_for_io(int descriptor, int events, Clock::time_point deadline, const std::stop_token& stop);

// For a library call that cannot be interrupted. It runs on a thread of its own, which is left behind if a
// stop is requested, or if `meanwhile` throws. So `call` must own everything that it uses.
void run_detachably(std::function<void()> call, const std::stop_token& stop,
                    const std::function<void()>& meanwhile);

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  // open(2), throwing on failure.
  static Descriptor open(const std::filesystem::path& path, int flags);

  [[nodiscard]] int get() const { return number_; }
  [[nodiscard]] bool is_open() const { return number_ >= 0; }

  // `name` is for messages.
  void write(std::string_view bytes, std::string_view name) const;
  void sync(std::string_view name) const;
  // Takes an exclusive lock until the descriptor closes. Returns false if another one holds it.
  [[nodiscard]] bool try_lock() const;

 private:
  int number_;
};

// Of the environment. Empty if it is not set.
[[nodiscard]] std::string variable(const char* name);
[[nodiscard]] bool has_variable(const std::string& name);

// Creates the folder and its parents.
void make_folder(const std::filesystem::path& path);

[[nodiscard]] std::string read_file(const std::filesystem::path& path, std::size_t max_bytes);

}  // namespace tailrace
