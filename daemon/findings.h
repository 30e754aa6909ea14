#pragma once

#include <string>
#include <vector>

namespace tailrace::daemon {

// What a finding is about.
struct Subject {
  std::string endpoint;  // As in: sink "warehouse"
  std::string table;     // Empty for the whole endpoint.
  std::string column;    // Set if the finding's text names one column, in double quotes.

  // As a message begins.
  [[nodiscard]] std::string text() const;
};

// A note or a problem.
struct Finding {
  Subject subject;
  std::string text;
  bool is_note = false;

  [[nodiscard]] std::string describe() const;
};

// One message for each thing that there is to say, in the order of the findings. The first finding of a kind
// is given in full, and is followed by a line for each endpoint with the other tables that have it.
[[nodiscard]] std::vector<std::string> summarize(const std::vector<Finding>& findings);

// The first few names, and the number of the others.
[[nodiscard]] std::string list_briefly(const std::vector<std::string>& names);

}  // namespace tailrace::daemon
