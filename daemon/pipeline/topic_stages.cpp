#include "daemon/pipeline/topic_stages.h"

#include <malloc.h>

#include "sinks/topic_loader/topic_loader.h"
#include "stream/checkpoint.h"

namespace tailrace::daemon {
namespace {

using Tallies = std::map<TableName, sinks::TopicLoader::Tally>;

// The stream has no events of such a source, but its catalog keeps the counts.
void store_tallies(stream::Stream& stream, const Tallies& tallies) {
  if (tallies.empty()) return;
  stream::Checkpoint checkpoint(stream, wall_clock());
  for (const auto& [name, tally] : tallies) {
    SchemaPtr schema = stream.catalog().newest(name);
    if (!schema) schema = stream.catalog().add({.name = name, .in_default_space = tally.in_default_space});
    stream::TableState& state = checkpoint.table(schema->table_id);
    for (const Label label : kLabels) state.counts[label] += tally.counts[label];
    state.reset_rows =
        state.counts[Label::kNew] - state.counts[Label::kDeleted];  // It has only a share of the rows.
  }
  checkpoint.commit(true);
}

}  // namespace

void watch_topics(const PipelineContext& context, Mode mode, const std::stop_token& stop) {
  for (unsigned round = 1;; ++round) {
    capture::CaptureStatus capture_status;
    for (const SchemaPtr& schema : context.stream.catalog().newest())
      capture_status.tables.push_back({.name = schema->name,
                                       .in_default_space = schema->in_default_space,
                                       .strategy = "topic",
                                       .fresh_until = wall_clock() + kMicrosPerHour});
    context.registry.report(capture_status);
    context.registry.save(context.stream, false);
    if (mode == Mode::kOnce) return;
    if (round % 10 == 0) malloc_trim(0);
    pause_for(std::chrono::seconds(1), stop);
  }
}

std::optional<Error> load_topics(const PipelineContext& context, const sinks::Route& route, Mode mode,
                                 bool counts_tables) {
  sinks::TopicLoader loader(route, context.stream, context.claims);
  for (bool was_at_end = false;;) {
    context.registry.edit(
        [&](StatusRegistry::View& view) { view.sinks[route.sink.name].busy_since = wall_clock(); });
    loader.load_some();
    const Tallies tallies = loader.take_tallies();
    if (counts_tables) store_tallies(context.stream, tallies);
    LabelCounts sum;
    for (const auto& [name, tally] : tallies) {
      for (const Label label : kLabels) sum[label] += tally.counts[label];
    }
    const sinks::TopicLoader::Standing standing = loader.standing();
    context.registry.count(route.sink.name, loader.take_replaced());
    context.registry.report(route.sink.name, sum, standing.stopped, standing.behind_since, standing.waiting);
    // The last records may have brought a barrier to its end, which the next round finds.
    const bool stays_at_end = was_at_end && standing.is_at_end;
    was_at_end = standing.is_at_end;
    if (mode == Mode::kFollow || !stays_at_end) continue;
    std::optional<Error> gravest;
    for (const auto& [partition, error] : standing.stopped)
      keep_graver(gravest, error.within(route.describe()));
    return gravest;
  }
}

}  // namespace tailrace::daemon
