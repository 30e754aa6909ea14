#pragma once

#include <string>
#include <string_view>

#include "base/bytes.h"

namespace tailrace::db::postgres {

// Appends the text that our sessions would get for a binary value. Returns false for a rare one whose text
// depends on more than its bytes.
using PrintScalar = bool (*)(std::string& out, ByteReader in);

// For the type whose output and send functions have these names in C. Null if it is unknown.
[[nodiscard]] PrintScalar scalar_printer(std::string_view output, std::string_view send);

}  // namespace tailrace::db::postgres
