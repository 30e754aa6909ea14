#pragma once

#include <cstdint>
#include <functional>

#include "model/event.h"

namespace tailrace::capture {

// Whether a read of a table has seen the changes of a logged transaction.
enum class Visibility : std::uint8_t { kSeen, kUnseen, kUnknown };

using VisibilityOf = std::function<Visibility(const Origin&)>;

}  // namespace tailrace::capture
