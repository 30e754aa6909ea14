#include "stream/delete_guard.h"

#include <fmt/core.h>

namespace tailrace::stream {

DeletesHeld::DeletesHeld(std::string_view finding, std::uint64_t gone, std::uint64_t before)
    : Error(Fault::kOperatorAction,
            fmt::format("{} {} of {} rows gone, which is more than max_deletes allows; none was deleted",
                        finding, gone, std::max(gone, before)),
            "if they are really gone, run `tailrace resync --allow-deletes` with --table and this table") {}

DeleteLimit DeleteGuard::limit(const Schema& table, DeleteLimit configured) const {
  const std::scoped_lock lock(mutex_);
  return released_ && released_(table.name, table.in_default_space) ? DeleteLimit() : configured;
}

void DeleteGuard::release(Tables tables) {
  const std::scoped_lock lock(mutex_);
  released_ = std::move(tables);
}

}  // namespace tailrace::stream
