#include "capture/polling/fence.h"

namespace tailrace::capture::cursor {

bool Fence::look(const db::OpenWork& open) {
  std::erase_if(waiting_,
                [&](const std::string& name) { return !open.at(stages_entered_ - 1).contains(name); });
  while (waiting_.empty() && stages_entered_ < open.size()) waiting_ = open[stages_entered_++];
  return waiting_.empty();
}

void Fence::encode(std::string& out) const {
  put_varint(out, stages_entered_);
  put_varint(out, waiting_.size());
  for (const std::string& name : waiting_) put_string(out, name);
}

Fence Fence::decode(ByteReader& in) {
  Fence fence;
  fence.stages_entered_ = in.varint();
  for (auto count = in.varint(); count > 0; --count) fence.waiting_.emplace(in.string());
  return fence;
}

}  // namespace tailrace::capture::cursor
