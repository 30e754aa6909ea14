#include "capture/fallback.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/log.h"
#include "capture/schema/definitions.h"
#include "capture/setup/warnings.h"

namespace tailrace::capture {
namespace {

std::string worked_key(const std::string& strategy) { return "worked/" + strategy; }

// A strategy's check reads the catalog later than the plan did, so a migration in between can make it refuse
// a table that is fit. Falling back for that would drop the versions that are in the log.
void drop_altered_plans(db::Database& database, std::vector<Plan>& candidates) {
  std::vector<TableName> names;
  for (const Plan& plan : candidates) {
    if (plan.fallback && !plan.fallback->is_source_wide) names.push_back(plan.name);
  }
  if (names.empty()) return;
  std::map<TableName, db::TableInfo> present;
  for (const db::TableInfo& info : database.describe(names)) present[info.name] = info;
  std::erase_if(candidates, [&](const Plan& plan) {
    return plan.fallback && !plan.fallback->is_source_wide &&
           !is_same_definition(present[plan.name], plan.info);
  });
}

// The remedy of a refusal, without the advice to choose another strategy.
std::string own_remedy(const Error& refusal) {
  const std::string& hint = refusal.hint();
  return hint.substr(0, std::min(hint.find("; or use capture"), hint.find("; or write ")));
}

// Mending the fallback is the quicker way to a table that is captured, so its remedy is the one that is
// given.
Error with_failed_fallback(const Error& refusal, const Error& of_fallback) {
  if (std::string_view(refusal.what()) == of_fallback.what()) return refusal;
  return {refusal.fault(), fmt::format("{}; its fallback fails too: {}", refusal.what(), of_fallback.what()),
          of_fallback.hint()};
}

// For `status`, which shows each table's strategy but not why it has it.
std::string summarize_fallbacks(const std::vector<Plan>& plans) {
  const auto fallen =
      std::ranges::count_if(plans, [](const Plan& plan) { return !plan.problem && plan.fallback; });
  if (fallen == 0) return {};
  return fmt::format("the fallback captures {} of its {} table(s); `tailrace check` says which, and why",
                     fallen, plans.size());
}

}  // namespace

std::optional<Plan> plan_fallback(const SourceContext& context, const Plan& refused) {
  const std::string other = refused.options.text("fallback");
  if (!refused.problem || refused.problem->fault() == Fault::kTransient || refused.info.columns.empty() ||
      other.empty() || other == refused.strategy())
    return std::nullopt;
  // Planning has fitted the refused plan's options to its table, which cannot be done twice.
  const std::optional<config::Options> options =
      context.config.table_options(context.source.name, refused.name, refused.info.in_default_space);
  if (!options) return std::nullopt;
  Plan plan{.name = refused.name,
            .options = *options,
            .info = refused.info,
            .fallback = refused.fallback.value_or(Fallback{refused.strategy(), *refused.problem})};
  plan.options.set("capture", {.place = plan.options.place("fallback"), .text = other});
  check_each({&plan}, [&](Plan& each) { plan_columns(context, each); });
  if (plan.problem) return std::nullopt;
  return plan;
}

void refuse_all(const std::vector<Plan*>& users, const Error& refusal) {
  const auto can_fall_back = [](const Plan* plan) {
    return plan->options.has("fallback") && plan->options.text("fallback") != plan->strategy();
  };
  if (refusal.fault() != Fault::kOperatorAction || !std::ranges::all_of(users, can_fall_back))
    throw Error(refusal);
  for (Plan* plan : users) {
    plan->problem = refusal;
    plan->fallback = Fallback{plan->strategy(), refusal, true};
  }
}

void apply_fallbacks(const SourceContext& context, std::vector<Plan>& plans,
                     const std::function<void(std::vector<Plan>&)>& check) {
  std::vector<Plan> candidates;
  for (const Plan& plan : plans) {
    if (std::optional<Plan> candidate = plan_fallback(context, plan))
      candidates.push_back(std::move(*candidate));
  }
  if (candidates.empty()) return;
  drop_altered_plans(context.database, candidates);
  check(candidates);
  std::map<TableName, Plan*> by_name;
  for (Plan& plan : plans) by_name[plan.name] = &plan;
  for (Plan& candidate : candidates) {
    Plan& refused = *by_name.at(candidate.name);
    // What is wrong with the table says more than what is wrong with the source.
    if (!candidate.problem || refused.fallback) {
      refused = std::move(candidate);
    } else if (refused.problem) {
      refused.problem = with_failed_fallback(*refused.problem, *candidate.problem);
    }
  }
}

void check_fallbacks(const stream::Stream* stream, const std::vector<Plan>& plans) {
  if (stream == nullptr) return;
  std::set<std::string> asked;
  for (const Plan& plan : plans) {
    if (!plan.fallback || !plan.fallback->is_source_wide || !asked.insert(plan.fallback->wanted).second)
      continue;
    if (stream->metadata(worked_key(plan.fallback->wanted))) throw Error(plan.fallback->reason);
  }
}

void accept_fallbacks(const SourceContext& context, stream::Stream& stream, const std::vector<Plan>& plans,
                      const std::map<TableName, Table>& before) {
  check_fallbacks(&stream, plans);
  std::set<std::string> working;
  std::set<std::string> warnings;
  for (const Plan& plan : plans) {
    if (plan.problem || !plan.options.has("fallback")) continue;
    if (!plan.fallback) {
      working.insert(plan.strategy());
      continue;
    }
    if (const auto known = before.find(plan.name); known != before.end() && known->second.plan.fallback)
      continue;
    const std::string table =
        plan.fallback->is_source_wide ? "" : fmt::format("table {}: ", plan.name.text());
    warnings.insert(fmt::format("source \"{}\": {}{}", context.source.name, table, describe_fallback(plan)));
  }
  for (const std::string& warning : warnings) log::warn(warning);
  save_warning(stream, kFallbackWarning, summarize_fallbacks(plans));
  for (const std::string& strategy : working) {
    if (!stream.metadata(worked_key(strategy))) stream.save_metadata(worked_key(strategy), "1");
  }
}

std::string describe_fallback(const Plan& plan) {
  if (!plan.fallback) return {};
  const Error& reason = plan.fallback->reason;
  const std::string message =
      plan.fallback->is_source_wide
          ? fmt::format(R"({}; until "{}" works, each table is captured by its fallback)", reason.what(),
                        plan.fallback->wanted)
          : fmt::format(R"({}; so it is captured by "{}" in place of "{}")", reason.what(), plan.strategy(),
                        plan.fallback->wanted);
  return Error(reason.fault(), message, own_remedy(reason)).describe();
}

}  // namespace tailrace::capture
