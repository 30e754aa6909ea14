#pragma once

#include <string>
#include <vector>

#include "capture/plan.h"

// SQL for the administrator of a source. Neither function changes anything.
namespace tailrace::capture {

struct SetUp {
  std::string sql;
  std::vector<Error> left_out;  // The problems of tables that it does not cover.
};

// What is still missing for the configuration to work with create_objects = false.
[[nodiscard]] SetUp set_up_sql(const SourceContext& context);

// What removes every object of this pipeline. Empty if there is none.
[[nodiscard]] std::string tear_down_sql(const SourceContext& context);

}  // namespace tailrace::capture
