#include "sinks/topic_loader/forecast.h"

#include <algorithm>

#include "db/metadata_table.h"
#include "kafka/client/consumer.h"
#include "sinks/topic_loader/hidden_values.h"
#include "upgrade/format_1.h"

namespace tailrace::sinks {
namespace {

class TopicForecast {
 public:
  TopicForecast(const Route& route, TargetClaims& claims)
      : route_(route),
        claims_(claims),
        sink_(connect_sql(route, Intent::kCheck)),
        offsets_(sink_->database(), topic_owner(route)),
        decoder_(kafka::ConnectorModes(route.source.options), std::bind_front(is_loaded_table, route),
                 [this](const TableName& table, bool in_default_space, const std::string& engine,
                        const std::vector<std::string>& fields) {
                   return describe_topic_target(route_, *sink_, table, in_default_space, engine, fields);
                 }) {}

  std::vector<Error> run(const std::map<std::string, int>& topics) {
    const Metadata metadata = db::MetadataRows(sink_->database(), topic_owner(route_)).read();
    // The sink never commits these. They may be of an earlier format, as no loader need have run since.
    for (const auto& [name, record] : metadata) sink_->set_metadata(name, upgrade::sink_record(name, record));
    introduce_topic_tables(*sink_);
    const bool has_offsets = sink_->database().find_table(db::PartitionOffsetRows::table()).has_value();
    std::map<kafka::Partition, std::int64_t> oldest;
    std::map<kafka::Partition, std::int64_t> next;
    for (const auto& [topic, count] : topics) {
      if (!is_wanted_topic(route_, topic)) continue;
      std::map<std::int32_t, db::PartitionOffset> stored;
      if (has_offsets) stored = offsets_.read(topic);
      for (std::int32_t number = 0; number < count; ++number) {
        next[{topic, number}] = stored[number].next;
        if (stored[number].next > 0) oldest[{topic, number}] = kafka::Consumer::kFromStart;
      }
    }
    sample(oldest, false);
    sample(next, true);
    for (const StoredVersion& stored : StoredVersion::all(sink_->all_metadata()))
      noting([&] { check_hidden(stored); });
    return std::move(problems_);
  }

 private:
  void noting(const std::function<void()>& step) {
    try {
      step();
    } catch (const Error& error) {
      if (error.fault() == Fault::kTransient) throw;
      // A record that cannot be read follows on_error, and says nothing of the configuration.
      const auto is_same = [&](const Error& known) { return std::string_view(known.what()) == error.what(); };
      if (error.fault() != Fault::kRejected && std::ranges::none_of(problems_, is_same))
        problems_.push_back(error);
    }
  }

  void sample(const std::map<kafka::Partition, std::int64_t>& starts, bool is_pending) {
    constexpr std::size_t kRecordsPerPartition = 1000;
    constexpr std::chrono::seconds kPatience(30);
    if (starts.empty()) return;
    kafka::Consumer consumer(route_.source, route_.stop);
    std::set<kafka::Partition> open;
    for (const auto& [partition, offset] : starts) open.insert(partition);
    consumer.read(open, starts);
    std::map<kafka::Partition, std::size_t> counts;
    for (const Clock::time_point end = Clock::now() + kPatience; !open.empty() && Clock::now() < end;) {
      const std::size_t before = open.size();
      consumer.poll(Duration(100), [&](const kafka::Consumer::Item& item) {
        if (!open.contains(item.partition)) return true;
        const bool is_record = item.news == kafka::Consumer::News::kRecord;
        if (is_record) noting([&] { look_at(item, is_pending); });
        if (!is_record || ++counts[item.partition] == kRecordsPerPartition) open.erase(item.partition);
        return open.size() == before;
      });
      if (open.size() != before) consumer.read(open, {});
    }
  }

  void look_at(const kafka::Consumer::Item& item, bool is_pending) {
    const std::string& topic = item.partition.first;
    kafka::Decoded event;
    try {
      if (decoder_.decode(item.record, event) != kafka::Decoder::Content::kEvent) return;
    } catch (const Error& error) {
      if (error.fault() == Fault::kTransient) throw;
      if (is_pending) noting([&] { throw error.within("topic " + topic); });
      if (event.table.table.empty()) return;
      event.version.reset();
    }
    const TableName target =
        topic_target(route_, *sink_, event.table, event.in_default_space, event.engine());
    if (is_pending && event.version && versions_.insert(event.version).second) {
      noting([&] {
        SeenColumns(route_, sink_->all_metadata(), event.table, event.in_default_space,
                    StoredVersion::of(sink_->all_metadata(), target))
            .admit(*event.version, event.lineage);
      });
    }
    check_origin(TopicOrigin::of(event, topic), target);
  }

  void check_origin(const TopicOrigin& origin, const TableName& target) {
    std::map<std::string, TopicOrigin>& known = origins_[origin.table.table];
    if (!known.try_emplace(origin.topic, origin).second) return;
    origin.check_sole(sink_->all_metadata(), offsets_, target);
    for (const auto& [topic, other] : known) {
      if (origin.collides_with(other)) throw origin.collision(other, target);
    }
    if (known.size() > 1 || !origin.shard.empty() || route_.keeps_other_rows()) return;
    const kafka::TopicTable& table = origin.table;
    claims_.claim(route_, *sink_, {.name = table.table},
                  topic_table_options(route_, table.table, table.in_default_space), target);
  }

  void check_hidden(const StoredVersion& stored) {
    const Schema& schema = stored.schema;
    if (!is_loaded_table(route_, schema.name, schema.in_default_space)) return;
    const SeenColumns seen(route_, sink_->all_metadata(), schema.name, schema.in_default_space, stored);
    HiddenValues(route_, *sink_, stored,
                 topic_target(route_, *sink_, schema.name, schema.in_default_space, schema.engine), seen)
        .check_past();
  }

  const Route& route_;
  TargetClaims& claims_;
  std::unique_ptr<SqlSink> sink_;
  db::PartitionOffsetRows offsets_;
  kafka::Decoder decoder_;
  std::map<TableName, std::map<std::string, TopicOrigin>> origins_;  // By topic.
  std::set<SchemaPtr> versions_;
  std::vector<Error> problems_;
};

}  // namespace

std::vector<Error> foresee_topic_refusals(const Route& route, const std::map<std::string, int>& topics,
                                          TargetClaims& claims) {
  return TopicForecast(route, claims).run(topics);
}

}  // namespace tailrace::sinks
