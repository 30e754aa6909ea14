// `tailrace check`: the file, then each source and its tables, then each sink and its targets.

#include <fmt/core.h>

#include <algorithm>

#include "capture/evolution.h"
#include "daemon/commands.h"
#include "daemon/pipeline.h"
#include "daemon/service.h"
#include "model/text.h"
#include "sinks/record.h"

namespace tailrace::daemon {
namespace {

class Checker {
 public:
  explicit Checker(const config::Config& config) : config_(config) {}

  int run() {
    for (const config::Endpoint& source : config_.sources) check_source(source);
    if (rows_.size() > 1) print_result(format_table(rows_));
    for (const std::string& message : messages_) fmt::print(stderr, "{}\n", message);
    if (gravest_) return exit_status(*gravest_);
    fmt::print(stderr, "no problems found\n");
    return 0;
  }

 private:
  struct Listed {
    capture::Plan plan;
    std::vector<std::string> targets;
  };

  // Returns false, and notes the error, if `step` throws one.
  bool passes(const std::string& place, const std::function<void()>& step) {
    try {
      step();
      return true;
    } catch (const Error& error) {
      messages_.push_back(error.within(place).describe());
      gravest_ = std::max(gravest_.value_or(Fault::kPassing), error.fault());
      return false;
    }
  }

  void check_source(const config::Endpoint& source) {
    const std::string place = fmt::format("source \"{}\"", source.name);
    std::unique_ptr<stream::Stream> stream;
    std::vector<Listed> tables;
    passes(place, [&] {
      stream = read_stream(config_, source.name);
      const std::unique_ptr<db::Database> database = db::connect(source, db::Purpose::kSource, {});
      if (const std::string advice = database->source_advice(); !advice.empty()) {
        messages_.push_back(fmt::format("{}: note: {}", place, advice));
      }
      const std::vector<capture::Plan> plans = capture::plan_tables({config_, source, *database, {}});
      if (plans.empty()) messages_.push_back(place + ": note: no table is selected");
      for (capture::Plan plan : plans) {
        const std::string table_place = fmt::format("{}: table {}", place, plan.name.text());

        if (passes(table_place, [&] { check_table(*database, plan, stream.get(), table_place); }))
          tables.push_back({std::move(plan)});
      }
    });
    for (const config::Endpoint& sink : config_.sinks) {
      if (feeds(config_, source, sink)) check_sink({config_, source, sink, {}}, stream.get(), tables);
    }
    for (const Listed& table : tables) {
      rows_.push_back({source.name, table.plan.name.text(), table.plan.strategy(),
                       table.plan.schema.key.empty() ? "-" : join(table.plan.schema.key_names()),
                       table.targets.empty() ? "-" : join(table.targets)});
    }
  }

  void check_table(db::Database& database, capture::Plan& plan, const stream::Stream* stream,
                   const std::string& place) {
    if (plan.problem) throw Error(*plan.problem);
    database.reader(plan.info, plan.schema)->read_where("LIMIT 0", [](std::string_view) { return false; });
    if (const SchemaPtr stored = stream == nullptr ? nullptr : stream->catalog().newest(plan.name)) {
      plan.schema = capture::evolve(*stored, plan, database, *stream);
      const std::string change = capture::describe_change(*stored, plan.schema);
      if (!change.empty()) plan.notes.push_back("since the last run, " + change);
    }
    for (const std::string& note : plan.notes) messages_.push_back(fmt::format("{}: note: {}", place, note));
    if (!plan.schema.key.empty() && !plan.info.is_unique(plan.schema.key_names(), false)) {
      messages_.push_back(place +
                          ": note: no unique index covers the key, so each scan checks it and sorts the "
                          "table once per chunk");
    }
  }

  void check_sink(const sinks::Route& route, const stream::Stream* stream, std::vector<Listed>& tables) {
    const std::string place = fmt::format("sink \"{}\"", route.sink.name);
    passes(place, [&] {
      const std::unique_ptr<sinks::Sink> sink = sinks::connect(route, sinks::Intent::kCheck);
      const std::optional<Mark> mark = sink->peek();
      if (mark) sinks::check_mark(*mark, stream);
      for (Listed& table : tables) {
        const capture::Plan& plan = table.plan;
        if (!config::goes_to(plan.options, route.sink)) continue;
        const TableName target = sink->target(plan.schema, plan.options);
        table.targets.push_back(target.table.empty() ? route.sink.name
                                                     : route.sink.name + ":" + target.text());
        passes(fmt::format("{}: table {}", place, plan.name.text()), [&] {
          claims_.claim(route, *sink, plan.schema, plan.options, target);
          static_cast<void>(
              sinks::assess(route, *sink, plan.schema, plan.options, stream, mark ? mark->seq : 0));
        });
      }
    });
  }

  const config::Config& config_;
  sinks::Claims claims_;
  std::vector<std::vector<std::string>> rows_ = {{"source", "table", "capture", "key", "targets"}};
  std::vector<std::string> messages_;
  std::optional<Fault> gravest_;
};

}  // namespace

int check_command(const std::string& file) {
  return Checker(load_config(file, config::Secrets::kRead)).run();
}

}  // namespace tailrace::daemon
