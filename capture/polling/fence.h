#pragma once

#include <set>
#include <string>

#include "base/bytes.h"
#include "db/activity.h"

namespace tailrace::capture::cursor {

// Tells when all the work that was open at its first look has ended.
class Fence {
 public:
  // Returns whether it has.
  bool look(const db::OpenWork& open);

  static void fields(auto& self, auto& field) {
    field(1, self.stages_entered_);
    field(2, self.waiting_);
  }

 private:
  std::size_t stages_entered_ = 0;
  std::set<std::string> waiting_;  // In the last of those stages.
};

}  // namespace tailrace::capture::cursor
