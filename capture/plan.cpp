#include "capture/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "capture/fallback.h"
#include "capture/hiding/generated_copies.h"
#include "capture/schema/column_names.h"
#include "capture/schema/definitions.h"
#include "capture/schema/scratch_tables.h"
#include "capture/strategy.h"
#include "config/values.h"
#include "db/inheritance.h"
#include "transform/hiding/inheritance.h"

namespace tailrace::capture {
namespace {

using Names = std::vector<std::string>;

// Their catalog is read again every minute, and held in memory.
constexpr std::size_t kMostTables = 50'000;

// Returns false if the table is to be skipped. A table that has an entry of its own never is.
bool apply_without_key(Plan& plan) {
  if (!config::is_wildcard(plan.options.text("name")) ||
      !transform::find_key(plan.options, plan.info).empty())
    return true;
  const std::string choice = plan.options.text("without_key");
  if (choice == "reload")
    plan.options.set("capture", {.place = plan.options.place("without_key"), .text = choice});
  return choice != "skip";
}

// The other strategies learn of a change by the key of its row.
void check_works_without_key(const Plan& plan) {
  const std::string strategy = plan.strategy();
  const bool reads_log = std::ranges::any_of(
      strategies(), [&](const StrategyKind& kind) { return kind.reads_log && kind.spec.name == strategy; });
  const bool is_wildcard = config::is_wildcard(plan.options.text("name"));
  const bool is_refused = is_wildcard && plan.options.text("without_key") == "error";
  if (strategy == "reload" || (!is_refused && (reads_log || strategy == "compare"))) return;
  const std::string_view other = is_wildcard ? R"(fallback = "compare")" : R"(capture = "compare")";
  throw plan.options.error(
      "name", "there is no primary key, and no unique index on NOT NULL columns",
      fmt::format(R"(add one, or name the columns that tell rows apart: key = ["..."]; or write {})",
                  is_refused ? R"(without_key = "capture" or "skip")" : other));
}

void check_strategy(const SourceContext& context, const StrategyKind& kind, const std::vector<Plan*>& plans) {
  if (context.source.options.number("max_connections", kind.connections) < kind.connections) {
    throw context.source.options.error(
        "max_connections",
        fmt::format(R"(capture = "{}" needs {} connections)", kind.spec.name, kind.connections),
        "raise max_connections");
  }
  check_each(plans, [&](const Plan& plan) {
    for (const config::OptionSpec& spec : kind.spec.options) {
      if (spec.required && !plan.options.has(spec.name))
        throw config::missing_option(plan.options, kind.spec.name, spec.name);
    }
  });
  try {
    if (kind.check != nullptr) kind.check(context, plans);
  } catch (const Error& refusal) {
    refuse_all(plans, refusal);
  }
}

void check_plans(const SourceContext& context, std::vector<Plan>& plans) {
  const std::unique_ptr<db::Activity> activity = context.database.activity();
  for (const StrategyKind& kind : strategies()) {
    const std::vector<Plan*> users = users_of(kind.spec.name, plans);
    if (!users.empty()) check_strategy(context, kind, users);
    check_each(users, [&](const Plan& plan) {
      check_generated_copies(context.database, plan);
      check_readable(*activity, plan.name, plan.schema.column_names());
      if (!plan.transform) return;
      for (const transform::Lookup& lookup : plan.transform->lookups)
        check_readable(*activity, lookup.table.name, lookup.read.column_names());
    });
  }
}

Plan missing_table(const SourceContext& context, const config::TableEntry& entry,
                   const std::vector<db::ListedTable>& listed) {
  Names known;
  for (const db::ListedTable& table : listed) {
    const bool bare = table.in_default_space && entry.name.find('.') == std::string::npos;
    if (table.ordinary) known.push_back(bare ? table.name.table : table.name.text());
  }
  return {.name = {.table = entry.name},
          .problem = entry.options.error("name", "the source has no such table",
                                         suggest_table(context.database, entry.name, known))};
}

// Plans with only their names and options, or a problem.
std::vector<Plan> select_tables(const SourceContext& context) {
  std::vector<db::ListedTable> listed = context.database.list_tables();
  hide_scratch_tables(listed);
  std::vector<Plan> plans;
  for (const db::ListedTable& table : listed) {
    try {
      std::optional<config::Options> options =
          context.config.table_options(context.source.name, table.name, table.in_default_space);
      if (!options || (!table.ordinary && config::is_wildcard(options->text("name")))) continue;
      plans.push_back({.name = table.name, .options = std::move(*options)});
    } catch (const Error& error) {
      if (table.ordinary) plans.push_back({.name = table.name, .problem = error});
    }
  }
  if (plans.size() > kMostTables) {
    throw Error(Fault::kOperatorAction,
                fmt::format("{} tables are selected, and a source may have {}", plans.size(), kMostTables),
                "select fewer, or divide them among several sources with the same url");
  }
  std::set<std::string> spellings;
  for (const db::ListedTable& table : listed) {
    spellings.insert(table.name.text());
    if (table.in_default_space) spellings.insert(table.name.table);
  }
  for (const config::TableEntry* entry : context.config.entries(context.source.name)) {
    if (!config::is_wildcard(entry->name) && !spellings.contains(entry->name))
      plans.push_back(missing_table(context, *entry, listed));
  }
  return plans;
}

}  // namespace

bool Plan::hides_columns() const {
  if (!transform) return schema.columns.size() < info.columns.size();
  return std::ranges::any_of(
      info.columns, [&](const db::ColumnInfo& column) { return copy_in(emitted(), column.name) == nullptr; });
}

const Column* copy_in(const Schema& version, const std::string& source_name) {
  const auto found = std::ranges::find_if(
      version.columns, [&](const Column& each) { return copied_name(version, each) == source_name; });
  return found == version.columns.end() ? nullptr : &*found;
}

void confirm_hiding(db::Database& database, const Plan& plan) {
  if (!plan.hides_columns()) return;
  const std::optional<db::TableInfo> now = database.find_table(plan.name);
  if (now && is_same_definition(*now, plan.info)) return;
  throw Error(Fault::kOperatorAction, "the table was altered while it was being read",
              "run again: the table is then read in its new shape");
}

void check_each(const std::vector<Plan*>& plans, const std::function<void(Plan&)>& step) {
  for (Plan* plan : plans) {
    try {
      if (!plan->problem) step(*plan);
    } catch (const Error& error) {
      if (error.fault() == Fault::kTransient) throw;
      plan->problem = error;
    }
  }
}

bool is_there_after_all(db::Database& database, const TableName& table) {
  return !survive(database,
                  [&] { database.query_first(0, "SELECT 1 FROM " + database.from({.name = table})); });
}

void check_readable(db::Activity& activity, const TableName& table, const std::vector<std::string>& columns) {
  if (const std::string grant = activity.grant_to_read(table, columns); !grant.empty())
    throw Error(Fault::kOperatorAction, fmt::format("the user in the url may not read {}", table.text()),
                grant);
}

TableName split_name(const std::string& name) {
  const std::size_t dot = name.find('.');
  return dot == std::string::npos ? TableName{.table = name}
                                  : TableName{name.substr(0, dot), name.substr(dot + 1)};
}

std::string suggest_table(db::Database& database, const std::string& name,
                          const std::vector<std::string>& known) {
  const std::string grant = database.activity()->grant_to_read(split_name(name), {});
  return config::suggest(name, known) +
         (grant.empty() ? "" : "; if it is only hidden from this user, " + grant);
}

void plan_columns(const SourceContext& context, Plan& plan) {
  if (plan.strategy().empty())
    throw plan.options.error("name", "this table needs a capture", "add one to its entry");
  plan.options = transform::fit_hiding(std::move(plan.options), plan.info.column_names());
  if (transform::find_key(plan.options, plan.info).empty()) check_works_without_key(plan);
  plan.transform = transform::plan_transform(context.source, context.database, plan.options, plan.info);
  plan.schema = plan.transform ? plan.transform->input
                               : transform::plain_schema(plan.options, plan.info, context.source.engine);
  if (plan.transform) plan.notes = plan.transform->notes;
}

std::vector<Plan> describe_tables(const SourceContext& context) {
  std::vector<Plan> plans = select_tables(context);
  std::vector<TableName> names;
  for (const Plan& plan : plans) {
    if (!plan.problem) names.push_back(plan.name);
  }
  std::map<TableName, db::TableInfo> infos;
  std::vector<db::TableInfo*> described;
  for (const db::TableInfo& info : context.database.describe(names))
    described.push_back(&(infos[info.name] = info));
  db::adopt_heirs(context.config, context.source, context.database, described);
  for (auto plan = plans.begin(); plan != plans.end();) {
    if (infos.contains(plan->name)) plan->info = std::move(infos[plan->name]);
    plan = plan->info.columns.empty() || apply_without_key(*plan) ? plan + 1 : plans.erase(plan);
  }

  for (Plan& plan : plans) {
    if (plan.problem) continue;
    try {
      if (!infos.contains(plan.name)) throw Error(Fault::kTransient, "the table was dropped just now");
      // Reading a view that no longer works tells why.
      if (plan.info.columns.empty()) {
        context.database.query_first(0, "SELECT * FROM " + context.database.from(plan.info));
        throw plan.options.error("name", "the table has no columns", "add one, or remove its entry");
      }
      plan_columns(context, plan);
    } catch (const Error& error) {
      plan.problem = error;
      if (std::optional<Plan> other = plan_fallback(context, plan)) plan = std::move(*other);
    }
  }
  return plans;
}

std::vector<Plan*> users_of(std::string_view strategy, std::vector<Plan>& plans) {
  std::vector<Plan*> users;
  for (Plan& plan : plans) {
    if (!plan.problem && plan.strategy() == strategy) users.push_back(&plan);
  }
  return users;
}

std::vector<Plan> plan_tables(const SourceContext& context) {
  std::vector<Plan> plans = describe_tables(context);
  check_plans(context, plans);
  apply_fallbacks(context, plans, [&](std::vector<Plan>& candidates) { check_plans(context, candidates); });
  return plans;
}

}  // namespace tailrace::capture
