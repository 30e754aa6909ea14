#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "cli/init/personal_columns.h"
#include "config/config.h"

namespace tailrace::cli {

// How `init` would capture one source: one entry, and the exceptions to it.
struct SourceAdvice {
  std::string source;
  std::string pattern;
  std::string capture;
  bool has_fallback = false;
  bool creates_objects = true;
  std::vector<std::string> comments;
  std::map<std::string, std::string> skipped;  // Each pattern with its reason.
  std::map<std::string, std::string> stamped;  // Tables to poll in place of comparing, each with its column.
  std::vector<PersonalColumn> personal;
  bool hides_personal = false;  // Only a trial does.

  // What comes of it.
  std::map<TableName, std::string> strategies;
  std::string set_up_sql;  // Set if the log waits for an administrator.
};

// The configuration that has only this advice and its source.
using LoadAdvice = std::function<config::Config(const SourceAdvice&)>;

// Chooses the best strategy that the server and our user allow, by planning the source under each. It changes
// nothing there. An empty `pattern` selects every table, of which there may be none yet.
[[nodiscard]] SourceAdvice advise(const std::string& source, const std::string& pattern,
                                  const std::vector<std::string>& skipped, const LoadAdvice& load);

}  // namespace tailrace::cli
