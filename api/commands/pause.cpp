// `tailrace pause` and `tailrace resume`.

#include <fmt/core.h>

#include <algorithm>

#include "api/commands.h"

namespace tailrace::api {
namespace {

using Entry = std::pair<std::string, std::string>;

std::string describe_pause(const SourceSupervisor& supervisor, const Entry& entry) {
  const auto& [sink, table] = entry;
  return fmt::format("source \"{}\"{}{}", supervisor.source().name,
                     sink.empty() ? "" : fmt::format(": sink \"{}\"", sink),
                     table.empty() ? "" : ": table " + table);
}

// Pauses of a sink and of a table are independent: releasing one leaves the other.
class SourcePauses {
 public:
  SourcePauses(const config::Config& config, SourceSupervisor& supervisor, const Selection& request)
      : config_(config), supervisor_(supervisor), request_(request) {}

  // Returns whether the request names anything of this source.
  bool pause(Reply& reply) const {
    const std::set<Entry> named = named_entries();
    edit([&](std::set<Entry>& held) { held.insert(named.begin(), named.end()); });
    for (const Entry& entry : named) reply.say(describe_pause(supervisor_, entry) + " is paused");
    return !named.empty();
  }

  // Returns whether it has released anything.
  bool resume(bool sinks_only, Reply& reply) const {
    std::set<Entry> released;
    edit([&](std::set<Entry>& held) { released = release(held, sinks_only); });
    for (const Entry& entry : released) reply.say(describe_pause(supervisor_, entry) + " is resumed");
    return !released.empty();
  }

  // The pauses that still keep changes from what the request names, each with the way to release it.
  [[nodiscard]] std::vector<std::string> obstacles() const {
    std::set<Entry> routes;
    for (const SchemaPtr& table : named_tables()) {
      for (const std::string& sink : sinks_getting(*table)) {
        if (request_.sink.empty() || sink == request_.sink) routes.emplace(sink, table->name.text());
      }
    }
    std::vector<std::string> lines;
    for (const Entry& entry : sinks::Pauses::load(supervisor_.stream()).held) {
      const auto is_held = [&](const Entry& route) {
        return (entry.first.empty() || entry.first == route.first) &&
               (entry.second.empty() || entry.second == route.second);
      };
      if (std::ranges::none_of(routes, is_held)) continue;
      lines.push_back(fmt::format("{} stays paused; resume that {} to release it",
                                  describe_pause(supervisor_, entry),
                                  entry.second.empty() ? "sink" : "table"));
    }
    return lines;
  }

 private:
  [[nodiscard]] std::vector<SchemaPtr> named_tables() const {
    std::vector<SchemaPtr> tables = supervisor_.stream().catalog().newest();
    std::erase_if(tables, [&](const SchemaPtr& table) {
      return !request_.names(table->name, table->in_default_space);
    });
    return tables;
  }

  // All of the source's, if entries compete for the table.
  [[nodiscard]] std::set<std::string> sinks_getting(const Schema& table) const {
    std::optional<config::Options> options;
    static_cast<void>(daemon::failure_of([&] {
      options = config_.table_options(supervisor_.source().name, table.name, table.in_default_space);
    }));
    std::set<std::string> names;
    for (const config::Endpoint* sink : supervisor_.sinks()) {
      if (!options || config::goes_to(*options, *sink)) names.insert(sink->name);
    }
    return names;
  }

  [[nodiscard]] std::set<Entry> named_entries() const {
    std::set<Entry> entries;
    if (request_.tables.empty()) {
      for (const config::Endpoint* sink : supervisor_.sinks()) {
        if (request_.names(*sink)) entries.emplace(sink->name, "");
      }
      return entries;
    }
    for (const SchemaPtr& table : named_tables()) {
      if (request_.sink.empty() || sinks_getting(*table).contains(request_.sink))
        entries.emplace(request_.sink, table->name.text());
    }
    return entries;
  }

  // A table that is paused everywhere and is resumed in one sink stays paused in the others.
  void split_by_sink(std::set<Entry>& held) const {
    for (const SchemaPtr& table : named_tables()) {
      const std::set<std::string> names = sinks_getting(*table);
      if (!names.contains(request_.sink) || held.erase({"", table->name.text()}) == 0) continue;
      for (const std::string& sink : names) held.emplace(sink, table->name.text());
    }
  }

  std::set<Entry> release(std::set<Entry>& held, bool sinks_only) const {
    if (!request_.tables.empty() && !request_.sink.empty()) split_by_sink(held);
    std::set<std::string> tables;
    for (const SchemaPtr& table : named_tables()) tables.insert(table->name.text());
    const bool names_all = request_.sink.empty() && !sinks_only;
    std::set<Entry> released;
    for (const auto& [sink, table] : held) {
      const bool has_table = request_.tables.empty() ? names_all || table.empty() : tables.contains(table);
      if (has_table && (request_.sink.empty() || sink == request_.sink)) released.emplace(sink, table);
    }
    for (const Entry& entry : released) held.erase(entry);
    return released;
  }

  // The source is interrupted only if there is something to change.
  void edit(const std::function<void(std::set<Entry>&)>& change) const {
    const sinks::Pauses before = sinks::Pauses::load(supervisor_.stream());
    sinks::Pauses after = before;
    change(after.held);
    if (after.held == before.held) return;
    const SourceSupervisor::Turn turn(supervisor_);
    after = sinks::Pauses::load(turn.stream());
    change(after.held);
    after.save(turn.stream());
  }

  const config::Config& config_;
  SourceSupervisor& supervisor_;
  const Selection& request_;
};

}  // namespace

Reply execute(const PauseRequest& request, const Call& call) {
  request.check_tables(daemon::tables_in(call.service.supervisors(request.source)));
  Reply reply;
  bool has_any = false;
  for (SourceSupervisor* supervisor : call.service.supervisors(request.source)) {
    if (SourcePauses(call.service.config(), *supervisor, request).pause(reply)) has_any = true;
  }
  if (!has_any) reply.refuse("nothing was paused, because nothing of what is named goes to such a sink");
  return reply;
}

Reply execute(const ResumeRequest& request, const Call& call) {
  request.check_tables(daemon::tables_in(call.service.supervisors(request.source)));
  if (request.sinks_only && !request.tables.empty())
    throw Error(Fault::kConfig, "--sinks-only releases no table", "leave out either it or --table");
  Reply reply;
  bool has_any = false;
  std::vector<std::string> obstacles;
  for (SourceSupervisor* supervisor : call.service.supervisors(request.source)) {
    const SourcePauses pauses(call.service.config(), *supervisor, request);
    if (pauses.resume(request.sinks_only, reply)) has_any = true;
    std::ranges::move(pauses.obstacles(), std::back_inserter(obstacles));
  }
  if (!has_any && obstacles.empty()) {
    reply.qualify("nothing was resumed, because nothing is paused there");
  } else if (!has_any) {
    reply.refuse("nothing was resumed, because what is named has no pause of its own");
  }
  for (const std::string& line : obstacles) reply.qualify(line);
  return reply;
}

}  // namespace tailrace::api
