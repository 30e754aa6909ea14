// `tailrace status`.

#include "daemon/status/status.h"

#include <fmt/core.h>

#include "api/commands.h"
#include "api/counts.h"
#include "base/text.h"
#include "config/values.h"

namespace tailrace::api {
namespace {

JsonObject condition_members(std::string_view state, double lag, const daemon::LastError& error) {
  return {{"state", state},
          {"lag_seconds", Json::fixed(lag, 3)},
          {"last_error", Json::text_or_null(error.message)},
          {"last_error_time", error.message.empty() ? Json() : Json(instant_text(error.time))}};
}

Json source_json(const daemon::SourceStatus& source) {
  return JsonObject{{"source", source.name}}
      .add(condition_members(source.state, source.lag, source.error))
      .add({{"seq", source.head.whole},
            {"source_log_bytes", source.source_log_bytes},
            {"stream_bytes", source.head.bytes},
            {"disk_bytes", source.disk_bytes},
            {"warnings", source.warnings}});
}

Json table_json(const daemon::TableStatus& table) {
  JsonObject rules;
  for (const auto& [rule, count] : table.violations) rules.add(rule, count);
  const JsonObject scan{{"rows", table.scanned_rows},
                        {"estimated_rows", table.estimated_rows == 0 ? Json() : Json(table.estimated_rows)}};
  return count_members(table.totals)
      .add({{"healed", table.totals.heals},
            {"rows", table.rows},
            {"quarantined", table.quarantined},
            {"rule_failures", rules},
            {"capture", table.capture},
            {"sinks", table.sinks}})
      .add(condition_members(table.state, table.lag, table.error))
      .add("scan", table.is_scanning ? Json(scan) : Json());
}

Json held_table_json(const daemon::HeldTable& table) {
  return JsonObject{{"table", table.table},
                    {"state", table.state},
                    {"error", Json::text_or_null(table.error)},
                    {"waiting", table.waiting}};
}

Json sink_json(const daemon::SinkStatus& sink) {
  return JsonObject{{"sink", sink.name}, {"source", sink.source}}
      .add(label_members(sink.counts))
      .add(condition_members(sink.state, sink.lag, sink.error))
      .add({{"seq", sink.loaded},
            {"waiting", sink.waiting},
            {"quarantined", sink.quarantined},
            {"zero_dates", sink.replaced.zero_dates},
            {"unfit_values", sink.replaced.unfit_values},
            {"held", Json::array_of(sink.held, held_table_json)},
            {"warnings", sink.warnings}});
}

std::string status_json(const daemon::Status& status, const std::vector<std::string>& complaints) {
  return JsonObject{{"state", status.is_running ? "running" : "stopped"},
                    {"sources", Json::array_of(status.sources, source_json, "\n  ")},
                    {"tables", Json::array_of(status.tables, table_json, "\n  ")},
                    {"sinks", Json::array_of(status.sinks, sink_json, "\n  ")},
                    {"complaints", complaints}}
      .spaced("\n ")
      .line();
}

std::string lag_text(double seconds) {
  if (seconds < 120) return fmt::format("{:.1f}s", seconds);
  return seconds < 7200 ? fmt::format("{:.0f}m", seconds / 60) : fmt::format("{:.1f}h", seconds / 3600);
}

std::string size_text(std::uint64_t bytes) {
  const auto size = static_cast<double>(bytes);
  return size < 1e9 ? fmt::format("{:.1f} MB", size / 1e6) : fmt::format("{:.1f} GB", size / 1e9);
}

std::string state_text(const daemon::TableStatus& table) {
  if (!table.is_scanning) return std::string(table.state);
  return fmt::format(
      "{} {}{}", table.state, table.scanned_rows,
      table.estimated_rows > table.scanned_rows ? fmt::format(" of about {}", table.estimated_rows) : "");
}

std::string status_tables(const daemon::Status& status) {
  if (status.sources.empty()) return "Tailrace has not run with this configuration yet\n";
  std::string remarks;
  const auto remark = [&](const std::string& who, const daemon::LastError& error) {
    if (!error.message.empty())
      remarks += fmt::format("\n{}: {} {}\n{}\n", who, error.lasts ? "failing since" : "last failed at",
                             instant_text(error.time), error.message);
  };
  std::vector<std::vector<std::string>> sources = {
      {"source", "state", "lag", "seq", "source's log", "our disk"}};
  for (const daemon::SourceStatus& source : status.sources) {
    sources.push_back(
        {source.name, std::string(source.state), lag_text(source.lag), std::to_string(source.head.whole),
         source.source_log_bytes ? size_text(*source.source_log_bytes) : "-", size_text(source.disk_bytes)});
    remark("source " + source.name, source.error);
    for (const std::string& warning : source.warnings)
      remarks += fmt::format("\nsource {}: note: {}\n", source.name, warning);
  }
  std::vector<std::vector<std::string>> tables = {
      with_label_headings({"source", "table", "capture", "state", "lag"})};
  for (const daemon::TableStatus& table : status.tables) {
    tables.push_back(
        {table.totals.source, table.totals.table, table.capture, state_text(table), lag_text(table.lag)});
    add_counts(tables.back(), table.totals.counts);
    remark("table " + table.totals.table, table.error);
    if (!table.violations.empty())
      remarks += fmt::format("\ntable {}: {} row(s) in quarantine\n", table.totals.table, table.quarantined);
    for (const auto& [rule, count] : table.violations)
      remarks += fmt::format("  \"{}\" has failed for {} row(s)\n", rule, count);
  }
  std::vector<std::vector<std::string>> sinks = {
      with_label_headings({"source", "sink", "state", "lag", "waiting", "quarantined"})};
  for (const daemon::SinkStatus& sink : status.sinks) {
    sinks.push_back({sink.source, sink.name, std::string(sink.state), lag_text(sink.lag),
                     std::to_string(sink.waiting), std::to_string(sink.quarantined)});
    add_counts(sinks.back(), sink.counts);
    remark("sink " + sink.name, sink.error);
    remarks += describe_replaced({sink.source, sink.name, sink.replaced});
    for (const std::string& warning : sink.warnings)
      remarks += fmt::format("\nsink {}: note: {}\n", sink.name, warning);
    for (const daemon::HeldTable& table : sink.held) {
      remarks +=
          fmt::format("\nsink {} holds table {}: {}\n", sink.name, table.table,
                      table.error.empty() || table.error == sink.error.message ? table.state : table.error);
    }
  }
  return fmt::format("{}\n{}\n{}{}", format_table(sources), format_table(tables), format_table(sinks),
                     remarks);
}

std::string job_remarks(const config::Config& config) {
  std::string remarks;
  for (const daemon::JobStatus& job : daemon::gather_jobs(config)) {
    if (job.has_failed)
      remarks +=
          fmt::format("\njob {0}: its last run has failed; see `tailrace job history {0}`\n", job.name);
  }
  return remarks;
}

void hide_errors(daemon::Status& status) {
  const auto hide = [](std::string& error) { error = error.empty() ? "" : kHiddenError; };
  for (daemon::SourceStatus& source : status.sources) hide(source.error.message);
  for (daemon::TableStatus& table : status.tables) hide(table.error.message);
  for (daemon::SinkStatus& sink : status.sinks) {
    hide(sink.error.message);
    for (daemon::HeldTable& table : sink.held) hide(table.error);
  }
}

}  // namespace

Reply execute(const StatusRequest& request, const Call& call) {
  const std::optional<Duration> max_lag =
      request.max_lag.empty() ? std::nullopt
                              : std::optional(config::parse_duration("--max-lag", request.max_lag));
  daemon::Status status = daemon::gather_status(call.service, request);
  if (call.caller.is_viewer) hide_errors(status);
  if (status.tables.empty())
    request.check_tables(daemon::tables_in(call.service.supervisors(request.source)));
  const std::vector<std::string> complaints = status.complaints(max_lag.value_or(kForever));
  call.output(call.json ? status_json(status, complaints)
                        : status_tables(status) + job_remarks(call.service.config()));
  Reply reply;
  for (const std::string& complaint : max_lag ? complaints : std::vector<std::string>()) {
    reply.say("unhealthy: " + complaint);
    reply.status = 1;
  }
  return reply;
}

}  // namespace tailrace::api
