#pragma once

#include <optional>
#include <string>
#include <vector>

#include "db/partition_offsets.h"
#include "kafka/formats/decoder.h"
#include "sinks/sql/sql_sink.h"

// What the loaders of topics store in their sink about targets and topics.
namespace tailrace::sinks {

// Versions that have no ids of their own are matched by the names of their columns.
constexpr std::string_view kByNames = "names";

// Whose metadata and offsets they are.
[[nodiscard]] std::string topic_owner(const Route& route);
[[nodiscard]] bool is_wanted_topic(const Route& route, const std::string& topic);
[[nodiscard]] config::Options topic_table_options(const Route& route, const TableName& table,
                                                  bool in_default_space);
[[nodiscard]] bool is_loaded_table(const Route& route, const TableName& table, bool in_default_space);
[[nodiscard]] TableName topic_target(const Route& route, const Sink& sink, const TableName& table,
                                     bool in_default_space, const std::string& engine);
// Introduces the tables that the sink's metadata shows to have targets.
void introduce_topic_tables(SqlSink& sink);
// Those of the fields that the table's target has a column for, with its types.
[[nodiscard]] Schema describe_topic_target(const Route& route, SqlSink& sink, const TableName& table,
                                           bool in_default_space, const std::string& engine,
                                           const std::vector<std::string>& fields);

// The version that a target has.
struct StoredVersion {
  std::string lineage;
  Schema schema;

  [[nodiscard]] static std::string name_for(const TableName& target);
  [[nodiscard]] static std::optional<StoredVersion> of(const Metadata& metadata, const TableName& target);
  [[nodiscard]] static std::vector<StoredVersion> all(const Metadata& metadata);
  [[nodiscard]] std::string encode() const;

  static void fields(auto& self, auto& field) {
    field(1, self.lineage);
    field(2, self.schema);
  }
};

// A table that has been loaded from a topic.
struct TopicOrigin {
  std::string topic;
  kafka::TopicTable table;  // Without its version.
  std::string shard;

  [[nodiscard]] static TopicOrigin of(const kafka::Decoded& event, const std::string& topic);
  [[nodiscard]] static std::vector<TopicOrigin> all(const Metadata& metadata);
  // It takes effect with the sink's next commit. Returns whether the metadata entry has changed.
  bool save(Sink& sink) const;

  // Whether the two would overwrite and delete each other's rows.
  [[nodiscard]] bool collides_with(const TopicOrigin& other) const;
  [[nodiscard]] Error collision(const TopicOrigin& other, const TableName& target) const;
  // Throws if the target is loaded from another topic. A topic gives it up with its offsets.
  void check_sole(const Metadata& metadata, db::PartitionOffsetRows& offsets, const TableName& target) const;

  static void fields(auto& self, auto& field) {
    field(1, self.topic);
    kafka::TopicTable::fields(self.table, field);
    field(7, self.shard);
  }
};

// The tables of which a tombstone in the topic may be.
[[nodiscard]] std::vector<kafka::TopicTable> tables_of_topic(const Metadata& metadata,
                                                             const std::string& topic);

}  // namespace tailrace::sinks
