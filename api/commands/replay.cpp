// `tailrace checkpoints` and `tailrace replay`.

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "api/commands.h"
#include "api/commands/replay_gaps.h"
#include "api/counts.h"
#include "base/text.h"
#include "sinks/delivery/rewind.h"

namespace tailrace::api {
namespace {

constexpr std::size_t kReadBytes = std::size_t{1} << 20U;

// The source's position of the segment's last event.
std::string last_position(const stream::Segment& segment) {
  std::string_view position;
  stream::Segment::Reader reader(segment);
  while (const Event* event = reader.next()) position = event->origin.position;
  return std::string(position);
}

// Up to `most`, spread evenly over the events, and always the last. A large transaction is not read to its
// end.
void spread_checkpoints(const stream::Log& log, const stream::Head& head, std::size_t most,
                        const std::function<void(const stream::Segment&)>& visit) {
  constexpr int kMostTries = 4;
  Seq after = head.trimmed;
  for (std::size_t point = 1; point <= most && after < head.whole; ++point) {
    const Seq goal = point == most ? head.whole - 1
                                   : head.trimmed + ((head.whole - head.trimmed) * (point - 1) / (most - 1));
    after = std::max(after, goal);
    for (int tries = 0; tries < kMostTries; ++tries) {
      const stream::Segment segment = log.read(after, head.whole, 1).front();
      after = segment.last_seq();
      if (!segment.ends_whole() && after != head.whole) continue;
      visit(segment);
      break;
    }
  }
}

// A time without its offset could be meant in any zone.
Instant parse_time(const std::string& given) {
  std::string text = given;
  std::ranges::transform(text, text.begin(), [](unsigned char each) { return std::toupper(each); });
  if (text.ends_with(" UTC")) text.replace(text.size() - 4, 4, "Z");
  const std::optional<Value> time = parse_temporal(Kind::kTimestampTz, text);
  if (time && !parse_temporal(Kind::kTimestamp, text)) return time->number;
  throw Error(Fault::kConfig,
              fmt::format("--from {} {}", given,
                          time ? "names no time zone" : "is neither an event's number nor a time"),
              "give a seq from `tailrace checkpoints`, or a time such as 2026-03-01T09:30:00Z or "
              "2026-03-01T10:30:00+01:00");
}

// The last event that had been stored at `time`.
Seq seq_at(const stream::Log& log, const stream::Head& head, Instant time) {
  Seq low = head.trimmed;
  for (Seq high = head.whole; low < high;) {
    const stream::Segment segment = log.read(low + ((high - low) / 2), head.whole, 1).front();
    if (segment.stored_at() <= time) {
      low = segment.last_seq();
    } else {
      high = segment.first_seq() - 1;
    }
  }
  return low;
}

Seq starting_point(const SourceSupervisor& supervisor, const std::string& from) {
  const stream::Head head = supervisor.stream().log().head();
  const std::optional<Seq> seq = parse_number<Seq>(from);
  if (seq > head.whole)
    throw Error(Fault::kConfig, fmt::format("there is no event {}; the last is {}", from, head.whole),
                "see `tailrace checkpoints`");
  if (seq ? *seq < head.trimmed : head.trimmed > 0 && parse_time(from) < head.trimmed_at) {
    throw Error(Fault::kOperatorAction,
                fmt::format(R"(source "{}": {} is no longer retained; the oldest point is seq {}, at {})",
                            supervisor.source().name, from, head.trimmed, instant_text(head.trimmed_at)),
                "replay from there, or use `tailrace verify --repair`; to keep more in future, raise retain "
                "or max_size");
  }
  return seq ? *seq : seq_at(supervisor.stream().log(), head, parse_time(from));
}

std::vector<daemon::TableCounts> count_replayed(Service& service, const ReplayRequest& request,
                                                const std::vector<SourceSupervisor*>& supervisors,
                                                const config::Endpoint& sink) {
  std::vector<daemon::TableCounts> tables;
  for (const SourceSupervisor* supervisor : supervisors) {
    const stream::Catalog& catalog = supervisor->stream().catalog();
    std::map<TableId, LabelCounts> counts;
    supervisor->stream().log().each(starting_point(*supervisor, request.from),
                                    supervisor->stream().log().head().whole, [&](const Event& event) {
                                      check_stop(service.stop());
                                      if (event.label != Label::kReset)
                                        ++counts[catalog.schema(event.schema).table_id][event.label];
                                    });
    for (const SchemaPtr& schema : catalog.newest()) {
      const auto options =
          service.config().table_options(supervisor->source().name, schema->name, schema->in_default_space);
      if (options && config::goes_to(*options, sink) && request.names(schema->name, schema->in_default_space))
        tables.push_back({supervisor->source().name, schema->name.text(), counts[schema->table_id]});
    }
  }
  return tables;
}

std::optional<Error> await_loaded(SourceSupervisor& supervisor, const config::Endpoint& sink,
                                  const Call& call) {
  const Seq end = supervisor.stream().log().head().whole;
  while (const std::optional<Seq> loaded = supervisor.loaded(sink)) {
    if (*loaded >= end) return std::nullopt;
    call.check_client();
    pause_for(Duration(20), call.service.stop());
  }
  return SourceSupervisor::Turn(supervisor).load(sink, {});
}

std::string_view replay_outcome(bool has_waited, bool skips_any) {
  if (!has_waited) return "are loaded again as soon as Tailrace runs";
  return skips_any ? "were replayed, but not all were loaded" : "were loaded again";
}

}  // namespace

Reply execute(const CheckpointsRequest& request, const Call& call) {
  StreamedJsonArray array;
  std::string text = fmt::format("{:<12}  {:<27}  position\n", "seq", "time");
  const auto add = [&](const stream::Segment& segment) {
    const std::string time = instant_text(segment.stored_at());
    const std::string position = last_position(segment);
    if (call.json) {
      array.add(JsonObject{
          {"seq", segment.last_seq()}, {"time", time}, {"position", Json::text_or_null(position)}});
    } else {
      text += fmt::format("{:<12}  {}  {}\n", segment.last_seq(), time, position.empty() ? "-" : position);
    }
  };
  const auto flush = [&] { call.output(call.json ? array.take() : std::exchange(text, {})); };
  for (const SourceSupervisor* supervisor : call.service.supervisors(request.source)) {
    const stream::Log& log = supervisor->stream().log();
    const stream::Head head = log.head();
    if (!request.limit.empty()) {
      spread_checkpoints(log, head, parse_limit(request.limit, 0), add);
      continue;
    }
    for (Seq after = head.trimmed; after < head.whole; flush()) {
      for (const stream::Segment& segment : log.read(after, head.whole, kReadBytes)) {
        after = segment.last_seq();
        if (segment.ends_whole() || after == head.whole) add(segment);
      }
    }
  }
  call.output(call.json ? array.finish() : text);
  return {};
}

Reply execute(const ReplayRequest& request, const Call& call) {
  const config::Endpoint& sink =
      *std::ranges::find(call.service.config().sinks, request.sink, &config::Endpoint::name);
  std::vector<SourceSupervisor*> supervisors = call.service.supervisors(request.source);
  std::erase_if(supervisors, [&](const SourceSupervisor* supervisor) {
    return std::ranges::count(supervisor->sinks(), &sink) == 0;
  });
  const std::vector<SchemaPtr> known = daemon::tables_in(supervisors);
  if (known.empty())
    throw Error(Fault::kOperatorAction, fmt::format(R"(nothing has been captured for sink "{}")", sink.name),
                "use `tailrace run` first");
  request.check_tables(known);

  // Every starting point is checked before any source is rewound.
  std::vector<ReplayGaps> gaps;
  gaps.reserve(supervisors.size());
  for (const SourceSupervisor* supervisor : supervisors)
    gaps.emplace_back(call.service, *supervisor, sink, request, starting_point(*supervisor, request.from));
  if (std::ranges::none_of(gaps, &ReplayGaps::has_tables))
    throw Error(Fault::kConfig, fmt::format(R"(no such table goes to sink "{}")", sink.name),
                "`tailrace status --json` lists each table's sinks");

  Reply reply;
  if (request.dry_run) {
    call.output(format_counts(count_replayed(call.service, request, supervisors, sink), call.json));
    reply.say(std::ranges::any_of(gaps, &ReplayGaps::skips_any)
                  ? "these events would be replayed, but not all would be loaded; nothing was changed"
                  : "these events would be loaded again; nothing was changed");
    for (const ReplayGaps& each : gaps) each.report_skips(reply);
    return reply;
  }
  for (std::size_t at = 0; at < supervisors.size(); ++at) {
    const SourceSupervisor::Turn turn(*supervisors[at]);
    const Seq from = starting_point(*supervisors[at], request.from);
    turn.hold_events(sink, from);
    sinks::request_replay(turn.stream(), sink.name, from, request.tables.empty() ? "" : request.tables[0]);
    reply.say(fmt::format("{}: the events after {} {}", supervisors[at]->route(sink).describe(), from,
                          replay_outcome(request.wait, gaps[at].skips_any())));
  }
  if (request.wait) {
    for (SourceSupervisor* supervisor : supervisors) reply.fail(await_loaded(*supervisor, sink, call));
    if (reply.status != 0) reply.messages = "the replay goes on once the sink is mended and Tailrace runs\n";
    for (const ReplayGaps& each : gaps) each.report_holds(reply);
  }
  for (const ReplayGaps& each : gaps) each.report_skips(reply);
  return reply;
}

}  // namespace tailrace::api
