#pragma once

#include <string>

namespace tailrace::cli {

// The JSON Schema (draft 7) of one kind of file: "config", "flow" or "job". It is made from the option specs.
// What JSON Schema has no keyword for stands under "x-tailrace". Throws for any other kind.
[[nodiscard]] std::string file_schema(const std::string& kind);

}  // namespace tailrace::cli
