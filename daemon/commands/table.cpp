// The console's requests about one table: its past, and its latest events.

#include <fmt/core.h>

#include <algorithm>

#include "capture/schema/evolution.h"
#include "daemon/commands.h"
#include "daemon/commands/filter.h"
#include "model/json.h"

namespace tailrace::daemon {
namespace {

std::pair<SourceSupervisor*, SchemaPtr> find_table(Service& service, Request request) {
  request.check_names(service.config(), true);
  if (request.table.empty()) throw Error(Fault::kConfig, "no table is named", "add table=NAME");
  SourceSupervisor* const supervisor = service.supervisors(request.source)[0];
  const std::vector<SchemaPtr> known = tables_in({supervisor});
  const auto exact =
      std::ranges::find(known, request.table, [](const SchemaPtr& each) { return each->name.text(); });
  if (exact != known.end()) return {supervisor, *exact};
  request.check_table(known);
  return {supervisor, *std::ranges::find_if(known, [&](const SchemaPtr& each) {
            return request.names(each->name, each->in_default_space);
          })};
}

std::string version_json(const Schema& schema, const Schema* before) {
  std::vector<std::string> columns;
  columns.reserve(schema.columns.size());
  for (const Column& column : schema.columns)
    columns.push_back(fmt::format(R"({{"name": {}, "type": {}}})", json_string(column.name),
                                  json_string(column.type.declared)));
  return fmt::format(R"({{"columns": [{}], "key": {}, "change": {}}})", join(columns),
                     json_strings(schema.key_names()),
                     before == nullptr ? "null" : json_string(capture::describe_change(*before, schema)));
}

std::string event_json(const std::string& source, const Schema& schema, Event event) {
  constexpr std::size_t kMostRowsBytes = std::size_t{256} << 10U;
  const bool is_large = event.before.size() + event.after.size() > kMostRowsBytes;
  if (is_large) event.before = event.after = {};
  std::string text;
  EventJson(source, schema).put(text, event);
  return text.substr(0, text.rfind('}')) + fmt::format(R"(,"too_large":{}}})", is_large);
}

}  // namespace

Reply show_table(Service& service, const Request& request, const Output& output) {
  const auto [supervisor, newest] = find_table(service, request);
  std::vector<std::string> versions;
  SchemaPtr before;
  for (SchemaId id = 1; id <= newest->id; ++id) {
    const SchemaPtr version = supervisor->stream().catalog().find(id);
    if (!version || version->table_id != newest->table_id) continue;
    if (!before || !capture::describe_change(*before, *version).empty())
      versions.push_back(version_json(*version, before.get()));
    before = version;
  }
  std::vector<std::string> samples;
  for (const Activity::Sample& sample : supervisor->activity().of(newest->table_id))
    samples.push_back(
        fmt::format(R"({{"time": "{}"{}}})", instant_text(sample.time), label_members(sample.counts)));
  output(fmt::format("{{\"schemas\": [{}],\n \"activity\": [{}]}}\n", join(versions), join(samples)));
  return {};
}

// The log has no index by table or key, so it is read backwards, and only so far in one request.
Reply list_events(Service& service, const Request& request, const Output& output) {
  constexpr std::size_t kMostRead = std::size_t{32} << 20U;
  constexpr std::size_t kCostOfSegment = 2000;
  constexpr std::size_t kMostGiven = std::size_t{4} << 20U;
  const auto [supervisor, table] = find_table(service, request);
  const Filter filter(request);
  filter.check({table});
  const std::size_t most = request.limit_or(20);
  if (!request.from.empty() && parse_number<Seq>(request.from).value_or(0) == 0)
    throw Error(Fault::kConfig, "from is no event's number", "give the `next` of the answer before");
  const stream::Stream& stream = supervisor->stream();
  const stream::Head head = stream.log().head();
  const stream::TableState state = stream.catalog().table(table->table_id);
  const Seq floor = std::max(head.trimmed, std::max<Seq>(state.first_seq, 1) - 1);
  Seq next = std::min({head.whole, state.last_seq, parse_number<Seq>(request.from).value_or(head.whole)});
  std::vector<std::string> found;
  for (std::size_t read = 0, given = 0;
       next > floor && found.size() < most && read < kMostRead && given < kMostGiven;) {
    const stream::Segment segment = stream.log().read(next - 1, head.whole, 1).front();
    read += segment.bytes() + kCostOfSegment;
    std::vector<Event> events;
    stream::Segment::Reader reader(segment);
    while (const Event* event = reader.next()) {
      const Schema& schema = stream.catalog().schema(event->schema);
      if (event->seq <= next && schema.table_id == table->table_id &&
          (request.key.empty() || (filter.takes(schema) && filter.takes_key(schema, event->key))))
        events.push_back(*event);
    }
    for (; !events.empty() && found.size() < most; events.pop_back()) {
      found.push_back(event_json(supervisor->source().name, stream.catalog().schema(events.back().schema),
                                 events.back()));
      given += found.back().size();
    }
    next = events.empty() ? segment.first_seq() - 1 : events.back().seq;
  }
  output(fmt::format("{{\"events\": [{}],\n \"next\": {}}}\n", join(found, ",\n "),
                     next > floor ? std::to_string(next) : "null"));
  return {};
}

}  // namespace tailrace::daemon
