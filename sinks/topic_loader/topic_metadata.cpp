#include "sinks/topic_loader/topic_metadata.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/bytes.h"
#include "base/tagged.h"
#include "base/text.h"
#include "config/values.h"
#include "sinks/naming/table_naming.h"

namespace tailrace::sinks {
namespace {

constexpr std::string_view kVersionPrefix = "schema/";
constexpr std::string_view kOriginPrefix = "topic/";

StoredVersion decode_version(std::string_view record) {
  auto stored = decode_record<StoredVersion>(record);
  // Such a version does not store it.
  if (stored.lineage == kByNames) stored.schema.in_default_space = kafka::is_in_default_space(stored.schema);
  return stored;
}

// Both Debezium and we end a topic's name with that of its table, unless told otherwise.
bool is_named_after(const std::string& topic, const TableName& table) {
  std::string end = "." + table.text();
  std::ranges::replace_if(
      end, [](unsigned char each) { return std::isalnum(each) == 0 && each != '.' && each != '-'; }, '_');
  return topic.ends_with(end);
}

}  // namespace

std::string topic_owner(const Route& route) {
  return fmt::format("sink/{}/{}/{}", route.config.name, route.source.name, route.sink.name);
}

bool is_wanted_topic(const Route& route, const std::string& topic) {
  return !topic.starts_with("_tailrace.") &&
         std::ranges::any_of(route.source.options.names("topics"),
                             [&](const std::string& pattern) { return config::matches(pattern, topic); });
}

config::Options topic_table_options(const Route& route, const TableName& table, bool in_default_space) {
  return route.config.table_options(route.source.name, table, in_default_space)
      .value_or(route.config.table_defaults);
}

bool is_loaded_table(const Route& route, const TableName& table, bool in_default_space) {
  const std::optional<config::Options> options =
      route.config.table_options(route.source.name, table, in_default_space);
  return options && config::goes_to(*options, route.sink);
}

TableName topic_target(const Route& route, const Sink& sink, const TableName& table, bool in_default_space,
                       const std::string& engine) {
  return sink.target({.engine = engine, .name = table, .in_default_space = in_default_space},
                     topic_table_options(route, table, in_default_space));
}

void introduce_topic_tables(SqlSink& sink) {
  const auto* const naming = capability<TableNaming>(sink);
  if (naming == nullptr) return;
  for (const StoredVersion& stored : StoredVersion::all(sink.all_metadata()))
    naming->introduce(stored.schema);
}

Schema describe_topic_target(const Route& route, SqlSink& sink, const TableName& table, bool in_default_space,
                             const std::string& engine, const std::vector<std::string>& fields) {
  const TableName target = topic_target(route, sink, table, in_default_space, engine);
  const db::TableInfo info = sink.database().find_table(target).value_or(db::TableInfo());
  Schema wanted;
  for (const std::string& field : fields) wanted.columns.push_back({.name = field});
  const ColumnNames names = sink.column_names({.schema = &wanted, .target = target, .is_ours = true}, info);
  Schema found{.engine = route.sink.engine, .name = info.name};
  for (const std::string& field : fields) {
    if (const db::ColumnInfo* const column = info.column(names.of(field)))
      found.columns.push_back({.name = field, .type = column->type});
  }
  return found;
}

std::string StoredVersion::name_for(const TableName& target) {
  return std::string(kVersionPrefix) + digest(target.text());
}

std::optional<StoredVersion> StoredVersion::of(const Metadata& metadata, const TableName& target) {
  const auto found = metadata.find(name_for(target));
  if (found == metadata.end() || found->second.empty()) return std::nullopt;
  return decode_version(found->second);
}

std::vector<StoredVersion> StoredVersion::all(const Metadata& metadata) {
  std::vector<StoredVersion> versions;
  for (const auto& [name, record] : metadata) {
    if (name.starts_with(kVersionPrefix) && !record.empty()) versions.push_back(decode_version(record));
  }
  return versions;
}

std::string StoredVersion::encode() const { return encode_record(*this); }

TopicOrigin TopicOrigin::of(const kafka::Decoded& event, const std::string& topic) {
  return {topic, event.topic_table(), event.version ? event.version->shard : ""};
}

std::vector<TopicOrigin> TopicOrigin::all(const Metadata& metadata) {
  std::vector<TopicOrigin> origins;
  for (const auto& [name, record] : metadata) {
    if (name.starts_with(kOriginPrefix))
      std::ranges::move(decode_list<std::vector<TopicOrigin>>(record), std::back_inserter(origins));
  }
  return origins;
}

bool TopicOrigin::save(Sink& sink) const {
  const std::string name = std::string(kOriginPrefix) + digest(topic);
  const std::string before = sink.metadata(name);
  auto origins = decode_list<std::vector<TopicOrigin>>(before);
  const auto own =
      std::ranges::find_if(origins, [&](const TopicOrigin& each) { return each.table.table == table.table; });
  (own == origins.end() ? origins.emplace_back() : *own) = *this;
  const std::string record = encode_list(origins);
  if (record != before) sink.set_metadata(name, record);
  return record != before;
}

bool TopicOrigin::collides_with(const TopicOrigin& other) const {
  return topic != other.topic && table.table == other.table.table &&
         (shard.empty() || other.shard.empty() || shard == other.shard);
}

Error TopicOrigin::collision(const TopicOrigin& other, const TableName& target) const {
  return {
      Fault::kOperatorAction,
      fmt::format("topics {} and {} both have a table {}, whose rows would overwrite each other in target {}",
                  other.topic, topic, table.table.text(), target.text()),
      R"(read them through two sources, and give the sink target = "{source}_{table}")"};
}

void TopicOrigin::check_sole(const Metadata& metadata, db::PartitionOffsetRows& offsets,
                             const TableName& target) const {
  for (const TopicOrigin& other : all(metadata)) {
    if (!collides_with(other) || offsets.read(other.topic).empty()) continue;
    const Error error = collision(other, target);
    throw Error(error.fault(), error.what(),
                fmt::format("{}; or, if the table has moved, take {} out of topics and run: {}", error.hint(),
                            other.topic, offsets.removal(other.topic)));
  }
}

std::vector<kafka::TopicTable> tables_of_topic(const Metadata& metadata, const std::string& topic) {
  const std::vector<TopicOrigin> origins = TopicOrigin::all(metadata);
  std::vector<kafka::TopicTable> tables;
  for (const StoredVersion& stored : StoredVersion::all(metadata)) {
    const Schema& schema = stored.schema;
    const auto is_of_table = [&](const TopicOrigin& each) { return each.table.table == schema.name; };
    const auto origin = std::ranges::find_if(
        origins, [&](const TopicOrigin& each) { return each.topic == topic && is_of_table(each); });
    // A target that was loaded before origins were stored has none until its next event.
    if (origin == origins.end() &&
        (std::ranges::any_of(origins, is_of_table) || !is_named_after(topic, schema.name)))
      continue;
    if (std::ranges::count(tables, schema.name, &kafka::TopicTable::table) > 0) continue;
    kafka::TopicTable& table = tables.emplace_back(
        origin != origins.end() ? origin->table : kafka::TopicTable::of(schema, stored.lineage));
    table.lineage = table.lineage.empty() || stored.lineage == kByNames ? "" : stored.lineage;
    if (!table.lineage.empty()) table.version = std::make_shared<const Schema>(schema);
  }
  return tables;
}

}  // namespace tailrace::sinks
