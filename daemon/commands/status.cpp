// `tailrace status`.

#include "daemon/status.h"

#include <fmt/core.h>

#include "base/text.h"
#include "config/values.h"
#include "daemon/commands.h"
#include "model/json.h"

namespace tailrace::daemon {
namespace {

std::string condition_json(std::string_view state, double lag, const LastError& error) {
  const bool has_error = !error.message.empty();
  return fmt::format(R"("state": "{}", "lag_seconds": {:.3f}, "last_error": {}, "last_error_time": {})",
                     state, lag, has_error ? json_string(error.message) : "null",
                     has_error ? json_string(instant_text(error.time)) : "null");
}

std::string table_json(const TableStatus& table) {
  const std::string estimate = table.estimated_rows == 0 ? "null" : std::to_string(table.estimated_rows);
  std::vector<std::string> rules;
  rules.reserve(table.violations.size());
  for (const auto& [rule, count] : table.violations)
    rules.push_back(fmt::format("{}: {}", json_string(rule), count));
  return fmt::format(
      R"({{{}, "healed": {}, "rows": {}, "quarantined": {}, "rule_failures": {{{}}}, "capture": {}, "sinks": {}, {}, "scan": {}}})",
      counts_as_json(table.totals), table.totals.heals, table.rows, table.quarantined, join(rules),
      json_string(table.capture), json_strings(table.sinks),
      condition_json(table.state, table.lag, table.error),
      table.is_scanning ? fmt::format(R"({{"rows": {}, "estimated_rows": {}}})", table.scanned_rows, estimate)
                        : "null");
}

std::string sink_json(const SinkStatus& sink) {
  std::vector<std::string> held;
  held.reserve(sink.held.size());
  for (const HeldTable& table : sink.held) {
    held.push_back(fmt::format(R"({{"table": {}, "state": "{}", "error": {}, "waiting": {}}})",
                               json_string(table.table), table.state,
                               table.error.empty() ? "null" : json_string(table.error), table.waiting));
  }
  return fmt::format(
      R"({{"sink": {}, "source": {}{}, {}, "seq": {}, "waiting": {}, "quarantined": {}, "held": [{}], "warnings": {}}})",
      json_string(sink.name), json_string(sink.source), label_members(sink.counts),
      condition_json(sink.state, sink.lag, sink.error), sink.loaded, sink.waiting, sink.quarantined,
      join(held), json_strings(sink.warnings));
}

std::string status_json(const Status& status, const std::vector<std::string>& complaints) {
  std::vector<std::string> sources;
  sources.reserve(status.sources.size());
  for (const SourceStatus& source : status.sources) {
    sources.push_back(fmt::format(
        R"({{"source": {}, {}, "seq": {}, "source_log_bytes": {}, "stream_bytes": {}, "disk_bytes": {}, "warnings": {}}})",
        json_string(source.name), condition_json(source.state, source.lag, source.error), source.head.whole,
        source.source_log_bytes ? std::to_string(*source.source_log_bytes) : "null", source.head.bytes,
        source.disk_bytes, json_strings(source.warnings)));
  }
  std::vector<std::string> tables;
  std::ranges::transform(status.tables, std::back_inserter(tables), table_json);
  std::vector<std::string> sinks;
  std::ranges::transform(status.sinks, std::back_inserter(sinks), sink_json);
  return fmt::format(
      "{{\"state\": \"{}\",\n \"sources\": [{}],\n \"tables\": [{}],\n \"sinks\": [{}],\n \"complaints\": "
      "{}}}\n",
      status.is_running ? "running" : "stopped", join(sources, ",\n  "), join(tables, ",\n  "),
      join(sinks, ",\n  "), json_strings(complaints));
}

std::string lag_text(double seconds) {
  if (seconds < 120) return fmt::format("{:.1f}s", seconds);
  return seconds < 7200 ? fmt::format("{:.0f}m", seconds / 60) : fmt::format("{:.1f}h", seconds / 3600);
}

std::string size_text(std::uint64_t bytes) {
  const auto size = static_cast<double>(bytes);
  return size < 1e9 ? fmt::format("{:.1f} MB", size / 1e6) : fmt::format("{:.1f} GB", size / 1e9);
}

std::string state_text(const TableStatus& table) {
  if (!table.is_scanning) return std::string(table.state);
  return fmt::format(
      "{} {}{}", table.state, table.scanned_rows,
      table.estimated_rows > table.scanned_rows ? fmt::format(" of about {}", table.estimated_rows) : "");
}

std::string status_tables(const Status& status) {
  if (status.sources.empty()) return "Tailrace has not run with this configuration yet\n";
  std::string remarks;
  const auto remark = [&](const std::string& who, const LastError& error) {
    if (!error.message.empty())
      remarks += fmt::format("\n{}: {} {}\n{}\n", who, error.lasts ? "failing since" : "last failed at",
                             instant_text(error.time), error.message);
  };
  std::vector<std::vector<std::string>> sources = {
      {"source", "state", "lag", "seq", "source's log", "our disk"}};
  for (const SourceStatus& source : status.sources) {
    sources.push_back(
        {source.name, std::string(source.state), lag_text(source.lag), std::to_string(source.head.whole),
         source.source_log_bytes ? size_text(*source.source_log_bytes) : "-", size_text(source.disk_bytes)});
    remark("source " + source.name, source.error);
    for (const std::string& warning : source.warnings)
      remarks += fmt::format("\nsource {}: note: {}\n", source.name, warning);
  }
  std::vector<std::vector<std::string>> tables = {
      with_label_headings({"source", "table", "capture", "state", "lag"})};
  for (const TableStatus& table : status.tables) {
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
  for (const SinkStatus& sink : status.sinks) {
    sinks.push_back({sink.source, sink.name, std::string(sink.state), lag_text(sink.lag),
                     std::to_string(sink.waiting), std::to_string(sink.quarantined)});
    add_counts(sinks.back(), sink.counts);
    remark("sink " + sink.name, sink.error);
    for (const std::string& warning : sink.warnings)
      remarks += fmt::format("\nsink {}: note: {}\n", sink.name, warning);
    for (const HeldTable& table : sink.held) {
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
  for (const JobStatus& job : gather_jobs(config)) {
    if (job.has_failed)
      remarks +=
          fmt::format("\njob {0}: its last run has failed; see `tailrace job history {0}`\n", job.name);
  }
  return remarks;
}

void hide_errors(Status& status) {
  const auto hide = [](std::string& error) { error = error.empty() ? "" : kHiddenError; };
  for (SourceStatus& source : status.sources) hide(source.error.message);
  for (TableStatus& table : status.tables) hide(table.error.message);
  for (SinkStatus& sink : status.sinks) {
    hide(sink.error.message);
    for (HeldTable& table : sink.held) hide(table.error);
  }
}

}  // namespace

Reply show_status(Service& service, const Request& request, const Output& output) {
  const std::optional<Duration> max_lag =
      request.max_lag.empty() ? std::nullopt
                              : std::optional(config::parse_duration("--max-lag", request.max_lag));
  Status status = gather_status(service, request);
  if (request.hides_values) hide_errors(status);
  if (status.tables.empty()) request.check_table(tables_in(service.supervisors(request.source)));
  const std::vector<std::string> complaints = status.complaints(max_lag.value_or(kForever));
  output(request.json ? status_json(status, complaints)
                      : status_tables(status) + job_remarks(service.config()));
  Reply reply;
  for (const std::string& complaint : max_lag ? complaints : std::vector<std::string>()) {
    reply.say("unhealthy: " + complaint);
    reply.status = 1;
  }
  return reply;
}

}  // namespace tailrace::daemon
