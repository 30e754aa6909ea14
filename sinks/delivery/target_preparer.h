#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "sinks/delivery/sink_session.h"
#include "sinks/delivery/target_claims.h"
#include "sinks/delivery/target_prefetch.h"
#include "sinks/hiding/hiding_waits.h"

namespace tailrace::sinks {

// Keeps a sink's targets in step with the stream's catalog: claims, creates and alters them, and hands their
// tables to the session. It borrows all of its arguments.
//
// Targets that are new to the sink are taken together, in two commits. A table for which that does not work
// is then prepared alone, just as it would be after a kill at that point. So an error names one table, and
// holds no other.
class TargetPreparer {
 public:
  TargetPreparer(const Route& route, stream::Stream& stream, TargetClaims& claims, SinkSession& session);

  // Prepares the tables that need it, if the catalog has changed or any table is due again.
  void follow_catalog();
  // The catalog's version at the last such call, or 0 if a table is due again.
  [[nodiscard]] std::uint64_t version() const { return version_; }
  // Some held tables may be tried again.
  void make_due() { version_ = 0; }
  // The table's target has to be looked at anew.
  void prepare_again(TableId table);
  // The same for those whose clear values can leave now.
  void resume_hiding();

 private:
  struct NewTarget {
    const ConfiguredTable* table = nullptr;
    AssessedTable assessed;
    bool is_ready = false;
  };

  std::vector<ConfiguredTable> find_due();
  [[nodiscard]] bool is_over(TableId table) const;
  // Returns the shards that have to wait until another has created their target.
  std::vector<ConfiguredTable> prepare_all(const std::vector<ConfiguredTable>& tables);
  AssessedTable look_at(const ConfiguredTable& table);

  void prepare_alone(const ConfiguredTable& table);
  void finish_alone(AssessedTable assessed, const config::Options& table);
  void follow_version(AssessedTable& assessed);

  [[nodiscard]] bool can_join_others(const AssessedTable& assessed) const;
  void prepare_together(std::vector<NewTarget>& targets);
  void create(std::vector<NewTarget>& targets);
  bool take_as_it_is(NewTarget& target);
  void stage(NewTarget& target);

  void start_loading(AssessedTable assessed);

  const Route& route_;
  stream::Stream& stream_;
  TargetClaims& claims_;
  SinkSession& session_;
  Sink& sink_;
  TableCatalog* target_catalog_;  // Null if the sink has none.
  HidingWaits hiding_;
  // Those that were prepared under each state's name.
  std::map<std::string, std::set<TableId>> tables_by_state_;
  std::uint64_t version_ = 0;
};

}  // namespace tailrace::sinks
