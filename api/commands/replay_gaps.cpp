#include "api/commands/replay_gaps.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "db/database.h"
#include "sinks/quarantine/quarantine.h"

namespace tailrace::api {
namespace {

constexpr std::string_view kHistorySkips =
    "a history keeps the versions that it has, so these events are skipped unless their rows are missing; "
    "use "
    "Repair (`tailrace verify --repair`) to mend its current rows";
constexpr std::string_view kAppendSkips =
    "an append target keeps the rows that it has, so these events are skipped unless their rows are missing; "
    "Repair passes over such a target, so delete its damaged rows and replay again";
constexpr std::string_view kKeylessSkips =
    "it has no key, so its events before the next reload are skipped; use Repair (`tailrace verify "
    "--repair`)";
constexpr std::string_view kOldKeySkips =
    "its events from before its key changed are skipped; use Repair (`tailrace verify --repair`)";

}  // namespace

ReplayGaps::ReplayGaps(const Service& service, const SourceSupervisor& supervisor,
                       const config::Endpoint& sink, const Selection& request, Seq from)
    : supervisor_(supervisor), sink_(sink), from_(from) {
  const stream::Catalog& catalog = supervisor.stream().catalog();
  const bool holds_rows = std::ranges::count(db::engine_names(), sink.engine) > 0;
  std::vector<SchemaPtr> suspects;
  for (const SchemaPtr& table : catalog.newest()) {
    if (!request.names(table->name, table->in_default_space)) continue;
    const TableId id = table->table_id;
    const auto options =
        service.config().table_options(supervisor.source().name, table->name, table->in_default_space);
    if (!options || !config::goes_to(*options, sink)) continue;
    tables_[id] = table;
    if (!holds_rows || catalog.table(id).last_seq <= from) continue;
    if (const sinks::Load load = sinks::load_of(*options); load >= sinks::Load::kHistory) {
      skips_[id] = load == sinks::Load::kHistory ? kHistorySkips : kAppendSkips;
    } else if (table->key.empty() || catalog.schema(id).key_signature() != table->key_signature()) {
      suspects.push_back(table);
    }
  }
  if (!suspects.empty()) find_unloadable_events(suspects, service.stop());
}

// Only a table's first event after the starting point matters, since what is skipped comes first.
void ReplayGaps::find_unloadable_events(const std::vector<SchemaPtr>& suspects, const std::stop_token& stop) {
  std::set<TableId> unseen;
  for (const SchemaPtr& table : suspects) unseen.insert(table->table_id);
  const stream::Log& log = supervisor_.stream().log();
  log.each(from_, log.head().whole, [&](const Event& event) {
    check_stop(stop);
    const Schema& version = supervisor_.stream().catalog().schema(event.schema);
    if (unseen.erase(version.table_id) == 0) return;
    if (version.key_signature() != tables_.at(version.table_id)->key_signature()) {
      skips_[version.table_id] = kOldKeySkips;
    } else if (version.key.empty() && event.label != Label::kReset) {
      skips_[version.table_id] = kKeylessSkips;
    }
  });
}

void ReplayGaps::report_skips(Reply& reply) const {
  for (const auto& [table, why] : skips_)
    reply.qualify(fmt::format("table {}: {}", tables_.at(table)->name.text(), why));
}

void ReplayGaps::report_holds(Reply& reply) const {
  const stream::Stream& stream = supervisor_.stream();
  const sinks::Pauses pauses = sinks::Pauses::load(stream);
  const daemon::StatusRegistry::Sink state = supervisor_.registry().sink(sink_.name);
  for (const auto& [id, table] : tables_) {
    const std::string name = table->name.text();
    const auto held = state.holds.find(id);
    if (pauses.has_table(table->name, sink_.name)) {
      reply.refuse(fmt::format("but table {} is paused, and gets its events once it is resumed", name));
    } else if (held != state.holds.end() && !held->second.error.empty()) {
      reply.refuse(fmt::format("but table {} is held, and gets its events once its error is mended", name));
    } else if (held != state.holds.end()) {
      reply.qualify(fmt::format("but table {} is still catching up", name));
    }
  }
  std::uint64_t rejected = 0;
  sinks::each_quarantined(stream, sink_.name, [&](std::string_view, const sinks::Quarantined& entry) {
    if (entry.event.seq > from_ && tables_.contains(stream.catalog().schema(entry.event.schema).table_id))
      ++rejected;
  });
  if (rejected > 0) reply.qualify(fmt::format("but {} of the events are in quarantine", rejected));
}

}  // namespace tailrace::api
