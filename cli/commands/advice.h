#pragma once

#include <functional>
#include <string>
#include <vector>

#include "capture/plan.h"

namespace tailrace::cli {

// How `init` would capture one table.
struct Advice {
  std::string name;                   // As a configuration spells it.
  std::string capture;                // Empty if it cannot be captured.
  std::vector<std::string> options;   // Further lines of its entry.
  std::vector<std::string> comments;  // Why.
};

struct SourceAdvice {
  std::vector<std::string> comments;  // On the source as a whole.
  std::vector<Advice> tables;
};

// Plans the source's tables under these [[tables]] entries.
using TryEntries = std::function<std::vector<capture::Plan>(const std::string& entries)>;

// Gives each table that `pattern` selects the best strategy that it, the server and our user allow.
[[nodiscard]] SourceAdvice advise(const std::string& pattern, const std::string& engine,
                                  db::Database& database, const TryEntries& try_entries);

// A TOML string in which no variable is expanded.
[[nodiscard]] std::string toml_literal(std::string_view text);

}  // namespace tailrace::cli
