#include "daemon/status/status.h"

#include <fmt/core.h>

#include <algorithm>

#include "capture/setup/warnings.h"
#include "sinks/delivery/left_behind.h"
#include "sinks/quarantine/quarantine.h"

namespace tailrace::daemon {
namespace {

double seconds_between(Instant from, Instant to) {
  return static_cast<double>(std::max<Instant>(to - from, 0)) / kMicrosPerSecond;
}

// One look at one source.
class SupervisorStatus {
 public:
  SupervisorStatus(const Service& service, const SourceSupervisor& supervisor, const Selection& selection)
      : config_(service.config()),
        supervisor_(supervisor),
        stream_(supervisor.stream()),
        selection_(selection),
        view_(supervisor.registry().view()),
        head_(stream_.log().head()),
        pauses_(sinks::Pauses::load(stream_)) {}

  void add_to(Status& status) const {
    SourceStatus source{.name = supervisor_.source().name,
                        .state = source_state(),
                        .error = view_.error,
                        .head = head_,
                        .source_log_bytes = view_.is_running ? view_.held_bytes : std::nullopt,
                        .disk_bytes = disk_bytes(config_, supervisor_.source().name),
                        .warnings = capture::saved_warnings(stream_)};
    if (!view_.has_begun && view_.switched_at != 0) source.lag = seconds_between(view_.switched_at, now_);
    for (const auto& [name, table] : tables()) {
      if (!selection_.names(name, table.reported.in_default_space)) continue;
      status.tables.push_back(table_status(name, table));
      source.lag = std::max(source.lag, status.tables.back().lag);
    }
    status.sources.push_back(std::move(source));
    for (const config::Endpoint* sink : supervisor_.sinks()) {
      if (selection_.names(*sink)) status.sinks.push_back(sink_status(*sink));
    }
    status.is_running = status.is_running || view_.is_running;
  }

 private:
  [[nodiscard]] std::string_view source_state() const {
    if (!view_.is_running) return "stopped";
    if (view_.error.lasts) return "error";
    if (view_.is_full) return "full";
    return view_.has_begun ? "running" : "starting";
  }

  // Until capture has reported its tables, they are taken from the stream and the configuration.
  [[nodiscard]] std::map<TableName, StatusRegistry::Table> tables() const {
    std::map<TableName, StatusRegistry::Table> all = view_.tables;
    if (view_.has_begun) return all;
    for (const SchemaPtr& schema : stream_.catalog().newest()) {
      if (stream_.catalog().is_retired(schema->table_id)) continue;
      all.try_emplace(schema->name,
                      StatusRegistry::Table{
                          .reported = {.in_default_space = schema->in_default_space, .fresh_until = now_}});
    }
    const std::vector<const config::TableEntry*> entries = config_.entries(supervisor_.source().name);
    std::erase_if(all, [&](const auto& each) {
      return std::ranges::none_of(entries, [&](const config::TableEntry* entry) {
        return entry->names(each.first, each.second.reported.in_default_space);
      });
    });
    return all;
  }

  [[nodiscard]] std::string_view table_state(const TableName& name, const StatusRegistry::Table& table,
                                             bool is_complete) const {
    if (pauses_.has_table(name)) return "paused";
    if (!view_.is_running) return "stopped";
    if (source_state() != "running") return "waiting";
    if (table.error.lasts) return "error";
    if (!table.reported.is_scanning) return "running";
    return is_complete ? "scanning" : "loading";
  }

  // Capture reports once a second, so the time since a recent report is no lag. The time since an earlier
  // run's last report is.
  [[nodiscard]] double table_lag(const StatusRegistry::Table& table) const {
    constexpr Instant kPatience = 3 * kMicrosPerSecond;
    const bool is_recent = view_.is_running && view_.has_begun && now_ - view_.reported_at < kPatience;
    return std::max(seconds_between(table.reported.fresh_until, is_recent ? view_.reported_at : now_),
                    view_.merging_since == 0 ? 0 : seconds_between(view_.merging_since, now_));
  }

  [[nodiscard]] TableStatus table_status(const TableName& name, const StatusRegistry::Table& table) const {
    const SchemaPtr schema = stream_.catalog().newest(name);
    const TableId id = schema ? schema->table_id : 0;
    const stream::TableState state = stream_.catalog().table(id);
    return {.totals = {supervisor_.source().name, name.text(), state.counts,
                       capture::Progress::load(stream_, id).heals},
            .capture = table.reported.strategy,
            .sinks = sinks_for(name, table.reported.in_default_space),
            .state = table_state(name, table, state.is_complete),
            .lag = table_lag(table),
            .error = table.error,
            .rows = state.rows(),
            .is_scanning = view_.has_begun && table.reported.is_scanning,
            .scanned_rows = table.reported.scanned_rows,
            .estimated_rows = state.is_complete ? state.rows() : table.reported.estimated_rows,
            .quarantined =
                state.held_rows == 0
                    ? 0
                    : state.held_rows - std::min(state.held_rows, stream_.transform_state().dropped_rows(id)),
            .violations = state.violations};
  }

  // How long ago the event after `seq` was stored.
  [[nodiscard]] double age_after(Seq seq) const {
    if (seq >= head_.whole) return 0;
    try {
      return seconds_between(stream_.log().read(seq, head_.whole, 1).front().stored_at(), now_);
    } catch (const Error&) {  // It is no longer retained.
      return seconds_between(stream_.log().head().trimmed_at, now_);
    }
  }

  [[nodiscard]] std::string_view sink_state(const std::string& name, const StatusRegistry::Sink& sink) const {
    if (pauses_.has_sink(name)) return "paused";
    if (!view_.is_running) return "stopped";
    if (sink.failure) return "error";
    return sink.has_begun || sink.busy_since != 0 ? "running" : "starting";
  }

  [[nodiscard]] SinkStatus sink_status(const config::Endpoint& endpoint) const {
    const auto found = view_.sinks.find(endpoint.name);
    const StatusRegistry::Sink sink = found == view_.sinks.end() ? StatusRegistry::Sink() : found->second;
    SinkStatus status{.name = endpoint.name,
                      .source = supervisor_.source().name,
                      .state = sink_state(endpoint.name, sink),
                      .lag = std::max(age_after(sink.loaded),
                                      sink.busy_since == 0 ? 0 : seconds_between(sink.busy_since, now_)),
                      .error = sink.error,
                      .loaded = sink.loaded,
                      .waiting = head_.whole - std::min(head_.whole, sink.loaded),
                      .counts = sink.counts,
                      .replaced = sink.replaced,
                      .warnings = sinks::reported_left_behind(stream_, endpoint.name)};
    if (sink.behind_since != 0) status.lag = std::max(status.lag, seconds_between(sink.behind_since, now_));
    status.waiting += sink.waiting_records;
    for (const auto& [partition, error] : sink.stopped_partitions)
      status.held.push_back({partition, "error", error.describe()});
    add_holds(sink, status);
    sinks::each_quarantined(stream_, endpoint.name,
                            [&](std::string_view, const sinks::Quarantined&) { ++status.quarantined; });
    return status;
  }

  // A sink that is paused or failing has not yet reported the tables that were paused since.
  [[nodiscard]] std::map<TableId, StatusRegistry::Held> holds_of(const std::string& name,
                                                                 const StatusRegistry::Sink& sink) const {
    std::map<TableId, StatusRegistry::Held> holds = sink.holds;
    if (pauses_.held.empty()) return holds;
    for (const SchemaPtr& schema : stream_.catalog().newest()) {
      if (pauses_.has_table(schema->name, name))
        holds.try_emplace(schema->table_id, StatusRegistry::Held{sink.loaded});
    }
    return holds;
  }

  void add_holds(const StatusRegistry::Sink& sink, SinkStatus& status) const {
    const std::map<TableId, StatusRegistry::Held> holds = holds_of(status.name, sink);
    Backlog::Cursors cursors;
    for (const auto& [table, held] : holds) {
      if (held.cursor && stream_.catalog().table(table).last_seq > *held.cursor)
        cursors[table] = *held.cursor;
    }
    Backlog::Counts counts = supervisor_.backlog().count(
        stream_, status.name, cursors, std::min(sink.loaded, head_.whole), view_.is_running);
    for (const auto& [table, held] : holds) {
      const Schema& schema = stream_.catalog().schema(table);
      if (!selection_.names(schema.name, schema.in_default_space) ||
          std::ranges::count(sinks_for(schema.name, schema.in_default_space), status.name) == 0)
        continue;
      const std::string_view state = held.error.empty() ? "catching_up" : "error";
      const stream::TableState stored = stream_.catalog().table(table);
      // A target without a cursor is backfilled, so all of its rows wait.
      const std::uint64_t waiting = held.cursor ? counts[table] : stored.rows();
      status.held.push_back({schema.name.text(),
                             pauses_.has_table(schema.name, status.name) ? "paused" : state, held.error,
                             waiting});
      status.waiting += waiting;
      const Seq cursor = held.cursor.value_or(0);
      if (stored.last_seq > cursor) status.lag = std::max(status.lag, age_after(cursor));
    }
  }

  // None if entries compete for the table, which is then its error.
  [[nodiscard]] std::vector<std::string> sinks_for(const TableName& table, bool in_default_space) const {
    std::optional<config::Options> options;
    static_cast<void>(failure_of(
        [&] { options = config_.table_options(supervisor_.source().name, table, in_default_space); }));
    std::vector<std::string> names;
    for (const config::Endpoint& sink : config_.sinks) {
      if (options && config::goes_to(*options, sink)) names.push_back(sink.name);
    }
    return names;
  }

  const config::Config& config_;
  const SourceSupervisor& supervisor_;
  const stream::Stream& stream_;
  const Selection& selection_;
  StatusRegistry::View view_;
  stream::Head head_;
  sinks::Pauses pauses_;
  Instant now_ = wall_clock();
};

}  // namespace

Status gather_status(Service& service, const Selection& selection) {
  Status status;
  for (const SourceSupervisor* supervisor : service.supervisors(selection.source))
    SupervisorStatus(service, *supervisor, selection).add_to(status);
  status.is_running = status.is_running || service.is_following();
  return status;
}

std::vector<std::string> Status::complaints(Duration max_lag) const {
  if (!is_running) return {"Tailrace is not running"};
  std::vector<std::string> lines;
  const auto judge = [&](const std::string& who, bool has_failed, double lag) {
    if (has_failed) {
      lines.push_back(who + " has an error");
    } else if (lag > std::chrono::duration<double>(max_lag).count()) {
      lines.push_back(fmt::format("{} lags by {:.1f} s", who, lag));
    }
  };
  for (const SourceStatus& source : sources) {
    judge(fmt::format("source \"{}\"", source.name), source.state == "error",
          source.state == "starting" || source.state == "stopped" ? source.lag : 0);
    if (source.state == "full")
      lines.push_back(fmt::format("source \"{}\" waits for room in the log", source.name));
  }
  for (const TableStatus& table : tables)
    judge(fmt::format("table {} of source \"{}\"", table.totals.table, table.totals.source),
          table.state == "error", table.lag);
  for (const SinkStatus& sink : sinks) {
    const bool holds_for_error = std::ranges::count(sink.held, "error", &HeldTable::state) > 0;
    judge(fmt::format(R"(sink "{}" of source "{}")", sink.name, sink.source),
          sink.state == "error" || holds_for_error, sink.lag);
  }
  return lines;
}

}  // namespace tailrace::daemon
