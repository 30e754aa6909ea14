#pragma once

#include <filesystem>
#include <memory>

#include "sinks/backfill/backfill_source.h"

namespace tailrace::sinks {

// For a table without a key: numbers the equal rows of `source`, which gives each the number 0. Every call
// reads the whole table, also find(). `folder` takes a scratch file.
[[nodiscard]] std::unique_ptr<BackfillSource> with_row_numbers(std::unique_ptr<BackfillSource> source,
                                                               const Schema& schema,
                                                               std::filesystem::path folder);

}  // namespace tailrace::sinks
