#pragma once

#include <cstdint>
#include <functional>

#include "capture/plan.h"
#include "model/event.h"

// Ties one read of a table to the source's log.
namespace tailrace::capture {

// Whether a read has seen the changes of a logged transaction.
enum class Visibility : std::uint8_t { kSeen, kUnseen, kUnknown };

using VisibilityOf = std::function<Visibility(const Origin&)>;

// These call `read`, which reads the planned table once through the context's connection. The result is for
// transactions that the log reports afterwards. Nothing is locked but what the read itself locks.
[[nodiscard]] VisibilityOf read_beside_wal(const SourceContext& context, const Plan& plan,
                                           const std::function<void()>& read);
[[nodiscard]] VisibilityOf read_beside_binlog(const SourceContext& context, const Plan& plan,
                                              const std::function<void()>& read);

}  // namespace tailrace::capture
