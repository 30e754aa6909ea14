#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace tailrace {

// Of the stores and the sinks' metadata, which docs/formats.md describes.
constexpr int kFormatVersion = 2;

// The metadata entry in which a sink names its format. Without one, that is 1.
constexpr std::string_view kFormatKey = "format";

// Throws unless this version can read `what`, which says that it has the format `found`.
void check_format(std::string_view what, std::string_view found, int newest = kFormatVersion);

// The same for a sink's metadata.
void check_metadata_format(std::string_view what, const std::map<std::string, std::string>& metadata);

// Gives another record of the same store as it is stored, or an empty text.
using ReadRecord = std::function<std::string(std::string_view key)>;
// Gives a record of a store in the present format. One that has it already stays as it is.
using MigrateRecord = std::string (*)(std::string_view key, std::string_view value, const ReadRecord& read);

}  // namespace tailrace
