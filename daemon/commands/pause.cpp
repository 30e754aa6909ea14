// `tailrace pause` and `tailrace resume`.

#include <fmt/core.h>

#include "daemon/commands.h"

namespace tailrace::daemon {
namespace {

using Entry = std::pair<std::string, std::string>;

std::string describe_pause(const Lane& lane, const Entry& entry) {
  const auto& [sink, table] = entry;
  return fmt::format("source \"{}\"{}{}", lane.source().name,
                     sink.empty() ? "" : fmt::format(": sink \"{}\"", sink),
                     table.empty() ? "" : ": table " + table);
}

std::vector<Entry> named_entries(const Lane& lane, const Request& request) {
  std::vector<Entry> entries;
  if (request.table.empty()) {
    for (const config::Endpoint* sink : lane.sinks()) {
      if (request.names(*sink)) entries.emplace_back(sink->name, "");
    }
    return entries;
  }
  for (const SchemaPtr& schema : lane.stream().catalog().newest()) {
    if (request.names(schema->name, schema->in_default_space))
      entries.emplace_back(request.sink, schema->name.text());
  }
  return entries;
}

// What is left out of the request is resumed in full.
void resume_named(const Lane& lane, const Request& request, sinks::Pauses& pauses) {
  std::set<std::string> tables;
  for (const Entry& entry : named_entries(lane, request)) tables.insert(entry.second);
  std::erase_if(pauses.held, [&](const Entry& entry) {
    return (request.sink.empty() || entry.first == request.sink) &&
           (request.table.empty() || tables.contains(entry.second));
  });
}

}  // namespace

Reply pause_or_resume(Service& service, const Request& request, const Output& /*output*/) {
  request.check_table(tables_in(service.lanes(request.source)));
  Reply reply;
  for (Lane* lane : service.lanes(request.source)) {
    const auto changed = [&](sinks::Pauses pauses) {
      if (request.verb == "resume") {
        resume_named(*lane, request, pauses);
      } else {
        for (const Entry& entry : named_entries(*lane, request)) pauses.held.insert(entry);
      }
      return pauses;
    };
    const sinks::Pauses before = sinks::Pauses::load(lane->stream());
    if (changed(before).held != before.held) {
      const Lane::Turn turn(*lane);
      changed(sinks::Pauses::load(turn.stream())).save(turn.stream());
    }
    const sinks::Pauses after = sinks::Pauses::load(lane->stream());
    for (const Entry& entry : before.held) {
      if (!after.held.contains(entry)) reply.say(describe_pause(*lane, entry) + " is resumed");
    }
    for (const Entry& entry : after.held) reply.say(describe_pause(*lane, entry) + " is paused");
  }
  if (reply.messages.empty()) reply.say("nothing is paused");
  return reply;
}

}  // namespace tailrace::daemon
