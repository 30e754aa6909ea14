// `tailrace resync`.

#include <fmt/core.h>

#include <algorithm>

#include "api/commands.h"
#include "api/counts.h"
#include "base/log.h"
#include "daemon/scoped_metadata.h"
#include "sinks/delivery/rewind.h"
#include "sinks/delivery/target_state.h"
#include "stream/checkpoint.h"

namespace tailrace::api {
namespace {

// Until its next scan ends, no target is backfilled from the index.
void doubt_index(stream::Stream& stream) {
  stream::Checkpoint checkpoint(stream, wall_clock());
  for (const SchemaPtr& schema : stream.catalog().newest())
    checkpoint.table(schema->table_id).is_complete = false;
  checkpoint.commit(false);
}

// Makes the sinks ours that were loaded from a lost or later state, and returns the others.
std::vector<const config::Endpoint*> take_over_sinks(const SourceSupervisor& supervisor,
                                                     stream::Stream& stream) {
  std::vector<const config::Endpoint*> ours;
  std::vector<const config::Endpoint*> others;
  Seq highest = 0;
  const auto with_sink = [&](const config::Endpoint& endpoint, sinks::Intent intent,
                             const std::function<void(sinks::Sink&)>& use) {
    try {
      use(*sinks::connect(supervisor.route(endpoint), intent));
    } catch (const Error& error) {
      throw error.within(supervisor.route(endpoint).describe());
    }
  };
  for (const config::Endpoint* endpoint : supervisor.sinks()) {
    with_sink(*endpoint, sinks::Intent::kCheck, [&](sinks::Sink& sink) {
      const std::optional<StreamOffset> offset = sink.peek();
      if (offset) highest = std::max(highest, sinks::furthest(sink, offset->seq));
      const bool is_ours = !offset || (stream.judge(*offset) == stream::OffsetRelation::kOurs &&
                                       sinks::furthest(sink, offset->seq) <= stream.log().head().whole);
      (is_ours ? ours : others).push_back(endpoint);
    });
  }
  if (others.empty()) return ours;
  doubt_index(stream);
  const stream::Head head = stream.log().head();
  // A backfill has the number of the head, which no row of a history may have had.
  if (highest >= head.whole) stream.log().skip_to(std::max(highest, head.last) + 1, wall_clock());
  for (const config::Endpoint* endpoint : others) {
    with_sink(*endpoint, sinks::Intent::kLoad, [&](sinks::Sink& sink) { sinks::take_over(sink, stream); });
    log::info(supervisor.route(*endpoint).describe() +
              ": taken over; its targets are compared once the source is read");
  }
  return ours;
}

void report_pauses(const SourceSupervisor& supervisor, const sinks::Pauses& pauses,
                   const std::vector<TableName>& tables, Reply& reply) {
  for (const TableName& table : tables) {
    if (pauses.has_table(table))
      reply.qualify(fmt::format("table {} is paused, and is scanned once it is resumed", table.text()));
  }
  for (const config::Endpoint* sink : supervisor.sinks()) {
    const auto is_paused = [&](const TableName& table) {
      return !pauses.has_table(table) && (pauses.has_sink(sink->name) || pauses.has_table(table, sink->name));
    };
    if (std::ranges::any_of(tables, is_paused))
      reply.qualify(supervisor.route(*sink).describe() +
                    ": what is paused gets its differences once it is resumed");
  }
}

void resync_source(SourceSupervisor& supervisor, const ResyncRequest& request, Reply& reply) {
  const SourceSupervisor::Turn turn(supervisor);
  stream::Stream& stream = turn.stream();
  const stream::DeleteGuard::Release release(
      stream.catalog().delete_guard(), [&](const TableName& name, bool in_default_space) {
        return request.allow_deletes && request.names(name, in_default_space);
      });
  const sinks::Pauses pauses = sinks::Pauses::load(stream);
  std::vector<TableName> tables;
  for (const SchemaPtr& schema : stream.catalog().newest()) {
    if (!request.names(schema->name, schema->in_default_space)) continue;
    capture::request_scan(stream, schema->table_id);
    tables.push_back(schema->name);
  }
  report_pauses(supervisor, pauses, tables, reply);
  if (!request.tables.empty()) {
    if (tables.empty()) return;
    reply.fail(
        turn.catch_up([&](const capture::Plan& plan) { return std::ranges::count(tables, plan.name) > 0; }));
    if (!request.allow_deletes) return;
    // It may be a repair whose deletes were held.
    for (const config::Endpoint* sink : supervisor.sinks()) {
      if (!pauses.has_sink(sink->name)) reply.fail(turn.load(*sink, tables));
    }
    return;
  }
  const std::vector<const config::Endpoint*> ours = take_over_sinks(supervisor, stream);
  const daemon::ScopedMetadata to_take_over(stream, capture::kTakeOverKey, true);
  reply.fail(turn.catch_up());
  for (const config::Endpoint* sink : ours) reply.fail(turn.load(*sink, tables));
}

}  // namespace

Reply execute(const ResyncRequest& request, const Call& call) {
  request.check_tables(daemon::tables_in(call.service.supervisors(request.source)));
  const std::vector<daemon::TableCounts> before = call.service.counts();
  Reply reply;
  for (SourceSupervisor* supervisor : call.service.supervisors(request.source))
    resync_source(*supervisor, request, reply);
  const auto is_meant = [&](const TableName& name, bool is_usual) { return request.names(name, is_usual); };
  call.output(format_counts(call.service.counts(before, request.source, is_meant), call.json));
  return reply;
}

}  // namespace tailrace::api
