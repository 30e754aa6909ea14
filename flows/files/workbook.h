#pragma once

#include <string>

#include "flows/files/archive.h"
#include "flows/files/table_step.h"

namespace tailrace::flows {

// Hands over the rows of a sheet of an xlsx file, by default of the first that is visible. Numbers come with
// the 15 digits that a spreadsheet shows, dates as ISO 8601 writes them, and formulas as their last results.
void read_sheet(const Archive& archive, const std::string& sheet, const VisitCells& visit);

[[nodiscard]] std::vector<std::string> visible_sheets(const Archive& archive);

}  // namespace tailrace::flows
