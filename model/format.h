#pragma once

#include <map>
#include <string>
#include <string_view>

namespace tailrace {

// Of everything that docs/formats.md describes.
constexpr int kFormatVersion = 1;

// Throws unless this version can read `what`, which says that it has the format `found`.
void check_format(std::string_view what, std::string_view found);
// The same for a sink's metadata entries. By one named "format", a later version says that it has changed
// what it keeps.
void check_metadata_format(std::string_view what, const std::map<std::string, std::string>& notes);

}  // namespace tailrace
