#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "capture/capture_status.h"
#include "sinks/delivery/held_tables.h"
#include "sinks/replaced_values.h"
#include "stream/stream.h"

namespace tailrace::daemon {

// The last error of something.
struct LastError {
  std::string message;
  Instant time = 0;  // When it began.
  bool lasts = false;

  // Returns whether the error is a new one.
  bool set(const std::optional<Error>& error);

  static void fields(auto& self, auto& field) {
    field(1, self.message);
    field(2, self.time);
  }
};

// What the stages of one source report of themselves. It outlasts them, and is stored in the stream for when
// no daemon runs. Any thread may call, and none waits for a stage.
class StatusRegistry {
 public:
  struct Table {
    capture::CaptureStatus::Table reported;  // Without its problem.
    LastError error;

    static void fields(auto& self, auto& field) {
      field(1, self.reported.name);
      field(2, self.reported.strategy);
      field(3, self.reported.in_default_space);
      field(4, self.reported.fresh_until);
      field(5, self.error);
    }
  };
  struct Held {
    std::optional<Seq> cursor;
    std::string error;

    static void fields(auto& self, auto& field) {
      field(1, self.cursor);
      field(2, self.error);
    }
  };
  struct Sink {
    Seq loaded = 0;
    LabelCounts counts;
    LastError error;
    std::map<TableId, Held> holds;
    sinks::ReplacedValues replaced;

    std::optional<Error> failure;  // Of the sink as a whole, while it lasts.
    bool has_begun = false;
    Instant busy_since = 0;

    // Of a source that reads topics.
    std::map<std::string, Error> stopped_partitions;
    Instant behind_since = 0;
    std::uint64_t waiting_records = 0;

    static void fields(auto& self, auto& field) {
      field(1, self.loaded);
      field(2, self.counts);
      field(3, self.error);
      field(4, self.holds);
      field(5, self.replaced);
    }
  };
  struct View {
    LastError error;
    std::map<TableName, Table> tables;
    std::map<std::string, Sink> sinks;
    Instant reported_at = 0;

    bool is_running = false;
    Instant switched_at = 0;  // When that last changed.
    bool has_begun = false;
    bool is_full = false;  // Capture waits for room in the log.
    Instant merging_since = 0;
    std::optional<std::uint64_t> held_bytes;

    static void fields(auto& self, auto& field) {
      field(1, self.error);
      field(2, self.tables);
      field(3, self.sinks);
    }
  };

  explicit StatusRegistry(const stream::Stream& stream);

  [[nodiscard]] View view() const;
  [[nodiscard]] Sink sink(const std::string& name) const;
  // For what is not stored, or whose loss does no harm.
  void edit(const std::function<void(View&)>& change);

  // A pipeline starts or ends. Errors stay on record, but no longer count as present.
  void set_running(bool is_running);
  void report(const capture::CaptureStatus& capture_status);
  void fail(const Error& error);
  void report(const std::string& sink, Seq loaded, const LabelCounts& more,
              const std::map<TableId, sinks::HeldTable>& holds);
  void report(const std::string& sink, const LabelCounts& more,
              const std::map<std::string, Error>& stopped_partitions, Instant behind_since,
              std::uint64_t waiting_records);
  void count(const std::string& sink, const sinks::ReplacedValues& more);
  void fail(const std::string& sink, const Error& error);

  // Unless `always`, only if something that is stored has changed.
  void save(stream::Stream& stream, bool always);

 private:
  mutable std::mutex mutex_;
  View view_;
  bool needs_saving_ = false;
};

}  // namespace tailrace::daemon
