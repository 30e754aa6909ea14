#pragma once

#include <string>
#include <vector>

#include "capture/plan.h"

namespace tailrace::cli {

// The columns of one name, in any letter case, that seem to hold personal data or secrets.
struct PersonalColumn {
  std::string name;
  std::vector<std::string> tables;
  std::string mask;      // An expression. Empty if it is better left out, or is not text in every table.
  bool can_hide = true;  // False if hiding it takes more than one line, as for a key.
  bool is_copy = false;  // It is generated from another, which cannot be hidden without it.
};

// Judges by names and types, and reads no row. A column that is generated from such a one counts too.
[[nodiscard]] std::vector<PersonalColumn> find_personal_columns(db::Database& database,
                                                                const std::vector<capture::Plan>& plans);

}  // namespace tailrace::cli
