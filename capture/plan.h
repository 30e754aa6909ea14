#pragma once

#include <optional>
#include <stop_token>
#include <vector>

#include "config/config.h"
#include "db/database.h"

namespace tailrace::capture {

// One source, as far as it can be known without the state folder.
struct Site {
  const config::Config& config;
  const config::Endpoint& source;
  db::Database& database;
  std::stop_token stop;
};

// What the configuration asks of one table, given the source's catalog.
struct Plan {
  TableName name;
  config::Options options;
  db::TableInfo info;
  Schema schema;                 // Without ids.
  std::optional<Error> problem;  // Why the table cannot be captured. Nothing else but `name` is then sure.

  [[nodiscard]] std::string strategy() const { return options.text("capture"); }
};

// A plan for each table that is selected, or named but missing. It changes nothing in the source.
// Throws if the source as a whole is unfit for a strategy.
[[nodiscard]] std::vector<Plan> plan_tables(const Site& site);

// Chooses the key and the columns to keep.
[[nodiscard]] Schema plan_schema(const config::Options& options, const db::TableInfo& info,
                                 std::string_view engine);

// In words, the first difference between the columns or keys of two schemas; empty if there is none.
[[nodiscard]] std::string describe_change(const Schema& stored, const Schema& planned);

}  // namespace tailrace::capture
