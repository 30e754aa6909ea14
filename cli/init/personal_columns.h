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
};

// Judges by names and types, and reads no row.
[[nodiscard]] std::vector<PersonalColumn> find_personal_columns(const std::vector<capture::Plan>& plans);

// The other generated columns of the tables that have such a column, as TABLE.COLUMN. They may repeat its
// values, as a search vector does.
[[nodiscard]] std::vector<std::string> find_generated_beside_personal(
    const std::vector<capture::Plan>& plans);

}  // namespace tailrace::cli
