#include "daemon/inspection.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "capture/fallback.h"
#include "capture/hiding/hiding.h"
#include "capture/schema/evolution.h"
#include "capture/setup/forecast.h"
#include "capture/setup/warnings.h"
#include "config/values.h"
#include "daemon/pipeline/pipeline_context.h"
#include "daemon/unfit_sampler.h"
#include "kafka/client/client.h"
#include "model/row_id.h"
#include "sinks/capabilities.h"
#include "sinks/delivery/left_behind.h"
#include "sinks/delivery/target_prefetch.h"
#include "sinks/delivery/target_state.h"
#include "sinks/hiding/target_hiding.h"
#include "sinks/hiding/views_on_copies.h"
#include "sinks/naming/notes.h"
#include "sinks/naming/table_naming.h"
#include "sinks/topic_loader/forecast.h"
#include "transform/reference.h"

namespace tailrace::daemon {
namespace {

// The source's columns that the emitted version does not copy.
std::vector<std::string> columns_left_out(const capture::Plan& plan, const Schema& emitted) {
  std::vector<std::string> names = plan.info.column_names();
  for (const Column& column : emitted.columns) {
    if (!sinks::is_mask(column)) std::erase(names, sinks::source_name(column));
  }
  return names;
}

class Checker {
 public:
  Checker(const config::Config& config, const Selection& selection, InspectFor purpose,
          const OpenStream& open_stream, std::stop_token stop)
      : config_(config),
        selection_(selection),
        purpose_(purpose),
        open_stream_(open_stream),
        stop_(std::move(stop)) {}

  Inspection run() {
    for (const config::Endpoint& source : config_.sources) {
      if (!selection_.names_source(source)) continue;
      source.reads_topics() ? check_topics(source) : check_source(source);
    }
    return std::move(found_);
  }

 private:
  struct Listed {
    capture::Plan plan;
    Schema emitted;
    std::string identity;
    std::vector<std::string> targets;
  };

  // Returns false, and records the error, if `step` throws one.
  bool passes(const Subject& place, const std::function<void()>& step) {
    try {
      step();
      return true;
    } catch (const Error& error) {
      found_.findings.push_back({.subject = place, .text = error.describe()});
      found_.problems.push_back({place.text(), error});
      return false;
    }
  }

  bool table_passes(const Subject& place, const std::function<void()>& step) {
    if (passes(place, step)) return true;
    found_.problems.back().concerns_table = true;
    return false;
  }

  void note(const Subject& place, std::string text) {
    found_.findings.push_back({.subject = place, .text = std::move(text), .is_note = true});
  }

  void report(const Subject& place, const sinks::TargetHiding::Findings& findings) {
    for (const std::string& text : findings.notes) note(place, text);
    for (const Error& problem : findings.problems) passes(place, [&] { throw Error(problem); });
  }

  void check_source(const config::Endpoint& source) {
    const Subject place{fmt::format("source \"{}\"", source.name)};
    std::shared_ptr<const stream::Stream> stream;
    std::vector<Listed> tables;
    selected_.reset();
    passes(place, [&] {
      stream = open_stream_(source.name);
      const std::unique_ptr<db::Database> database = db::connect(source, db::Purpose::kSource, stop_);
      if (const std::string advice = database->source_advice(); !advice.empty()) note(place, advice);
      const capture::SourceContext context{config_, source, *database, stop_};
      std::vector<capture::Plan> plans = capture::plan_tables(context);
      capture::check_fallbacks(stream.get(), plans);
      capture::check_hiding(context, stream.get(), plans);
      selected_.emplace();
      for (const capture::Plan& plan : plans) {
        selected_->insert(plan.name);
        found_.known.push_back(std::make_shared<Schema>(
            Schema{.name = plan.name, .in_default_space = plan.info.in_default_space}));
      }
      std::erase_if(plans, [&](const capture::Plan& plan) {
        return !selection_.names(plan.name, plan.info.in_default_space);
      });
      for (const std::string& warning : capture::find_warnings(context, plans)) note(place, warning);
      // A reload must neither wait for reads of whole tables, nor fail for what the daemon already reports.
      if (purpose_ == InspectFor::kCheck) capture::foresee_refusals(context, plans, stream.get());
      if (plans.empty()) note(place, "no table is selected");
      const db::CatalogCache::Scope cached(database->cache());
      const std::set<TableName> readable = find_readable(*database, plans);
      for (capture::Plan& plan : plans) {
        const Subject table_place{place.endpoint, plan.name.text()};
        Schema emitted;
        const auto check = [&] {
          check_readable(*database, plan, readable);
          emitted = check_table(*database, plan, stream.get(), table_place);
        };
        if (table_passes(table_place, check))
          tables.push_back({plan, std::move(emitted), database->identify(plan.name)});
      }
    });
    for (const config::Endpoint* sink : sinks_of(config_, source)) {
      if (selection_.names(*sink)) check_sink({config_, source, *sink, stop_}, stream.get(), tables);
    }
    for (const Listed& table : tables) {
      found_.tables.push_back(
          {source.name, table.plan.name.text(), table.plan.strategy(),
           table.emitted.key.empty() || is_numbered(table.emitted) ? "-" : join(table.emitted.key_names()),
           table.targets.empty() ? "-" : join(table.targets)});
    }
  }

  void check_topics(const config::Endpoint& source) {
    const Subject place{fmt::format("source \"{}\"", source.name)};
    std::map<std::string, int> topics;
    passes(place, [&] {
      topics = kafka::Client(source, kafka::Client::Role::kProducer, {}, {}, stop_).topics();
      for (const std::string& pattern : source.options.names("topics")) {
        const std::size_t listed = found_.tables.size();
        for (const auto& [name, partitions] : topics) {
          if (config::matches(pattern, name))
            found_.tables.push_back(
                {source.name, name, fmt::format("{} partition(s)", partitions), "-", "-"});
        }
        if (found_.tables.size() == listed) note(place, fmt::format(R"(no topic matches "{}" yet)", pattern));
      }
    });
    for (const config::Endpoint* sink : sinks_of(config_, source)) {
      const sinks::Route route{config_, source, *sink, stop_};
      const Subject sink_place{fmt::format("sink \"{}\"", sink->name)};
      passes(sink_place, [&] {
        sinks::connect(route, sinks::Intent::kCheck)->peek();
        // A reload must take effect, also if a table then waits.
        if (purpose_ == InspectFor::kCheck)
          report(sink_place, {.problems = sinks::foresee_topic_refusals(route, topics, claims_)});
      });
    }
  }

  void check_lookups(db::Database& database, const transform::TransformPlan& transform,
                     const Subject& place) {
    for (const transform::Lookup& lookup : transform.lookups) {
      transform::Reference reference(transform, lookup);
      std::pair<std::string, std::string> rows(place.endpoint, reference.signature());
      if (sound_lookups_.contains(rows)) continue;
      reference.read(database);
      sound_lookups_.insert(std::move(rows));
    }
  }

  // It tries all tables in one round trip.
  static std::set<TableName> find_readable(db::Database& database, const std::vector<capture::Plan>& plans) {
    std::vector<TableName> names;
    std::vector<std::string> selects;
    for (const capture::Plan& plan : plans) {
      if (plan.problem) continue;
      names.push_back(plan.name);
      selects.push_back(database.dialect().limited(
          fmt::format("SELECT {} FROM {} t", database.quote_all(plan.schema.column_names(), "t."),
                      database.from(plan.info)),
          0));
    }
    const std::vector<std::optional<db::TextRows>> results = database.query_each(selects);
    std::set<TableName> readable;
    for (std::size_t at = 0; at < names.size(); ++at) {
      if (results[at]) readable.insert(names[at]);
    }
    return readable;
  }

  // For a table that was not found readable, a read of its own tells what is wrong.
  static void check_readable(db::Database& database, const capture::Plan& plan,
                             const std::set<TableName>& readable) {
    if (plan.problem) throw Error(*plan.problem);
    const std::unique_ptr<db::TableReader> reader = database.reader(plan.info, plan.schema);
    if (!readable.contains(plan.name)) reader->read_first(0, {}, [](std::string_view) { return false; });
  }

  // Returns what it would emit.
  Schema check_table(db::Database& database, capture::Plan& plan, const stream::Stream* stream,
                     const Subject& place) {
    if (plan.transform) check_lookups(database, *plan.transform, place);
    Schema emitted = plan.emitted();
    if (const SchemaPtr stored = stream == nullptr ? nullptr : stream->catalog().newest(plan.name)) {
      emitted = capture::evolve(*stored, plan, database, *stream);
      const std::string change = capture::describe_change(*stored, emitted);
      if (!change.empty()) plan.notes.push_back("since the last run, " + change);
    }
    if (plan.fallback)
      note(plan.fallback->is_source_wide ? Subject{place.endpoint} : place, capture::describe_fallback(plan));
    for (const std::string& text : plan.notes) note(place, text);
    if (!plan.schema.key.empty() && !plan.info.is_unique(plan.schema.key_names(), false)) {
      note(place,
           "no unique index covers the key, so each scan checks it and sorts the table once per chunk");
    }
    return emitted;
  }

  // A target's name may depend on those of the other tables.
  static void introduce_tables(sinks::Sink& sink, const stream::Stream* stream,
                               const std::vector<Listed>& tables) {
    if (stream != nullptr) sinks::introduce_tables(sink, *stream);
    if (const auto* const naming = sinks::capability<sinks::TableNaming>(sink)) {
      for (const Listed& table : tables) naming->introduce(table.emitted);
    }
  }

  static std::vector<sinks::ConfiguredTable> going_to(const config::Endpoint& sink,
                                                      const std::vector<Listed>& tables) {
    std::vector<sinks::ConfiguredTable> found;
    for (const Listed& table : tables) {
      if (config::goes_to(table.plan.options, sink)) found.push_back({&table.emitted, table.plan.options});
    }
    return found;
  }

  void check_sink(const sinks::Route& route, const stream::Stream* stream, std::vector<Listed>& tables) {
    const Subject place{fmt::format("sink \"{}\"", route.sink.name)};
    passes(place, [&] {
      const std::unique_ptr<sinks::Sink> sink = sinks::connect(route, sinks::Intent::kCheck);
      const std::optional<StreamOffset> offset = sink->peek();
      if (offset) sinks::check_offset(*offset, stream);
      const Seq loaded = offset ? offset->seq : 0;
      introduce_tables(*sink, stream, tables);
      UnfitSampler sampler(route);
      sinks::TargetPrefetch prefetch(*sink);
      prefetch.add(going_to(route.sink, tables));
      std::set<std::string> captured;
      for (const Listed& table : tables) captured.insert(table.identity);
      for (Listed& table : tables) {
        const capture::Plan& plan = table.plan;
        if (!config::goes_to(plan.options, route.sink)) continue;
        const TableName target = sink->target(table.emitted, plan.options);
        table.targets.push_back(target.table.empty() ? route.sink.name
                                                     : route.sink.name + ":" + target.text());
        const Subject table_place{place.endpoint, plan.name.text()};
        table_passes(table_place, [&] {
          if (captured.contains(sink->identify(target)))
            throw plan.options.error(
                "target", fmt::format("target {} is a captured table of the source", target.text()),
                "check the sink's url, or choose another target");
          claims_.claim(route, *sink, table.emitted, plan.options, target);
          const sinks::AssessedTable assessed =
              sinks::assess(route, *sink, table.emitted, plan.options, stream, loaded);
          check_types(route, *sink, assessed.spec, table_place);
          if (purpose_ == InspectFor::kCheck) report(table_place, sampler.sample(*sink, plan, assessed.spec));
          report(table_place, {.notes = sinks::describe_names(route, *sink, assessed.spec, plan.options)});
          check_hidden_values(route, *sink, assessed, table, stream, loaded, table_place);
        });
      }
      if (stream != nullptr) report(place, {.notes = left_behind(route, *sink, *stream)});
    });
  }

  [[nodiscard]] std::vector<std::string> left_behind(const sinks::Route& route, sinks::Sink& sink,
                                                     const stream::Stream& stream) const {
    if (!selected_) return {};
    return sinks::find_left_behind(route, sink, stream.catalog(), [&](const Schema& old) {
      return selected_->contains(old.name) || !selection_.names(old.name, old.in_default_space);
    });
  }

  // A reload that hides a column must take effect, also if a target then waits.
  void check_hidden_values(const sinks::Route& route, sinks::Sink& sink, const sinks::AssessedTable& assessed,
                           const Listed& table, const stream::Stream* stream, Seq loaded,
                           const Subject& place) {
    if (purpose_ != InspectFor::kCheck) return;
    report(place, sinks::TargetHiding(route, sink, assessed, table.plan.options, stream, loaded)
                      .inspect(columns_left_out(table.plan, table.emitted)));
    report(place, {.notes = sinks::describe_views_on_copies(route, sink, assessed.spec)});
  }

  void check_types(const sinks::Route& route, sinks::Sink& sink, const sinks::TargetSpec& spec,
                   const Subject& place) {
    const std::vector<sinks::Mapping> mappings = sinks::map_types(sink, spec);
    for (std::size_t at = 0; at < mappings.size(); ++at) {
      const Column& column = spec.schema->columns[at];
      found_.types.push_back({route.source.name, spec.schema->name.text(), column.name, column.type.declared,
                              route.sink.name, mappings[at].type});
      if (!mappings[at].is_narrower) continue;
      note(
          {place.endpoint, place.table, column.name},
          fmt::format(
              R"(column "{}" is {} in the source but {} in the target; a value that does not fit is rejected)",
              column.name, column.type.declared, mappings[at].type));
    }
  }

  const config::Config& config_;
  const Selection& selection_;
  InspectFor purpose_;
  const OpenStream& open_stream_;
  std::stop_token stop_;
  sinks::TargetClaims claims_;
  std::optional<std::set<TableName>> selected_;  // In the present source, if its catalog could be read.
  std::set<std::pair<std::string, std::string>> sound_lookups_;  // Each source and signature is read once.
  Inspection found_;
};

std::vector<std::string> table_problems(const Inspection& found) {
  std::vector<std::string> messages;
  for (const Inspection::Problem& problem : found.problems) {
    if (problem.concerns_table) messages.push_back(problem.error.within(problem.place).describe());
  }
  return messages;
}

}  // namespace

// A table's definition, its stored versions, the sink's metadata and the target are read one after another.
// If a daemon loads a migration meanwhile, they contradict each other. So a problem counts once two looks
// agree.
Inspection inspect(const config::Config& config, const Selection& selection, InspectFor purpose,
                   const OpenStream& open_stream, const std::stop_token& stop) {
  constexpr int kMostLooks = 5;
  std::vector<std::string> earlier;
  for (int look = 1;; ++look) {
    Inspection found = Checker(config, selection, purpose, open_stream, stop).run();
    std::vector<std::string> problems = table_problems(found);
    if (problems.empty() || problems == earlier || look == kMostLooks) return found;
    earlier = std::move(problems);
  }
}

}  // namespace tailrace::daemon
