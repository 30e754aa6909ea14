// `tailrace quarantine`.

#include "sinks/quarantine/quarantine.h"

#include <fmt/core.h>

#include <set>

#include "api/commands.h"
#include "api/commands/filter.h"
#include "api/commands/held_rows.h"
#include "base/text.h"
#include "model/json.h"
#include "sinks/delivery/pauses.h"

namespace tailrace::api {
namespace {

using sinks::Quarantined;
using QuarantineAction = QuarantineRequest::Action;

constexpr std::uint64_t kMostListed = 100'000;
constexpr std::string_view kOnlyWaits = "it waits behind an earlier version of its row";

Json json_of_bytes(std::string_view bytes) {
  return is_utf8(bytes) ? Json(bytes) : JsonObject{{"hex", to_hex(bytes)}}.spaced("");
}

// With no schema, it is a record of a topic, as it came.
struct Listed {
  const std::string& source;
  const std::string& sink;
  const Schema& schema;
  const Event& event;
  std::string_view error;

  [[nodiscard]] Json json() const {
    const JsonObject rejection{{"sink", sink}, {"error", error}};
    if (schema.id == 0) {
      return JsonObject{{"source", source},
                        {"position", event.origin.position},
                        {"key", json_of_bytes(event.key)},
                        {"value", json_of_bytes(event.after)}}
          .add(rejection)
          .spaced("");
    }
    std::string object;
    EventJson(source, schema).put(object, event);
    return rejection.appended_to(object);
  }

  [[nodiscard]] std::vector<std::string> cells() const {
    if (schema.id == 0)
      return {source, sink, std::string(event.origin.position), "-", "-", "-", std::string(error)};
    return {source,
            sink,
            schema.name.text(),
            std::to_string(event.seq),
            std::string(label_name(event.label)),
            event.key.empty() ? "-" : schema.describe_key(event.key),
            std::string(error)};
  }
};

class QuarantineCommand {
 public:
  QuarantineCommand(Service& service, const QuarantineRequest& request)
      : service_(service),
        request_(request),
        filter_(request, request.key),
        seq_(parse_number<Seq>(request.seq)) {
    if (!request.seq.empty() && !seq_)
      throw Error(Fault::kConfig, "--seq is no event's number",
                  "give a seq that `tailrace quarantine` lists");
    filter_.check(daemon::tables_in(service.supervisors(request.source)), true);
  }

  [[nodiscard]] Reply list(const Call& call) const {
    constexpr std::size_t kChunkBytes = std::size_t{64} << 10U;
    std::vector<std::vector<std::string>> rows = {
        {"source", "sink", "table", "seq", "label", "key", "error"}};
    StreamedJsonArray array;
    std::uint64_t count = 0;
    const std::size_t most = parse_limit(request_.limit, SIZE_MAX);
    const auto add = [&](const auto& listed) {
      if (call.json && count < most) {
        array.add(listed.json());
        if (array.pending_bytes() >= kChunkBytes) call.output(array.take());
      } else if (!call.json && count < kMostListed) {
        rows.push_back(listed.cells());
      }
      ++count;
    };
    for (const SourceSupervisor* supervisor : service_.supervisors(request_.source))
      each_held(*supervisor, request_, filter_, add);
    each_route([&](SourceSupervisor& supervisor, const config::Endpoint& sink) {
      each_entry(supervisor, sink, [&](std::string_view, const Schema& schema, const Quarantined& entry) {
        add(Listed{supervisor.source().name, sink.name, schema, entry.event,
                   entry.error.empty() ? kOnlyWaits : entry.error});
      });
    });
    if (call.json || count > 0) call.output(call.json ? array.finish() : format_table(rows));
    Reply reply;
    reply.say(fmt::format("{} row(s) are in quarantine", count));
    if (count > kMostListed && !call.json)
      reply.say(fmt::format("these are the first {}; --json lists all", kMostListed));
    return reply;
  }

  [[nodiscard]] Reply retry_or_drop() const {
    if (seq_) check_one_source();
    Reply reply;
    for (SourceSupervisor* supervisor : service_.supervisors(request_.source))
      retry_or_drop_held(*supervisor, request_, filter_, reply);
    each_route([&](SourceSupervisor& supervisor, const config::Endpoint& sink) {
      if (count(supervisor, sink) > 0) retry_or_drop_rejected(supervisor, sink, reply);
    });
    if (reply.messages.empty()) reply.qualify("no such rows are in quarantine");
    return reply;
  }

 private:
  // Each source numbers its own events.
  void check_one_source() const {
    std::set<std::string> sources;
    each_route([&](SourceSupervisor& supervisor, const config::Endpoint& sink) {
      if (count(supervisor, sink) > 0) sources.insert(enclose(supervisor.source().name, '"'));
    });
    if (sources.size() > 1)
      throw Error(Fault::kConfig,
                  fmt::format("--seq {} names an event of each of the sources {}", request_.seq,
                              join({sources.begin(), sources.end()})),
                  "name one with --source");
  }

  void retry_or_drop_rejected(SourceSupervisor& supervisor, const config::Endpoint& sink,
                              Reply& reply) const {
    const bool drops = request_.action == QuarantineAction::kDrop;
    const SourceSupervisor::Turn turn(supervisor);
    const std::uint64_t before = count(supervisor, sink);
    const bool may_return = drops && has_uncommitted(supervisor, sink);
    edit_entries(supervisor, turn.stream(), sink);
    if (!drops) reply.fail(turn.load(sink, {}));
    const std::uint64_t left = count(supervisor, sink);
    reply.say(fmt::format("{}: {} row(s) {}, {} left", supervisor.route(sink).describe(),
                          before - std::min(before, left), drops ? "dropped" : "loaded", left));
    if (may_return)
      reply.qualify("but the sink has not committed past them yet, so they may come again once it goes on");
    if (left == 0) return;
    if (drops) {
      reply.say("those only waited behind an earlier version, and are loaded next");
    } else {
      reply.status = std::max(reply.status, 1);
      report_pauses(supervisor, sink, reply);
    }
  }

  void report_pauses(const SourceSupervisor& supervisor, const config::Endpoint& sink, Reply& reply) const {
    const sinks::Pauses pauses = sinks::Pauses::load(supervisor.stream());
    std::set<TableName> reported;
    each_entry(supervisor, sink, [&](std::string_view, const Schema& schema, const Quarantined&) {
      if (schema.id != 0 && pauses.has_table(schema.name, sink.name) && reported.insert(schema.name).second)
        reply.say(
            fmt::format("table {} is paused, so its rows are tried once it is resumed", schema.name.text()));
    });
  }

  // An entry is stored before its transaction commits. If that has failed, its event is delivered again.
  [[nodiscard]] bool has_uncommitted(const SourceSupervisor& supervisor, const config::Endpoint& sink) const {
    const daemon::StatusRegistry::Sink state = supervisor.registry().sink(sink.name);
    bool is_found = false;
    each_entry(supervisor, sink, [&](std::string_view, const Schema& schema, const Quarantined& entry) {
      const auto held = state.holds.find(schema.table_id);
      const Seq loaded =
          held == state.holds.end() ? state.loaded : held->second.cursor.value_or(state.loaded);
      if (entry.event.seq > loaded) is_found = true;
    });
    return is_found;
  }

  // A version that only waits is dropped only by its number. Otherwise it loads once nothing is before it, so
  // it is tried again whenever an earlier version of its row is dropped or retried.
  void edit_entries(const SourceSupervisor& supervisor, stream::Stream& stream,
                    const config::Endpoint& sink) const {
    sinks::QuarantineEdits edits(stream, sink.name);
    std::string edited_row;
    sinks::each_quarantined(stream, sink.name, [&](std::string_view id, const Quarantined& entry) {
      const bool only_waits = entry.error.empty();
      const bool is_named = takes(supervisor, entry);
      const bool waits_behind_edited = only_waits && !edited_row.empty() && id.starts_with(edited_row);
      if (!is_named && !waits_behind_edited) return;
      if (is_named && request_.action == QuarantineAction::kDrop && (!only_waits || seq_)) {
        edits.erase(id);
      } else {
        edits.put(id, {entry.event, entry.error, true, entry.ended_at});
      }
      if (entry.event.schema != 0)
        edited_row =
            sinks::quarantine_id(stream.catalog().schema(entry.event.schema).table_id, entry.event.key);
    });
    edits.save();
  }

  [[nodiscard]] bool takes(const SourceSupervisor& supervisor, const Quarantined& entry) const {
    if (entry.event.schema == 0) return request_.tables.empty() && request_.key.empty() && !seq_;
    const Schema& schema = supervisor.stream().catalog().schema(entry.event.schema);
    return (!seq_ || entry.event.seq == *seq_) && filter_.takes(schema) &&
           filter_.takes_key(schema, entry.event.key);
  }

  void each_route(const std::function<void(SourceSupervisor&, const config::Endpoint&)>& visit) const {
    for (SourceSupervisor* supervisor : service_.supervisors(request_.source)) {
      for (const config::Endpoint* sink : supervisor->sinks()) {
        if (request_.names(*sink) && !request_.held) visit(*supervisor, *sink);
      }
    }
  }

  void each_entry(
      const SourceSupervisor& supervisor, const config::Endpoint& sink,
      const std::function<void(std::string_view, const Schema&, const Quarantined&)>& visit) const {
    sinks::each_quarantined(supervisor.stream(), sink.name,
                            [&](std::string_view id, const Quarantined& entry) {
                              if (!takes(supervisor, entry)) return;
                              if (entry.event.schema == 0) {
                                visit(id, {}, entry);
                              } else {
                                visit(id, supervisor.stream().catalog().schema(entry.event.schema), entry);
                              }
                            });
  }

  [[nodiscard]] std::uint64_t count(const SourceSupervisor& supervisor, const config::Endpoint& sink) const {
    std::uint64_t entries = 0;
    each_entry(supervisor, sink, [&](std::string_view, const Schema&, const Quarantined&) { ++entries; });
    return entries;
  }

  Service& service_;
  const QuarantineRequest& request_;
  Filter filter_;
  std::optional<Seq> seq_;
};

}  // namespace

Reply execute(const QuarantineRequest& request, const Call& call) {
  const QuarantineCommand command(call.service, request);
  return request.action == QuarantineAction::kList ? command.list(call) : command.retry_or_drop();
}

}  // namespace tailrace::api
