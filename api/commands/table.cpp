// The console's requests about one table: its past, and its latest events.

#include <algorithm>

#include "api/commands.h"
#include "api/commands/filter.h"
#include "api/counts.h"
#include "capture/schema/evolution.h"
#include "model/json.h"

namespace tailrace::api {
namespace {

std::pair<SourceSupervisor*, SchemaPtr> find_table(Service& service, const Selection& given) {
  Selection request = given;
  request.require_one_source(service.config());
  if (request.tables.empty()) throw Error(Fault::kConfig, "no table is named", "add table=NAME");
  SourceSupervisor* const supervisor = service.supervisors(request.source)[0];
  const std::vector<SchemaPtr> known = daemon::tables_in({supervisor});
  const auto exact =
      std::ranges::find(known, request.tables[0], [](const SchemaPtr& each) { return each->name.text(); });
  if (exact != known.end()) return {supervisor, *exact};
  request.check_tables(known);
  return {supervisor, *std::ranges::find_if(known, [&](const SchemaPtr& each) {
            return request.names(each->name, each->in_default_space);
          })};
}

Json version_json(const Schema& schema, const Schema* before) {
  const auto column_json = [](const Column& column) {
    return JsonObject{{"name", column.name}, {"type", column.type.declared}};
  };
  return JsonObject{{"columns", Json::array_of(schema.columns, column_json)},
                    {"key", schema.key_names()},
                    {"change", before == nullptr ? Json() : Json(capture::describe_change(*before, schema))}};
}

Json event_json(const std::string& source, const Schema& schema, Event event) {
  constexpr std::size_t kMostRowsBytes = std::size_t{256} << 10U;
  const bool is_large = event.before.size() + event.after.size() > kMostRowsBytes;
  if (is_large) event.before = event.after = {};
  std::string text;
  EventJson(source, schema).put(text, event);
  return JsonObject{{"too_large", is_large}}.appended_to(text);
}

}  // namespace

Reply execute(const TableRequest& request, const Call& call) {
  const auto [supervisor, newest] = find_table(call.service, request);
  std::vector<Json> versions;
  SchemaPtr before;
  for (SchemaId id = 1; id <= newest->id; ++id) {
    const SchemaPtr version = supervisor->stream().catalog().find(id);
    if (!version || version->table_id != newest->table_id) continue;
    if (!before || !capture::describe_change(*before, *version).empty())
      versions.push_back(version_json(*version, before.get()));
    before = version;
  }
  const auto sample_json = [](const daemon::Activity::Sample& sample) -> Json {
    return JsonObject{{"time", instant_text(sample.time)}}.add(label_members(sample.counts));
  };
  call.output(
      JsonObject{{"schemas", Json::array(versions)},
                 {"activity", Json::array_of(supervisor->activity().of(newest->table_id), sample_json)}}
          .spaced("\n ")
          .line());
  return {};
}

// The log has no index by table or key, so it is read backwards, and only so far in one request.
Reply execute(const EventsRequest& request, const Call& call) {
  constexpr std::size_t kMostRead = std::size_t{32} << 20U;
  constexpr std::size_t kCostOfSegment = 2000;
  constexpr std::size_t kMostGiven = std::size_t{4} << 20U;
  const auto [supervisor, table] = find_table(call.service, request);
  const Filter filter(request, request.key);
  filter.check({table});
  const std::size_t most = parse_limit(request.limit, 20);
  if (!request.from.empty() && parse_number<Seq>(request.from).value_or(0) == 0)
    throw Error(Fault::kConfig, "from is no event's number", "give the `next` of the answer before");
  const stream::Stream& stream = supervisor->stream();
  const stream::Head head = stream.log().head();
  const stream::TableState state = stream.catalog().table(table->table_id);
  const Seq floor = std::max(head.trimmed, std::max<Seq>(state.first_seq, 1) - 1);
  Seq next = std::min({head.whole, state.last_seq, parse_number<Seq>(request.from).value_or(head.whole)});
  std::vector<Json> found;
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
      given += found.back().text().size();
    }
    next = events.empty() ? segment.first_seq() - 1 : events.back().seq;
  }
  call.output(JsonObject{{"events", Json::array(found, "\n ")}, {"next", next > floor ? Json(next) : Json()}}
                  .spaced("\n ")
                  .line());
  return {};
}

}  // namespace tailrace::api
