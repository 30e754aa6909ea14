#include "capture/polling/fence.h"

namespace tailrace::capture::cursor {

bool Fence::look(const db::OpenWork& open) {
  std::erase_if(waiting_,
                [&](const std::string& name) { return !open.at(stages_entered_ - 1).contains(name); });
  while (waiting_.empty() && stages_entered_ < open.size()) waiting_ = open[stages_entered_++];
  return waiting_.empty();
}

}  // namespace tailrace::capture::cursor
