// The status as Prometheus metrics.

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <map>

#include "daemon/status/status.h"

namespace tailrace::daemon {
namespace {

using Tags = std::vector<prometheus::ClientMetric::Label>;

class Families {
 public:
  // A name that ends in _total is that of a counter.
  template <typename Number>
  void add(const std::string& name, const char* help, const Tags& tags, Number value) {
    const bool is_counter = name.ends_with("_total");
    const auto [family, is_new] = families_.try_emplace(name);
    if (is_new)
      family->second = {"tailrace_" + name, help,
                        is_counter ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge};
    prometheus::ClientMetric& metric = family->second.metric.emplace_back();
    metric.label = tags;
    (is_counter ? metric.counter.value : metric.gauge.value) = static_cast<double>(value);
  }

  void add_counts(const std::string& name, const char* help, Tags tags, const LabelCounts& counts) {
    tags.emplace_back();
    for (const Label label : kLabels) {
      tags.back() = {"label", std::string(label_name(label))};
      add(name, help, tags, counts[label]);
    }
  }

  [[nodiscard]] std::string text() const {
    std::vector<prometheus::MetricFamily> all;
    all.reserve(families_.size());
    for (const auto& [name, family] : families_) all.push_back(family);
    return prometheus::TextSerializer().Serialize(all);
  }

 private:
  std::map<std::string, prometheus::MetricFamily> families_;
};

}  // namespace

std::string format_metrics(const Status& status, const std::vector<JobStatus>& jobs) {
  Families out;
  for (const SourceStatus& source : status.sources) {
    const Tags tags = {{"source", source.name}};
    out.add("source_failing", "Whether capture has stopped on an error.", tags, source.state == "error");
    out.add("source_full", "Whether capture waits for room below max_size.", tags, source.state == "full");
    out.add("source_seq", "The number of the last stored event.", tags, source.head.whole);
    out.add("stream_bytes", "The stored events before compression, which max_size limits.", tags,
            source.head.bytes);
    out.add("disk_bytes", "What the source takes in the state folder.", tags, source.disk_bytes);
    if (source.source_log_bytes)
      out.add("source_log_bytes", "The log that the source must keep for us.", tags,
              *source.source_log_bytes);
  }
  for (const TableStatus& table : status.tables) {
    const Tags tags = {{"source", table.totals.source}, {"table", table.totals.table}};
    out.add("table_lag_seconds", "How far capture is behind.", tags, table.lag);
    out.add("table_failing", "Whether the table has stopped on an error.", tags, table.state == "error");
    out.add("table_paused", "Whether the table is paused.", tags, table.state == "paused");
    out.add("table_rows", "The rows that the table has, as captured.", tags, table.rows);
    out.add("table_scanned_rows", "The rows that a running scan has read.", tags,
            table.is_scanning ? table.scanned_rows : 0);
    out.add("table_heals_total", "Gaps in the changes that a scan has mended.", tags, table.totals.heals);
    out.add("table_quarantined_rows", "Rows that its transform holds back.", tags, table.quarantined);
    for (const auto& [rule, count] : table.violations)
      out.add("table_rule_failures_total", "Rows that have broken a rule.",
              {tags[0], tags[1], {"rule", rule}}, count);
    out.add_counts("table_events_total", "Captured rows by label.", tags, table.totals.counts);
  }
  for (const SinkStatus& sink : status.sinks) {
    const Tags tags = {{"sink", sink.name}, {"source", sink.source}};
    out.add("sink_lag_seconds", "The age of the oldest stored event that is not loaded.", tags, sink.lag);
    out.add("sink_failing", "Whether the sink has stopped on an error.", tags, sink.state == "error");
    out.add("sink_paused", "Whether the sink is paused.", tags, sink.state == "paused");
    out.add("sink_waiting_events", "Stored events that are not loaded.", tags, sink.waiting);
    out.add("sink_failing_tables", "Tables that an error holds.", tags,
            std::ranges::count(sink.held, "error", &HeldTable::state));
    out.add("sink_quarantined_rows", "Rows in quarantine.", tags, sink.quarantined);
    out.add("sink_zero_dates_total", "Zero dates that became NULL.", tags, sink.replaced.zero_dates);
    out.add("sink_unfit_values_total", "Values that unfit_values has replaced.", tags,
            sink.replaced.unfit_values);
    out.add_counts("sink_events_total", "Loaded rows by label.", tags, sink.counts);
  }
  for (const JobStatus& job : jobs) {
    const Tags tags = {{"name", job.name}};  // Prometheus has a label `job` of its own.
    out.add("job_running", "Whether a run is under way.", tags, job.is_running);
    out.add("job_failing", "Whether the last run that is over has failed.", tags, job.has_failed);
    if (job.ended != 0)
      out.add("job_end_timestamp_seconds", "When that run ended.", tags,
              (job.ended - kUnixEpoch) / kMicrosPerSecond);
  }
  return out.text();
}

}  // namespace tailrace::daemon
