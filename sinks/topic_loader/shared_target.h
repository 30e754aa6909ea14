#pragma once

#include <deque>
#include <map>
#include <memory>

#include "db/partition_offsets.h"
#include "kafka/formats/decoder.h"
#include "sinks/delivery/target_claims.h"
#include "sinks/topic_loader/seen_columns.h"

namespace tailrace::sinks {

// One loader's connection to a SQL sink that others load too.
//
// Each meets a table's versions in its own time. So the sink stores the version that its target has, which
// only moves forward. Whoever alters a target first takes every partition away, and all then look at it
// again.
class SharedTarget {
 public:
  // The way of one version's rows into its target.
  struct TableRoute {
    Schema schema;  // As the sink takes it.
    Load load = Load::kUpsert;
    std::vector<std::size_t> kept;  // The positions in the record's rows. Empty for all.
    TableName target;
    bool is_partial = false;  // Its rows lack values that are unchanged.
    std::size_t source_columns = 0;
  };

  SharedTarget(const Route& route, TargetClaims& claims);

  [[nodiscard]] SqlSink& sink() { return *sink_; }
  [[nodiscard]] db::PartitionOffsetRows& offsets() { return offsets_; }

  // Has every target looked at again before its next row.
  void forget() {
    table_routes_.clear();
    made_.clear();
    topic_tables_.clear();
    stored_versions_.clear();
  }
  // Whether a reset must leave the rows of the event's target alone.
  [[nodiscard]] bool spares_rows(const kafka::Decoded& event) const;
  [[nodiscard]] bool has_admitted(const kafka::Decoded& event, const std::string& topic) const;

  // Outside a transaction. Throws db::Overtaken after altering a target. Null for a reset of a table that has
  // no target yet. The result lasts until forget().
  const TableRoute* admit(const kafka::Decoded& event, const std::string& topic);

  // Outside a transaction. Those of the distinct `keys` that the target has no row for.
  std::vector<std::string_view> lacking(const TableRoute& table_route,
                                        std::span<const std::string_view> keys);

  // Outside a transaction. The table of the topic's tombstones, or null if no row has come from the topic.
  // The result lasts until the next admit().
  const kafka::TopicTable* table_of(const std::string& topic);

  // Outside a transaction. The first call erases the values of hidden columns in every target, and later ones
  // look again at the targets that wait. Returns whether the partitions must be claimed again.
  bool clear_hidden_values();
  // The targets that wait for a person to rule on their hidden values, by table.
  [[nodiscard]] const std::map<TableName, Error>& waiting() const { return waiting_; }

 private:
  // By version, and its values that are unchanged.
  using Passages = std::map<std::pair<const Schema*, std::string>, const TableRoute*>;

  bool clear_hidden_values(const StoredVersion& stored, const TableName& target, const SeenColumns& seen);
  std::set<std::string> admit_columns(const kafka::Decoded& event, const std::string& topic,
                                      const TargetSpec& spec, const std::optional<StoredVersion>& before);
  const TableRoute* open_table_route(const kafka::Decoded& event, const std::string& topic,
                                     const std::string& left_out);
  void fit_target(TargetSpec spec, const std::optional<StoredVersion>& before, const StoredVersion& after,
                  const std::string& topic);

  Route route_;
  TargetClaims& claims_;
  std::unique_ptr<SqlSink> sink_;
  db::Database& database_;
  std::string owner_;
  db::PartitionOffsetRows offsets_;
  std::map<TableName, TableId> table_ids_;
  std::deque<TableRoute> made_;
  std::map<std::string, Passages> table_routes_;  // By topic.
  std::map<std::string, std::vector<kafka::TopicTable>> topic_tables_;
  std::vector<SchemaPtr>
      stored_versions_;  // Those of tombstones, which `table_routes_` knows by their addresses.
  bool has_cleared_ = false;
  std::map<TableName, Error> waiting_;
};

}  // namespace tailrace::sinks
