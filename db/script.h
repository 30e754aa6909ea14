#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace tailrace::db {

// SQL for an administrator.
class Script {
 public:
  // Leaves out an empty statement, and one that it has.
  void add(const std::string& statement);
  void comment(std::string_view text);

  [[nodiscard]] bool empty() const { return lines_.empty(); }
  // `end` follows each statement.
  [[nodiscard]] std::string text(std::string_view end = ";") const;

 private:
  std::vector<std::string> lines_;
};

// For a source with create_objects = false.
[[nodiscard]] Error needs_administrator(const std::string& message);

}  // namespace tailrace::db
