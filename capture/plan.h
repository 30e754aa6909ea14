#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <vector>

#include "config/config.h"
#include "db/database.h"
#include "transform/selection.h"
#include "transform/transform_plan.h"

namespace tailrace::capture {

// One source, as far as it can be known without the state folder.
struct SourceContext {
  const config::Config& config;
  const config::Endpoint& source;
  db::Database& database;
  std::stop_token stop;

  // Whether we make our own objects in it.
  [[nodiscard]] bool creates_objects() const { return source.options.flag("create_objects"); }
};

// Changes to a table that foreign keys carry into a captured one, directly or through others.
struct Cause {
  TableName table;
  db::RowChanges changes;
  bool keeps_history = false;  // Its deletes are logged as updates.
};

// What changes a table unseen; see cascades.h.
struct Cascades {
  std::vector<Cause> causes;  // Those that its strategy can watch.
  bool needs_sweep = false;   // There may be others.
};

// Why a table is not captured by the strategy that its entry asks for; see fallback.h.
struct Fallback {
  std::string wanted;
  Error reason;
  bool is_source_wide = false;
};

// What the configuration asks of one table, given the source's catalog.
struct Plan {
  TableName name;
  config::Options options;
  db::TableInfo info;
  Schema schema;                          // What is read, without ids.
  transform::TransformPlanPtr transform;  // Null unless it is transformed.
  std::optional<Error> problem;  // Why the table cannot be captured. Nothing else but `name` is then sure.
  Cascades cascades;
  std::optional<Fallback> fallback;

  std::vector<std::string> notes;  // What `check` should tell about the table.

  [[nodiscard]] std::string strategy() const { return options.text("capture"); }
  [[nodiscard]] bool hides_columns() const;
  [[nodiscard]] const Schema& emitted() const { return transform ? transform->output : schema; }
};

// The column of `version` that has the values of the source's as they are. Null if none has.
[[nodiscard]] const Column* copy_in(const Schema& version, const std::string& source_name);

// Comes after rows were read by the names of their columns. Throws if the plan hides a column and the table
// has been altered, since hidden values may then have come under another name.
void confirm_hiding(db::Database& database, const Plan& plan);

// A plan for each table that is selected, or named but missing. It changes nothing in the source.
// Throws if the source as a whole is unfit for a strategy, and a table that uses it has no fallback.
[[nodiscard]] std::vector<Plan> plan_tables(const SourceContext& context);

// The same, but what the strategies need of the source and of our user is not checked.
[[nodiscard]] std::vector<Plan> describe_tables(const SourceContext& context);

// Completes a plan that has its options and its table's definition. Throws if they do not fit each other.
void plan_columns(const SourceContext& context, Plan& plan);
// Those that have no problem.
[[nodiscard]] std::vector<Plan*> users_of(std::string_view strategy, std::vector<Plan>& plans);

// Runs `step` on each plan. An error becomes that plan's problem, unless it is a passing one.
void check_each(const std::vector<Plan*>& plans, const std::function<void(Plan&)>& step);

// Whether a table that the catalog has left out is there after all. MariaDB leaves one out for the moment in
// which an ALTER swaps it for its copy, and this waits for that.
[[nodiscard]] bool is_there_after_all(db::Database& database, const TableName& table);

// Throws unless these columns may be read.
void check_readable(db::Activity& activity, const TableName& table, const std::vector<std::string>& columns);

// For a name that the catalog does not list.
[[nodiscard]] TableName split_name(const std::string& name);

// The hint for a table that the catalog does not list.
[[nodiscard]] std::string suggest_table(db::Database& database, const std::string& name,
                                        const std::vector<std::string>& known);

using transform::named_column;

}  // namespace tailrace::capture
