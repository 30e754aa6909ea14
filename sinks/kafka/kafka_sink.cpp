// The sink for Kafka: a topic for each table, and one more that holds the offset and the metadata entries.

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "config/target.h"
#include "db/engine.h"
#include "kafka/client/producer.h"
#include "kafka/formats/encoder.h"
#include "sinks/capabilities.h"
#include "sinks/kafka/offset_topic.h"
#include "sinks/naming/field_names.h"
#include "sinks/naming/table_naming.h"

namespace tailrace::sinks {
namespace {

constexpr const char* kDatabaseKey = "database";
// What a record and its batch take beside their contents.
constexpr std::size_t kFramingBytes = 128;
constexpr std::size_t kUsualLimit = 1'048'588;
constexpr std::size_t kUsualBatchBytes = 1'000'000;

constexpr std::size_t kLongestTopic = 249;

// As Debezium does.
std::string as_topic(std::string name) {
  std::erase_if(name, [](unsigned char each) { return (each & 0xc0U) == 0x80U; });
  std::ranges::replace_if(
      name, [](unsigned char each) { return std::isalnum(each) == 0 && each != '.' && each != '-'; }, '_');
  return name.substr(0, kLongestTopic);
}

// It takes events one by one, and gains nothing from having many at hand.
SinkTraits kafka_traits(const config::Options& options) {
  return {
      .atomicity = options.text("delivery") == "at_least_once" ? Atomicity::kEvent : Atomicity::kTransaction,
      .keeps_events = true,
      .flush = {.batch_bytes = std::size_t{1} << 20U}};
}

class KafkaSink final : public Sink, public RowIsolation, public TableNaming {
 public:
  explicit KafkaSink(const Route& route)
      : Sink(kafka_traits(route.sink.options)),
        TableNaming(route, *this, false),
        route_(route),
        options_(route.sink.options),
        prefix_(options_.text("topic_prefix", route.source.name)),
        admin_(route.sink, kafka::Client::Role::kProducer, {}, {}, route.stop),
        own_(route_, admin_),
        known_(admin_.topics()) {
    for (const char* option : {"schemas", "tombstones", "decimals", "unsigned_bigint"}) {
      if (options_.has(option) && !is_debezium())
        throw options_.error(option, fmt::format(R"({} is only for format = "debezium")", option),
                             "remove it, or set that format");
    }
  }

  [[nodiscard]] TableName target(const Schema& schema, const config::Options& table) const override {
    return name_target(schema, table);
  }

  std::string identify(const TableName& target) override {
    return route_.sink.url.substr(route_.sink.url.find_last_of("/@") + 1) + " " + fold_name(target).table;
  }

  // Once it is open, only a lost topic or fencing can move the offset, and the latter shows at the next
  // commit.
  std::optional<StreamOffset> peek() override {
    if (!offset_) return read_offset();
    const std::map<std::string, int> present = admin_.topics();
    for (const auto& [table, topic] : topics_) {
      if (!present.contains(topic.name))
        throw Error(Fault::kTransient, fmt::format("topic {} was deleted", topic.name));
    }
    return present.contains(own_.name()) ? offset_ : std::nullopt;
  }

  TargetFacts inspect(const TargetSpec& spec) override {
    return {.lacks_values = !known_.contains(spec.target.table)};
  }

  // The producer comes only with the first write, so that a sink which the caller refuses fences nobody.
  StreamOffset open(const StreamOffset& initial) override {
    if (!known_.contains(own_.name())) known_[own_.name()] = own_.create(replicas());
    own_.check_nothing_expires();
    stored_ = read_offset();
    stream_ = initial.stream;
    offset_ = stored_.value_or(initial);
    // Commands that load without the source's url must name it alike.
    if (const std::string name = db::database_in(route_.source); !name.empty())
      set_metadata(kDatabaseKey, name);
    if (!stored_) flush(initial);
    return offset_.value_or(initial);
  }

  void prepare(const TargetSpec& spec) override {
    const std::string& name = spec.target.table;
    if (!known_.contains(name)) {
      known_[name] =
          admin_.create_topic(name, static_cast<int>(options_.number("partitions", -1)), replicas(), {});
      field_names(name).start();
    }
    kafka::Settings settings = admin_.settings_of(name);
    const Topic& topic = topics_[spec.schema->table_id] = {
        name, parse_number<std::size_t>(settings["max.message.bytes"]).value_or(kUsualLimit),
        settings["cleanup.policy"].find("compact") != std::string::npos};
    if (topic.limit >= batch_bytes_ + kFramingBytes) return;
    batch_bytes_ = std::max<std::size_t>(topic.limit / 2, 1);
    producer_.reset();
  }

  void write(const EventBatch& batch) override {
    for (const Delivery& each : batch.deliveries) {
      if (each.event.label == Label::kReset) {
        send_reset(each);
      } else {
        encode(each, [&](const Topic& topic, const kafka::Record& record) {
          producer().send(topic.name, partition_of(each, topic), record);
        });
      }
    }
  }

  std::optional<TableError> try_write(const EventBatch& batch) override {
    try {
      for (const Delivery& each : batch.deliveries) encode(each, [](const Topic&, const kafka::Record&) {});
    } catch (const TableError& error) {
      return error;
    }
    write(batch);
    return std::nullopt;
  }

  void discard() override {
    if (producer_) producer_->abort();
    codings_.clear();
    restore_metadata(committed_metadata_);
  }

  // Without transactions, the offset goes only after everything before it has arrived.
  void flush(const StreamOffset& offset) override {
    kafka::Producer& out = producer();
    if (!is_exactly_once()) out.flush();
    const Metadata changed = take_changed_metadata();
    own_.send(out, changed);
    if (!is_exactly_once()) out.flush();
    own_.send(out, offset);
    out.commit();
    for (const auto& [name, value] : changed) committed_metadata_[name] = value;
    stored_ = offset_ = offset;
  }

 private:
  struct Topic {
    std::string name;
    std::size_t limit = 0;
    bool is_compacted = false;
  };

  // A key stays in its partition when its columns are renamed or widened, although its record's key changes.
  struct Coding {
    Schema version;  // With the names of the records' fields.
    std::unique_ptr<kafka::Encoder> encoder;
    Schema first;                            // The first version that was published with this key.
    std::unique_ptr<kafka::Encoder> router;  // For that, if it spells keys otherwise.
  };

  [[nodiscard]] std::string target_pattern(const Schema& schema,
                                           const config::Options& table) const override {
    const std::string usual = options_.text("target", prefix_ + ".{schema}.{table}");
    return config::fit_to_space(table.text("target", usual), schema.in_default_space);
  }

  [[nodiscard]] AllowsName allows_name() const override {
    return [](std::string_view name) { return name.size() <= kLongestTopic; };
  }

  [[nodiscard]] TableName adapt_name(TableName name) const override {
    return {.table = as_topic(std::move(name.table))};
  }

  // Kafka does not tell . from _ in the names of topics.
  [[nodiscard]] TableName fold_name(const TableName& name) const override {
    TableName folded = name;
    std::ranges::replace(folded.table, '.', '_');
    return folded;
  }

  [[nodiscard]] bool has_target(const TableName& name) const override { return known_.contains(name.table); }

  static std::string key_metadata(const std::string& topic) {
    return fmt::format("key/{}/", digest(topic, 16));
  }

  [[nodiscard]] bool is_debezium() const { return options_.text("format") == "debezium"; }
  [[nodiscard]] bool is_exactly_once() const { return traits().atomicity == Atomicity::kTransaction; }
  [[nodiscard]] int replicas() const { return static_cast<int>(options_.number("replication", -1)); }

  OffsetTopic::Stored read_offset_topic() {
    return known_.contains(own_.name()) ? own_.read() : OffsetTopic::Stored();
  }

  std::optional<StreamOffset> read_offset() {
    OffsetTopic::Stored stored = read_offset_topic();
    restore_metadata(committed_metadata_ = std::move(stored.metadata));
    return stored.offset;
  }

  // The last transaction of a killed producer may have been under way when the offset was read.
  kafka::Producer& producer() {
    if (producer_) return *producer_;
    auto made = std::make_unique<kafka::Producer>(route_.sink, is_exactly_once() ? own_.name() : "",
                                                  batch_bytes_, route_.stop);
    if (is_exactly_once() && read_offset_topic().offset != stored_)
      throw Error(Fault::kTransient, "another process has moved its mark since it was read",
                  "if this repeats, stop the other Tailrace that uses the same names");
    return *(producer_ = std::move(made));
  }

  FieldNames field_names(const std::string& topic) { return {*this, name_style(options_), topic}; }

  [[nodiscard]] bool has_published(const std::string& topic) const {
    const auto stored = all_metadata().lower_bound(key_metadata(topic));
    return stored != all_metadata().end() && stored->first.starts_with(key_metadata(topic));
  }

  Coding& coding_of(const Schema& of_stream) {
    Coding& coding = codings_[of_stream.id];
    if (coding.encoder) return coding;
    const std::string& topic = topics_.at(of_stream.table_id).name;
    const Schema& version = coding.version = field_names(topic).apply(of_stream, has_published(topic));
    const kafka::Provenance provenance{
        route_.source.name, prefix_,
        metadata(kDatabaseKey).empty() ? route_.source.name : metadata(kDatabaseKey), topic};
    const auto make = [&](const Schema& each) {
      return is_debezium() ? kafka::debezium_encoder(each, provenance, options_)
                           : kafka::own_encoder(each, provenance);
    };
    const std::string name = key_metadata(topic) + digest(of_stream.key_signature(), 16);
    if (metadata(name).empty()) set_metadata(name, version.encode());
    coding.first = Schema::decode(metadata(name));
    const auto is_alike = [&](std::size_t was, std::size_t is) {
      return coding.first.columns[was].name == version.columns[is].name &&
             coding.first.columns[was].type == version.columns[is].type;
    };
    if (!std::ranges::equal(coding.first.key, version.key, is_alike)) coding.router = make(coding.first);
    coding.encoder = make(version);
    return coding;
  }

  int partition_of(const Delivery& delivery, const Topic& topic) {
    if (delivery.event.key.empty()) return 0;
    const Coding& coding = coding_of(*delivery.schema);
    return coding.router
               ? kafka::partition_for(coding.router->spell_key(delivery.event.key), known_.at(topic.name))
               : kafka::Producer::kByKey;
  }

  void encode(const Delivery& delivery, const std::function<void(const Topic&, kafka::Record&)>& emit) {
    const Schema& version = *delivery.schema;
    const Topic& topic = topics_.at(version.table_id);
    kafka::Encoder& encoder = *coding_of(version).encoder;
    (id_ = stream_).append(":").append(std::to_string(delivery.event.seq));
    if (delivery.place_in_backfill != 0)
      id_ += fmt::format(":{}:{}", version.table_id, delivery.place_in_backfill);
    try {
      encoder.encode(delivery.event, [&](kafka::Record& record) {
        if (!record.key && topic.is_compacted) {
          if (delivery.event.label != Label::kReset)
            throw Error(Fault::kRejected, fmt::format("it has no key, and topic {} is compacted", topic.name),
                        "give the table a key, or the topic cleanup.policy=delete");
          record.key = encoder.spell_key({});
        }
        record.headers.emplace_back(kafka::kIdHeader, id_);
        if (record.bytes() + kFramingBytes > std::min(topic.limit, largest_record_))
          throw too_large(topic, record.bytes());
        emit(topic, record);
      });
    } catch (const Error& error) {
      if (error.fault() != Fault::kRejected) throw;
      const std::string row =
          delivery.event.key.empty() ? "" : ": key " + version.describe_key(delivery.event.key);
      throw TableError(error.within("table " + version.name.text() + row), version.table_id);
    }
  }

  [[nodiscard]] Error too_large(const Topic& topic, std::size_t bytes) const {
    if (largest_record_ < topic.limit) {
      return {Fault::kRejected,
              fmt::format("its record has {} bytes, and the sink sends {}", bytes, largest_record_),
              "raise message.max.bytes in settings, or exclude the large column"};
    }
    return {Fault::kRejected,
            fmt::format("its record has {} bytes, and topic {} takes {}", bytes, topic.name, topic.limit),
            "raise the topic's max.message.bytes, or exclude the large column"};
  }

  // Each partition gets it, as it ends the rows of all. A topic that has never had a record has none to end.
  void send_reset(const Delivery& reset) {
    const std::string& name = topics_.at(reset.schema->table_id).name;
    const int partitions = admin_.topics()[name];
    bool is_empty = reset.place_in_backfill != 0 && !has_published(name);
    for (int partition = 0; is_empty && partition < partitions; ++partition)
      is_empty = admin_.end_offset(name, partition) == 0;
    if (is_empty) return;
    const std::string barrier =
        fmt::format("{:020}/{}", last_barrier_ = std::max(last_barrier_ + 1, wall_clock()), partitions);
    encode(reset, [&](const Topic& topic, kafka::Record& record) {
      record.headers.emplace_back(kafka::kBarrierHeader, barrier);
      for (int partition = 0; partition < partitions; ++partition)
        producer().send(topic.name, partition, record);
    });
  }

  Route route_;
  const config::Options& options_;
  std::string prefix_;
  kafka::Client admin_;
  OffsetTopic own_;
  std::map<std::string, int> known_;
  std::string stream_;
  std::optional<StreamOffset> stored_;
  std::optional<StreamOffset> offset_;  // Once it is open.
  Metadata committed_metadata_;
  std::size_t largest_record_ = kafka::largest_record(route_.sink);
  std::size_t batch_bytes_ = kUsualBatchBytes;
  std::unique_ptr<kafka::Producer> producer_;
  std::map<TableId, Topic> topics_;
  std::map<SchemaId, Coding> codings_;
  Instant last_barrier_ = 0;
  std::string id_;
};

}  // namespace

SinkKind kafka_sink() {
  using enum config::OptionType;
  std::vector<config::OptionSpec> options = kafka::connection_options();
  options.insert(
      options.end(),
      {{.name = "format",
        .type = kChoice,
        .choices = {"tailrace", "debezium"},
        .default_value = "tailrace",
        .help = "The format of the records: Tailrace's own events under their `key`, or Debezium's.",
        .see = "events.md"},
       {.name = "delivery",
        .type = kChoice,
        .choices = {"exactly_once", "at_least_once"},
        .default_value = "exactly_once",
        .help = "Choose `\"at_least_once\"` for brokers without transactions."},
       {.name = "target",
        .default_help = "`\"PREFIX.{schema}.{table}\"`",
        .help = "A topic's name. Characters that Kafka forbids become `_`."},
       names_option(),
       {.name = "topic_prefix",
        .default_help = "The source's name",
        .help = "The `PREFIX` in the default `target`."},
       {.name = "partitions",
        .type = kCount,
        .default_help = "The broker's",
        .help = "The partitions of a topic that Tailrace creates. One that exists is left as it is."},
       {.name = "replication",
        .type = kCount,
        .default_help = "The broker's",
        .help = "The replicas of a topic that Tailrace creates."},
       kafka::compression_option(),
       {.name = "schemas", .type = kFlag, .default_value = "true", .help = "Debezium's `schemas.enable`."},
       {.name = "tombstones",
        .type = kFlag,
        .default_value = "true",
        .help = "Debezium's `tombstones.on.delete`."},
       {.name = "decimals",
        .type = kChoice,
        .choices = {"precise", "string", "double"},
        .default_value = "precise",
        .help = "Debezium's `decimal.handling.mode`."},
       {.name = "unsigned_bigint",
        .type = kChoice,
        .choices = {"long", "precise"},
        .default_value = "long",
        .help = "Debezium's `bigint.unsigned.handling.mode`."},
       on_error_option()});
  return {.spec = {.name = kafka::kEngine, .schemes = {"kafka"}, .options = options},
          .connect = [](const Route& route, Intent) -> std::unique_ptr<Sink> {
            return std::make_unique<KafkaSink>(route);
          }};
}

}  // namespace tailrace::sinks
