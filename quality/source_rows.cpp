#include "quality/source_rows.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "capture/hiding/hiding.h"
#include "capture/scan/rate_limiter.h"
#include "daemon/state_folder.h"
#include "model/row.h"

namespace tailrace::quality {
namespace {

// These commands need only the source, so a user to whom the state folder is closed may run them.
std::unique_ptr<stream::Stream> stream_if_allowed(const config::Config& config, const std::string& source) {
  if (access(daemon::streams_folder(config.state_dir).c_str(), R_OK | X_OK) != 0) return nullptr;
  return daemon::read_stream(config, source);
}

}  // namespace

void SourceTable::each_row(std::uint64_t most, const Visit& visit) const {
  constexpr std::uint64_t kPageRows = 50'000;
  std::optional<transform::Evaluator> evaluator;
  if (plan.transform) evaluator.emplace(plan.transform).read_references(context.database);
  transform::Outcome plain;
  capture::RateLimiter rate_limiter(context.source.options);
  const Instant now = wall_clock();
  std::uint64_t rows = 0;
  std::string last_key;
  const auto take = [&](std::string_view row) {
    if (!evaluator) plain.row = row;
    visit(row, evaluator ? evaluator->apply(row, now) : plain);
    last_key.clear();
    project_row(row, plan.schema.key, last_key);
    return ++rows < most;
  };
  const std::unique_ptr<db::TableReader> reader = context.database.reader(plan.info, plan.schema);
  // Pages would pass over the twins of a key, which are worth knowing of.
  const std::vector<std::string> key = plan.schema.key_names();
  if (key.empty() || !plan.info.is_unique(key, false) || plan.info.any_nullable(key)) {
    reader->read_first(most, {}, take);
    return;
  }
  for (std::uint64_t goal = 0; rows == goal && rows < most;) {
    pause_for(rate_limiter.ready_at() - Clock::now(), context.stop);
    const auto limit = std::min<std::uint64_t>({kPageRows, most - rows, rate_limiter.burst()});
    const Clock::time_point began = Clock::now();
    goal += limit;
    reader->read_page({.after = std::string(last_key), .limit = limit}, take);
    rate_limiter.spend(limit, began);
  }
}

std::vector<Error> each_source_table(config::Config config, const daemon::Selection& selection,
                                     bool takes_keyless, const std::function<void(const SourceTable&)>& visit,
                                     const std::stop_token& stop) {
  selection.check_names(config);
  for (config::TableEntry& entry : config.tables) {
    if (takes_keyless)
      entry.options.set("capture", {.place = entry.options.place("capture"), .text = "reload"});
  }
  std::vector<Error> errors;
  const auto guarded = [&](const std::string& place, const std::function<void()>& step) {
    try {
      step();
    } catch (const Error& error) {
      errors.push_back(error.within(place));
    }
  };
  std::vector<SchemaPtr> known;
  for (const config::Endpoint& source : config.sources) {
    if (source.reads_topics() || !selection.names_source(source)) continue;
    guarded(fmt::format(R"(source "{}")", source.name), [&] {
      const std::unique_ptr<db::Database> database = db::connect(source, db::Purpose::kSource, stop);
      const capture::SourceContext context{config, source, *database, stop};
      std::vector<capture::Plan> plans = capture::describe_tables(context);
      capture::check_hiding(context, stream_if_allowed(config, source.name).get(), plans);
      for (const capture::Plan& plan : plans) {
        known.push_back(std::make_shared<Schema>(
            Schema{.name = plan.name, .in_default_space = plan.info.in_default_space}));
        if (!selection.names(plan.name, plan.info.in_default_space)) continue;
        guarded(fmt::format(R"(source "{}": table {})", source.name, plan.name.text()), [&] {
          if (plan.problem) throw Error(*plan.problem);
          visit({context, plan});
        });
      }
    });
  }
  if (errors.empty()) selection.check_tables(known);
  return errors;
}

}  // namespace tailrace::quality
