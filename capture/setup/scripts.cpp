#include "capture/setup/scripts.h"

#include <algorithm>

#include "capture/fallback.h"
#include "capture/strategy.h"

namespace tailrace::capture {

SetUp set_up_sql(const SourceContext& context) {
  std::vector<Plan> plans = describe_tables(context);
  const std::unique_ptr<db::Activity> activity = context.database.activity();
  db::Script script;
  for (const Plan& plan : plans) {
    std::vector<std::string> columns = plan.schema.column_names();
    if (plan.options.has("timestamp_column")) columns.push_back(plan.options.text("timestamp_column"));
    const TableName name = plan.info.columns.empty() ? split_name(plan.name.text()) : plan.name;
    script.add(activity->grant_to_read(name, columns));
  }
  for (const StrategyKind& kind : strategies()) {
    if (!kind.serves(context.source.engine)) continue;
    const std::vector<Plan*> users = users_of(kind.spec.name, plans);
    const auto names_it = [&](const config::TableEntry* entry) {
      return entry->options.text("capture") == kind.spec.name;
    };
    if (!users.empty() && kind.set_up != nullptr) kind.set_up(context, users, script);
    if (kind.tear_down != nullptr &&
        std::ranges::none_of(context.config.entries(context.source.name), names_it))
      kind.tear_down(context, script);
  }
  SetUp result{.sql = context.database.spell(script)};
  for (const Plan& plan : plans) {
    if (plan.problem && !plan_fallback(context, plan))
      result.left_out.push_back(plan.problem->within("table " + plan.name.text()));
  }
  return result;
}

std::string tear_down_sql(const SourceContext& context) {
  db::Script script;
  for (const StrategyKind& kind : strategies()) {
    if (kind.serves(context.source.engine) && kind.tear_down != nullptr) kind.tear_down(context, script);
  }
  return context.database.spell(script);
}

}  // namespace tailrace::capture
