#pragma once

#include <string>
#include <string_view>

// The relocatable archive brings Debian's libraries, which look for their plug-ins and settings in Debian's
// folders. On another system those are missing, or belong to other versions.
namespace tailrace {

// If this program is part of the archive, sets the variables that lead its libraries to the right files. A
// variable that is already set stays. Call it before any thread starts.
void use_bundled_files();

// Whether use_bundled_files() has set this variable. Other programs must not inherit it.
[[nodiscard]] bool is_bundle_variable(std::string_view name);

// The file of certificate authorities to give libcurl, which reads no variable: `chosen`, or else the
// system's. Empty if libcurl's own default is right.
[[nodiscard]] std::string authorities_file(const std::string& chosen = {});

}  // namespace tailrace
