#pragma once

#include <span>
#include <string>
#include <vector>

#include "db/postgres/write/write_plan.h"

namespace tailrace::db::postgres {

// An UPDATE with its parameters. If it changes fewer than `rows`, whole rows have to be upserted after it.
struct Update {
  std::string sql;
  std::vector<std::string> columns;
  std::size_t rows = 0;
};

// From about this size, the server moves a row's values out of line.
[[nodiscard]] bool has_wide_row(std::span<const Change> changes);

// The statements that together update the rows, one for each mask. The plan must have assignments.
[[nodiscard]] std::vector<Update> updates_for(WritePlan& plan, std::span<const Change> changes);

}  // namespace tailrace::db::postgres
