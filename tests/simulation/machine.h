#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "base/system.h"

// The clock and the disk of the simulation. Its program replaces the C library's calls for them, so the
// product and RocksDB run unchanged: a wait moves the clock and returns, and a sync only counts the bytes
// that would survive.
namespace tailrace::simulation::machine {

void pass(Duration time);

// Has `hook` called with the file's name before each sync of the calling thread. It must not throw.
using SyncHook = std::function<void(const std::string& file)>;
void before_each_sync(SyncHook hook);

// Fills the new folder `image` with what a loss of power would leave of `folder`. Each file keeps its synced
// bytes, and perhaps some of the others.
void cut_power(const std::filesystem::path& folder, const std::filesystem::path& image, unsigned seed);

// All that `folder` holds counts as synced from now on.
void power_on(const std::filesystem::path& folder);

}  // namespace tailrace::simulation::machine
