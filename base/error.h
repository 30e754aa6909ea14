#pragma once

#include <cstdint>
#include <optional>
#include <source_location>
#include <stdexcept>
#include <string>
#include <string_view>

namespace tailrace {

// What kind of trouble an error is. The retry policy and the exit status depend on nothing else.
enum class Fault : std::uint8_t {
  kTransient,       // May go away by itself: a lost connection, a lock, a full disk.
  kOperatorAction,  // Stays until someone acts on the hint.
  kRejected,        // A target cannot hold a row.
  kConfig,          // The configuration or the command line is wrong.
};

class Error : public std::runtime_error {
 public:
  Error(Fault fault, const std::string& message, std::string hint = {});

  [[nodiscard]] Fault fault() const { return fault_; }
  [[nodiscard]] const std::string& hint() const { return hint_; }

  // The same error, with `place` in front of its message.
  [[nodiscard]] Error within(std::string_view place) const;
  // The message, and the hint on a line of its own.
  [[nodiscard]] std::string describe() const;

 private:
  Fault fault_;
  std::string hint_;
};

// Of two that are equally grave, the first stays.
void keep_graver(std::optional<Error>& gravest, const std::optional<Error>& error);

// Unwinds a thread that was asked to stop. It is no failure.
struct Interrupted : std::exception {};

// The error in `errno`, met while doing `action`.
[[nodiscard]] Error os_error(std::string_view action);

// Aborts on a broken invariant, in every build type: going on could store wrong data.
void require(bool holds, std::source_location where = std::source_location::current());

}  // namespace tailrace
