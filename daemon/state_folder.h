#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "config/config.h"
#include "stream/stream.h"

namespace tailrace::daemon {

// Where the streams lie in a state folder.
[[nodiscard]] std::filesystem::path streams_folder(const std::filesystem::path& state_dir);

// Creates the folder if need be, and holds it while the result lasts. Throws if another process does.
//
// Root becomes the folder's owner first, who could not use the files that root makes.
[[nodiscard]] Descriptor lock_state_folder(const std::filesystem::path& folder);

// Throws if the folder is closed to this user.
void check_access(const std::filesystem::path& folder);

// Opens a source's stream for reading, whether or not a daemon has it open. Null if there is none yet.
[[nodiscard]] std::unique_ptr<stream::Stream> read_stream(const config::Config& config,
                                                          const std::string& source);

// What the files of a source's stream take.
[[nodiscard]] std::uint64_t disk_bytes(const config::Config& config, const std::string& source);

}  // namespace tailrace::daemon
