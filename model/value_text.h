#pragma once

#include <string>

#include "model/value.h"

namespace tailrace {

// Appends the one text form of `value`, from which it can be read back exactly. Bytes are "\x" and hex.
void put_text(std::string& out, const Value& value);
[[nodiscard]] std::string to_text(const Value& value);

}  // namespace tailrace
