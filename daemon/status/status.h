#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/jobs/job_status.h"
#include "daemon/selection.h"
#include "daemon/service.h"
#include "sinks/replaced_values.h"

// How everything is doing. docs/monitoring.md explains the states and the lags, which are in seconds.
namespace tailrace::daemon {

struct SourceStatus {
  std::string name;
  std::string_view state;
  double lag = 0;
  LastError error;
  stream::Head head;
  std::optional<std::uint64_t> source_log_bytes;
  std::uint64_t disk_bytes = 0;
  std::vector<std::string> warnings;
};

struct TableStatus {
  TableCounts totals;
  std::string capture;
  std::vector<std::string> sinks;
  std::string_view state;
  double lag = 0;
  LastError error;
  std::uint64_t rows = 0;
  bool is_scanning = false;
  std::uint64_t scanned_rows = 0;
  std::uint64_t estimated_rows = 0;  // 0 if unknown.
  std::uint64_t quarantined = 0;
  std::map<std::string, std::uint64_t> violations;
};

struct HeldTable {
  std::string table;
  std::string_view state;
  std::string error;
  std::uint64_t waiting = 0;  // The events that the sink has loaded past.
};

// Of one sink, for one source.
struct SinkStatus {
  std::string name;
  std::string source;
  std::string_view state;
  double lag = 0;
  LastError error;
  Seq loaded = 0;
  std::uint64_t waiting = 0;
  LabelCounts counts;
  std::uint64_t quarantined = 0;
  sinks::ReplacedValues replaced;
  std::vector<HeldTable> held;
  std::vector<std::string> warnings;
};

struct Status {
  bool is_running = false;
  std::vector<SourceStatus> sources;
  std::vector<TableStatus> tables;
  std::vector<SinkStatus> sinks;

  // Why it is unhealthy, a line each. They quote no error, as those may have keys.
  [[nodiscard]] std::vector<std::string> complaints(Duration max_lag) const;
};

// Of what `selection` names. It waits for no stage and no server.
[[nodiscard]] Status gather_status(Service& service, const Selection& selection);

// In Prometheus's text format.
[[nodiscard]] std::string format_metrics(const Status& status, const std::vector<JobStatus>& jobs);

}  // namespace tailrace::daemon
