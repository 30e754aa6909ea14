#pragma once

#include <string>
#include <vector>

#include "api/commands.h"

namespace tailrace::api {

// What a replay of one source into one sink does not load again, so that its answer can say so.
class ReplayGaps {
 public:
  // For the events after `from`, which are retained.
  ReplayGaps(const Service& service, const SourceSupervisor& supervisor, const config::Endpoint& sink,
             const Selection& request, Seq from);

  // Whether any table that the request names goes to the sink.
  [[nodiscard]] bool has_tables() const { return !tables_.empty(); }
  [[nodiscard]] bool skips_any() const { return !skips_.empty(); }

  // Names the tables whose targets skip events, each with the way to mend it.
  void report_skips(Reply& reply) const;
  // Once the sink has come to the end: names the tables and the rows that it has set aside.
  void report_holds(Reply& reply) const;

 private:
  void find_unloadable_events(const std::vector<SchemaPtr>& suspects, const std::stop_token& stop);

  const SourceSupervisor& supervisor_;
  const config::Endpoint& sink_;
  Seq from_;
  std::map<TableId, SchemaPtr> tables_;
  std::map<TableId, std::string_view> skips_;
};

}  // namespace tailrace::api
