#include "sinks/kafka/offset_topic.h"

#include <fmt/core.h>

#include "base/text.h"
#include "kafka/client/consumer.h"
#include "model/format.h"

namespace tailrace::sinks {
namespace {

constexpr const char* kOffsetKey = "mark";

}  // namespace

OffsetTopic::OffsetTopic(const Route& route, kafka::Client& admin)
    : route_(route),
      admin_(admin),
      name_(fmt::format("_tailrace.{}.{}.{}", route.config.name, route.source.name, route.sink.name)) {}

int OffsetTopic::create(int replicas) {
  return admin_.create_topic(
      name_, 1, replicas,
      {{"cleanup.policy", "compact"}, {"segment.bytes", "4194304"}, {"segment.ms", "3600000"}});
}

// Someone else may have made the topic. A metadata entry is written once, so it would expire under a running
// daemon.
void OffsetTopic::check_nothing_expires() {
  kafka::Settings settings = admin_.settings_of(name_);
  if (settings["cleanup.policy"].find("delete") == std::string::npos ||
      (settings["retention.ms"] == "-1" && settings["retention.bytes"] == "-1"))
    return;
  throw Error(Fault::kOperatorAction, fmt::format("topic {} would let the sink's mark expire", name_),
              "give it cleanup.policy=compact");
}

OffsetTopic::Stored OffsetTopic::read() {
  Stored stored{.metadata = read_records()};
  check_metadata_format("topic " + name_, stored.metadata);
  if (const auto found = stored.metadata.extract(kOffsetKey)) {
    const std::vector<std::string_view> parts = split(found.mapped(), ' ');
    if (parts.size() != 3) ByteReader::fail();
    stored.offset = {std::string(parts[0]), std::string(parts[1]),
                     parse_number<Seq>(parts[2]).value_or(UINT64_MAX)};
  }
  return stored;
}

void OffsetTopic::send(kafka::Producer& producer, const Metadata& metadata) const {
  for (const auto& [key, value] : metadata)
    producer.send(name_, 0, {key, value.empty() ? std::nullopt : std::optional<std::string_view>(value)});
}

void OffsetTopic::send(kafka::Producer& producer, const StreamOffset& offset) const {
  producer.send(name_, 0, {kOffsetKey, fmt::format("{} {} {}", offset.stream, offset.epoch, offset.seq)});
}

Metadata OffsetTopic::read_records() {
  Metadata records;
  if (admin_.end_offset(name_, 0) == 0) return records;
  kafka::Consumer consumer(route_.sink, route_.stop);
  consumer.read({{name_, 0}}, {{{name_, 0}, kafka::Consumer::kFromStart}});
  bool is_at_end = false;
  admin_.persist("read topic " + name_, [&](int timeout) {
    consumer.poll(Duration(timeout), [&](const kafka::Consumer::Item& item) {
      if (item.news == kafka::Consumer::News::kDamaged) {
        throw Error(Fault::kOperatorAction,
                    fmt::format("topic {} is damaged at offset {}", name_, item.offset),
                    "make a sound replica its leader; or delete it, and the tables are published anew");
      }
      is_at_end = item.news != kafka::Consumer::News::kRecord;
      if (!is_at_end) records[std::string(item.record.key.value_or(""))] = item.record.value.value_or("");
      ++admin_.inbox().delivered;
      return !is_at_end;
    });
    return is_at_end;
  });
  std::erase_if(records, [](const auto& each) { return each.second.empty(); });  // Tombstones.
  return records;
}

}  // namespace tailrace::sinks
