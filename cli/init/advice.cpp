#include "cli/init/advice.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/text.h"
#include "capture/setup/scripts.h"
#include "capture/strategy.h"
#include "config/values.h"
#include "daemon/findings.h"
#include "daemon/retry.h"

namespace tailrace::cli {
namespace {

using capture::Plan;
using capture::StrategyKind;

// How a hint begins to propose one.
constexpr std::string_view kOtherStrategy = "; or use capture";

// A column that by its name is set at each change. Without an index, a poll would cost as much as a compare.
std::string stamp_column(db::Activity& activity, const db::TableInfo& table) {
  for (const db::ColumnInfo& column : table.columns) {
    const std::string name = lower_case(column.name);
    const auto is_in_name = [&](const char* word) { return name.find(word) != std::string::npos; };
    const bool is_time = column.type.kind == Kind::kTimestamp || column.type.kind == Kind::kTimestampTz ||
                         name.ends_with("_at");
    if (is_time && std::ranges::any_of(std::array{"update", "modif", "change"}, is_in_name) &&
        activity.cursor_facts(table, column).indexed)
      return column.name;
  }
  return {};
}

std::string entry_name(const Plan& plan) {
  const bool is_bare = plan.info.in_default_space && plan.name.table.find('.') == std::string::npos;
  return is_bare ? plan.name.table : plan.name.text();
}

std::string with_remedy(const Error& error) {
  const std::string remedy = error.hint().substr(0, error.hint().find(kOtherStrategy));
  return fmt::format("{}.{}", error.what(), remedy.empty() ? "" : "\n  To allow it: " + remedy);
}

// How a strategy fares on the source.
struct Attempt {
  std::optional<Error> refusal;
  std::size_t served = 0;
};

class Adviser {
 public:
  Adviser(const std::string& source, const std::string& pattern, const std::vector<std::string>& skipped,
          const LoadAdvice& load)
      : load_(load),
        advice_{.source = source, .pattern = pattern.empty() ? "*" : pattern, .capture = "compare"},
        endpoint_(load(advice_).sources.at(0)),
        database_(db::connect(endpoint_, db::Purpose::kSource, {})),
        takes_all_(pattern.empty()) {
    if (takes_all_ && db::engine_of(endpoint_).spaces == db::Spaces::kSchemas) advice_.pattern = "*.*";
    for (const std::string& each : skipped) advice_.skipped[each] = "`init` was told so by --skip.";
  }

  SourceAdvice run() {
    skip_unfit_tables();
    choose_strategy();
    poll_stamped_tables();
    const std::vector<Plan> plans = plan(advice_);
    std::vector<std::string> fallen;
    for (const Plan& each : plans) {
      advice_.strategies[each.name] = each.strategy();
      if (each.fallback && !each.fallback->is_source_wide) fallen.push_back(each.name.text());
    }
    if (!fallen.empty()) {
      advice_.comments.push_back(fmt::format("These fall back for now, and `tailrace check` says why: {}.",
                                             daemon::list_briefly(fallen)));
    }
    offer_masks(plans);
    return std::move(advice_);
  }

 private:
  template <class Step>
  auto under(const SourceAdvice& trial, const Step& step) const {
    const config::Config config = load_(trial);
    return step(capture::SourceContext{config, config.sources.at(0), *database_, {}});
  }

  [[nodiscard]] std::vector<Plan> plan(const SourceAdvice& trial) const {
    return under(trial, capture::plan_tables);
  }

  [[nodiscard]] SourceAdvice advice_for(const StrategyKind& kind, bool creates_objects) const {
    SourceAdvice trial = advice_;
    trial.capture = kind.spec.name;
    trial.creates_objects = creates_objects || kind.tear_down == nullptr;
    return trial;
  }

  // What even `compare` cannot read, no strategy can.
  void skip_unfit_tables() {
    const std::vector<Plan> plans = plan(advice_);
    std::set<std::string> fit_spaces;
    for (const Plan& each : plans) {
      if (each.problem &&
          (each.problem->fault() == Fault::kTransient || !config::is_wildcard(advice_.pattern)))
        throw each.problem->within("table " + each.name.text());
      if (each.problem) continue;
      fit_spaces.insert(each.name.space);
      if (!each.schema.key.empty()) ++keyed_tables_;
    }
    if (fit_spaces.empty() && (!plans.empty() || !takes_all_)) {
      throw Error(Fault::kOperatorAction, "the source has no such table that this user may read",
                  "check the database in the url and --table, and grant the user SELECT");
    }
    for (const Plan& each : plans) {
      if (!each.problem) continue;
      // A schema that is closed to us as a whole would also keep its later tables from us.
      const bool is_closed = !each.info.in_default_space && !fit_spaces.contains(each.name.space);
      advice_.skipped.try_emplace(is_closed ? each.name.space + ".*" : each.name.text(),
                                  with_remedy(*each.problem));
    }
  }

  [[nodiscard]] Attempt attempt(const StrategyKind& kind, bool creates_objects) const {
    Attempt result;
    result.refusal = daemon::failure_of([&] {
      under(advice_for(kind, creates_objects), [&](const capture::SourceContext& context) {
        std::vector<Plan> plans = capture::plan_tables(context);
        result.served = capture::users_of(kind.spec.name, plans).size();
        // Planning asks a strategy about the server only if some table would use it.
        if (result.served == 0) kind.check(context, {});
      });
    });
    if (result.refusal && result.refusal->fault() == Fault::kTransient) throw Error(*result.refusal);
    return result;
  }

  [[nodiscard]] const StrategyKind* find_kind(
      const std::function<bool(const StrategyKind&)>& is_wanted) const {
    for (const StrategyKind& kind : capture::strategies()) {
      if (kind.serves(endpoint_.engine) && is_wanted(kind)) return &kind;
    }
    return nullptr;
  }

  void choose(const StrategyKind& kind, bool creates_objects) {
    advice_ = advice_for(kind, creates_objects);
    advice_.has_fallback = true;
    advice_.comments.insert(
        advice_.comments.begin(),
        {kind.reads_log
             ? "Read from the server's log: every change, in whole transactions, at the least cost."
             : "Triggers note the keys that change, at the cost of one more insert for each write.",
         "A table that cannot be captured so is compared each minute instead."});
  }

  // A pooler, or a rule of the server's, may refuse the connection that reads the log. No fallback covers
  // that.
  [[nodiscard]] std::optional<Error> connect_to_log(const StrategyKind& log) const {
    if (log.check_usable == nullptr) return std::nullopt;
    return daemon::failure_of([&] {
      under(advice_for(log, false),
            [&](const capture::SourceContext& context) { log.check_usable(context, nullptr); });
    });
  }

  bool choose_triggers() {
    const StrategyKind* const kind =
        find_kind([](const StrategyKind& each) { return each.spec.name == "trigger"; });
    if (kind == nullptr) return false;
    const Attempt triggers = attempt(*kind, true);
    if (triggers.refusal || 2 * triggers.served < keyed_tables_) return false;
    choose(*kind, true);
    return true;
  }

  void choose_triggers_or_compare() {
    if (choose_triggers()) return;
    advice_.comments.emplace(advice_.comments.begin(),
                             "Each table is read and compared, each minute unless `every` says otherwise.");
  }

  // The file asks for the log, so that it needs no edit once the administrator has acted.
  void offer_log(const StrategyKind& log) {
    choose(log, false);
    advice_.set_up_sql = under(advice_, capture::set_up_sql).sql;
    if (advice_.set_up_sql.empty()) return;
    advice_.comments.emplace_back(
        "That goes for every table until an administrator has run what `tailrace check --sql` prints.");
  }

  void choose_strategy() {
    const StrategyKind* const log = find_kind([](const StrategyKind& each) { return each.reads_log; });
    if (log == nullptr) {
      choose_triggers_or_compare();
      return;
    }
    const Attempt ours = attempt(*log, true);
    const Attempt provided = log->tear_down == nullptr ? ours : attempt(*log, false);
    const bool is_provided = !provided.refusal && (ours.refusal || provided.served > ours.served);
    const bool works = is_provided || (!ours.refusal && (ours.served > 0 || keyed_tables_ == 0));
    std::optional<Error> unreachable = connect_to_log(*log);
    // A missing privilege fails the connection too. Only if the remedy is another strategy can no grant help.
    if (!works && unreachable && unreachable->hint().find(kOtherStrategy) == std::string::npos)
      unreachable.reset();
    if (works && !unreachable) {
      choose(*log, !is_provided);
      return;
    }
    if (unreachable) {
      choose_triggers_or_compare();
    } else if (!choose_triggers()) {
      offer_log(*log);
      return;
    }
    if (const std::optional<Error>& obstacle = unreachable ? unreachable : ours.refusal)
      advice_.comments.push_back(fmt::format("Not {}: {}", log->spec.name, with_remedy(*obstacle)));
  }

  void poll_stamped_tables() {
    const std::unique_ptr<db::Activity> activity = database_->activity();
    for (const Plan& each : plan(advice_)) {
      if (each.problem || each.strategy() != "compare" || each.schema.key.empty() ||
          config::is_wildcard(entry_name(each)))
        continue;
      if (std::string column = stamp_column(*activity, each.info); !column.empty())
        advice_.stamped[entry_name(each)] = std::move(column);
    }
    if (advice_.stamped.empty()) return;
    for (const Plan& each : plan(advice_)) {
      if (each.problem) advice_.stamped.erase(entry_name(each));
    }
  }

  void offer_masks(const std::vector<Plan>& plans) {
    advice_.personal = find_personal_columns(*database_, plans);
    if (advice_.personal.empty()) return;
    SourceAdvice trial = advice_;
    trial.hides_personal = true;
    for (const Plan& each : plan(trial)) {
      if (!each.problem) continue;
      for (PersonalColumn& column : advice_.personal) {
        if (std::ranges::count(column.tables, each.name.text()) > 0) column.can_hide = false;
      }
    }
  }

  const LoadAdvice& load_;
  SourceAdvice advice_;
  config::Endpoint endpoint_;
  std::unique_ptr<db::Database> database_;
  bool takes_all_;
  std::size_t keyed_tables_ = 0;
};

}  // namespace

SourceAdvice advise(const std::string& source, const std::string& pattern,
                    const std::vector<std::string>& skipped, const LoadAdvice& load) {
  return Adviser(source, pattern, skipped, load).run();
}

}  // namespace tailrace::cli
