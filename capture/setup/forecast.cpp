#include "capture/setup/forecast.h"

#include <fmt/core.h>

#include "base/text.h"
#include "capture/scan/verify_key.h"
#include "capture/strategy.h"
#include "capture/trigger/objects.h"
#include "db/offset_table.h"

namespace tailrace::capture {
namespace {

void check_foreign_triggers(const SourceContext& context, const stream::Stream* stream) {
  const std::optional<StreamOffset> mark = db::OffsetRow(context.database, trigger_owner(context)).read();
  if (mark && (stream == nullptr ||
               (stream->judge(*mark) == stream::OffsetRelation::kForeign && !may_take_over(*stream))))
    throw held_by_another_folder("its triggers");
}

void check_unfit_keys(const SourceContext& context, const Plan& plan) {
  // The read would wait for as long as a migration lasts.
  if (context.database.is_locked(plan.info)) return;
  Table table;
  table.plan = plan;
  table.schema = std::make_shared<Schema>(plan.schema);
  verify_key(context.database, table);
}

// The rows may have come back since they were missed, which only their number can rule out cheaply.
void check_held_deletes(const SourceContext& context, Plan& plan, const stream::Stream& stream) {
  const SchemaPtr stored = stream.catalog().newest(plan.name);
  if (!stored) return;
  const stream::TableState state = stream.catalog().table(stored->table_id);
  if (state.held_deletes == 0) return;
  const std::string held = fmt::format("max_deletes holds back the deletes of {} rows", state.held_deletes);
  const std::string hint =
      "if they are really gone, run `tailrace resync --allow-deletes` with --table and this table";
  const std::string count = context.database.query(
      fmt::format("SELECT count(*) FROM {} t", context.database.from(plan.info)))[0][0];
  const std::uint64_t rows = parse_number<std::uint64_t>(count).value_or(0);
  const DeleteLimit limit{.share = static_cast<float>(plan.options.number("max_deletes"))};
  if (rows < state.rows() && !limit.allows(state.rows() - rows, state.rows()))
    throw Error(Fault::kOperatorAction, held, hint);
  plan.notes.push_back(fmt::format("{}, until a scan finds them again; {}", held, hint));
}

}  // namespace

void foresee_refusals(const SourceContext& context, std::vector<Plan>& plans, const stream::Stream* stream) {
  for (const StrategyKind& kind : strategies()) {
    if (kind.check_usable != nullptr && !users_of(kind.spec.name, plans).empty())
      kind.check_usable(context, stream);
  }
  if (!users_of("trigger", plans).empty()) check_foreign_triggers(context, stream);
  std::vector<Plan*> all;
  all.reserve(plans.size());
  for (Plan& plan : plans) all.push_back(&plan);
  check_each(all, [&](Plan& plan) {
    const std::vector<std::string> key = plan.schema.key_names();
    if (!key.empty() && (!plan.info.is_unique(key, false) || plan.info.any_nullable(key)))
      check_unfit_keys(context, plan);
    if (stream != nullptr) check_held_deletes(context, plan, *stream);
  });
}

}  // namespace tailrace::capture
