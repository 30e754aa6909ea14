#include "verify/verifier.h"

#include <fmt/core.h>

#include <algorithm>
#include <list>

#include "base/text.h"
#include "capture/hiding/hiding.h"
#include "verify/comparison.h"

namespace tailrace::verify {
namespace {

using Comparisons = std::list<Comparison>;

std::set<TableName> tables_of(const std::vector<Comparison*>& some, bool with_reloaded) {
  std::set<TableName> names;
  for (const Comparison* each : some) {
    if (with_reloaded || !each->is_reloaded()) names.insert(each->plan().name);
  }
  return names;
}

std::vector<Comparison*> differing(Comparisons& all, bool only_loaded) {
  std::vector<Comparison*> found;
  for (Comparison& each : all) {
    if (each.differs() && (each.is_loaded() || !only_loaded)) found.push_back(&each);
  }
  return found;
}

// A source, one of its tables, or that table in one sink.
struct Scope {
  std::string source;
  std::string table;
  std::string sink;
  std::string route;  // How messages name the sink.

  [[nodiscard]] std::string place() const {
    const std::string first = route.empty() ? fmt::format("source \"{}\"", source) : route;
    return table.empty() ? first : fmt::format("{}: table {}", first, table);
  }
};

class Verifier {
 public:
  Verifier(daemon::Service& service, const daemon::Selection& selection, bool repairs,
           const std::function<void()>& meanwhile)
      : service_(service), selection_(selection), repairs_(repairs), meanwhile_(meanwhile) {}

  Report run() {
    for (daemon::SourceSupervisor* supervisor : service_.supervisors(selection_.source)) {
      passes({.source = supervisor->source().name}, [&] { verify_source(*supervisor); });
    }
    if (report_.error_status == 0) selection_.check_tables(planned_);
    return std::move(report_);
  }

 private:
  void list_passed_over(const Scope& scope, const std::string& what) {
    report_.passed_over.push_back({scope.source, scope.table, scope.sink, what});
  }

  void pass_over(const Scope& scope, const std::string& what) {
    list_passed_over(scope, what);
    report_.messages.push_back(fmt::format("{}: passed over: {}", scope.place(), what));
  }

  bool passes(const Scope& scope, const std::function<void()>& step) {
    try {
      step();
      return true;
    } catch (const Error& error) {
      list_passed_over(scope, fmt::format("all of it, because of an error: {}", error.what()));
      report_.messages.push_back(error.within(scope.place()).describe());
      report_.error_status = std::max(report_.error_status, daemon::exit_status(error.fault()));
      return false;
    }
  }

  static Scope scope_of(const daemon::SourceSupervisor& supervisor, const Comparison& each) {
    return {supervisor.source().name, each.plan().name.text(), each.sink().name,
            supervisor.route(each.sink()).describe()};
  }

  void verify_source(daemon::SourceSupervisor& supervisor) {
    Comparisons found = plan(supervisor);
    capture_reshaped(supervisor, found);
    compare(supervisor, found);
    Comparisons again;
    if (const std::vector<Comparison*> wrong = differing(found, false); repairs_ && !wrong.empty()) {
      repair(supervisor, wrong);
      for (const Comparison* each : wrong) again.emplace_back(supervisor, each->plan(), each->sink());
      compare(supervisor, again);
    }
    for (const Comparison& each : found) {
      const auto is_mended = [&](const Comparison& later) {
        return later.plan().name == each.plan().name && &later.sink() == &each.sink() && !later.differs();
      };
      report(supervisor, each, std::ranges::any_of(again, is_mended));
    }
  }

  Comparisons plan(daemon::SourceSupervisor& supervisor) {
    const std::unique_ptr<db::Database> database =
        db::connect(supervisor.source(), db::Purpose::kSource, service_.stop());
    Comparisons all;
    const capture::SourceContext context{service_.config(), supervisor.source(), *database, service_.stop()};
    std::vector<capture::Plan> plans = capture::plan_tables(context);
    capture::check_hiding(context, &supervisor.stream(), plans);
    for (const capture::Plan& table : plans) {
      planned_.push_back(std::make_shared<Schema>(
          Schema{.name = table.name, .in_default_space = table.info.in_default_space}));
      if (!selection_.names(table.name, table.info.in_default_space)) continue;
      if (table.problem) {
        passes({.source = supervisor.source().name, .table = table.name.text()},
               [&] { throw Error(*table.problem); });
        continue;
      }
      for (const config::Endpoint* sink : supervisor.sinks()) {
        if (selection_.names(*sink) && config::goes_to(table.options, *sink))
          all.emplace_back(supervisor, table, *sink);
      }
    }
    return all;
  }

  // A table that hides a column is not read until capture has accepted its present columns.
  void capture_reshaped(daemon::SourceSupervisor& supervisor, Comparisons& all) {
    std::vector<Comparison*> reshaped;
    for (Comparison& each : all) {
      const std::optional<stream::SourceTable> known =
          supervisor.stream().hidden().source_table(each.plan().name);
      const auto is_same = [](const auto& old, const auto& now) {
        return old.name == now.name && old.number == now.number;
      };
      if (known && known->hides_any() &&
          !std::ranges::equal(known->columns, each.plan().info.columns, is_same))
        reshaped.push_back(&each);
    }
    if (!reshaped.empty()) catch_up(supervisor, reshaped, true);
  }

  // Removes those that cannot be compared.
  void compare(daemon::SourceSupervisor& supervisor, Comparisons& all) {
    const auto fails = [&](Comparison& each) {
      return !passes(scope_of(supervisor, each), [&] { each.look(); });
    };
    all.remove_if([&](Comparison& each) {
      if (fails(each)) return true;
      if (!each.is_possible())
        pass_over(scope_of(supervisor, each), "the whole target, which holds events and not rows");
      return !each.is_possible();
    });
    if (differing(all, true).empty()) return;
    const Seq settled = catch_up(supervisor, differing(all, true));
    all.remove_if([&](Comparison& each) { return each.differs() && each.is_loaded() && fails(each); });
    if (differing(all, true).empty()) return;
    catch_up(supervisor, differing(all, true));
    for (Comparison* each : differing(all, true)) each->excuse(settled);
  }

  // What cannot be captured or loaded shows as a difference, and the error tells why.
  Seq catch_up(daemon::SourceSupervisor& supervisor, const std::vector<Comparison*>& some,
               bool with_reloaded = false) {
    const daemon::SourceSupervisor::Reached reached =
        supervisor.catch_up([names = tables_of(some, with_reloaded)](const TableName& name,
                                                                     bool) { return names.contains(name); },
                            meanwhile_);
    if (reached.error) report_.pipeline_error = reached.error;
    return reached.seq;
  }

  // A scan mends the row index if capture has missed something, and the index then mends the target.
  void repair(daemon::SourceSupervisor& supervisor, const std::vector<Comparison*>& wrong) {
    const daemon::SourceSupervisor::Turn turn(supervisor);
    std::map<const config::Endpoint*, std::vector<TableName>> by_sink;
    for (const Comparison* each : wrong) {
      by_sink[&each->sink()].push_back(each->plan().name);
      const SchemaPtr stored = turn.stream().catalog().newest(each->plan().name);
      if (stored) capture::request_scan(turn.stream(), stored->table_id);
    }
    std::optional<Error> error = turn.catch_up(
        [names = tables_of(wrong, true)](const capture::Plan& plan) { return names.contains(plan.name); });
    for (const auto& [sink, tables] : by_sink) keep_graver(error, turn.load(*sink, tables));
    if (error) report_.pipeline_error = error;
  }

  void report(const daemon::SourceSupervisor& supervisor, const Comparison& each, bool is_repaired) {
    report_.tables.push_back({.totals = {supervisor.source().name, each.plan().name.text(), each.counts()},
                              .sink = each.sink().name,
                              .in_flight = each.in_flight(),
                              .missing_columns = each.missing_columns(),
                              .is_repaired = is_repaired});
    const Scope scope = scope_of(supervisor, each);
    for (const std::string& omission : each.omissions()) pass_over(scope, omission);
    if (!each.differs()) return;
    report_.is_different = report_.is_different || !is_repaired;
    const std::vector<std::string> examples = each.examples();
    report_.messages.push_back(fmt::format("{}: {}{}{}", scope.place(), is_repaired ? "repaired" : "differs",
                                           examples.empty() ? "" : ": ", join(examples)));
    if (each.held_deletes() == 0 || is_repaired) return;
    report_.has_held_deletes = true;
    report_.messages.push_back(fmt::format(
        "  hint: max_deletes holds {} deletes back; if those rows are really gone, run `tailrace resync "
        "--allow-deletes` with --table and this table",
        each.held_deletes()));
  }

  daemon::Service& service_;
  const daemon::Selection& selection_;
  bool repairs_;
  const std::function<void()>& meanwhile_;
  Report report_;
  std::vector<SchemaPtr> planned_;  // With only their names.
};

}  // namespace

Report compare_targets(daemon::Service& service, const daemon::Selection& selection, bool repairs,
                       const std::function<void()>& meanwhile) {
  return Verifier(service, selection, repairs, meanwhile).run();
}

}  // namespace tailrace::verify
