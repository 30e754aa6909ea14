#include "kafka/client/consumer.h"

#include <librdkafka/rdkafka.h>

#include <span>

#include "base/heartbeat.h"

namespace tailrace::kafka {
namespace {

using List =
    std::unique_ptr<rd_kafka_topic_partition_list_t, decltype(&rd_kafka_topic_partition_list_destroy)>;
using Message = std::unique_ptr<rd_kafka_message_t, decltype(&rd_kafka_message_destroy)>;

List list_of(const std::map<Partition, std::int64_t>& offsets) {
  List list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())),
            rd_kafka_topic_partition_list_destroy);
  for (const auto& [partition, offset] : offsets)
    rd_kafka_topic_partition_list_add(list.get(), partition.first.c_str(), partition.second)->offset =
        offset < 0 ? RD_KAFKA_OFFSET_BEGINNING : offset;
  return list;
}

Message next_message(const Client& client, Duration timeout) {
  const Heartbeat::Rest rest;
  return {rd_kafka_consumer_poll(client.handle(), static_cast<int>(timeout.count())),
          rd_kafka_message_destroy};
}

std::optional<std::string_view> bytes_at(const void* start, std::size_t size) {
  if (start == nullptr) return std::nullopt;
  return std::string_view(static_cast<const char*>(start), size);
}

// A batch of an unknown version is "not implemented". The checksum does not cover the version, and after a
// wrong checksum the library may also lose its place, and take any bytes for the next batch.
bool is_damage(rd_kafka_resp_err_t code) {
  return code == RD_KAFKA_RESP_ERR__BAD_MSG || code == RD_KAFKA_RESP_ERR__BAD_COMPRESSION ||
         code == RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED;
}

// The library waits half a second before it looks for the start of a partition whose leader it does not know.
// So waiting as long for the leaders costs nothing, and neither does a failure.
void learn_leaders(const Client& client) {
  constexpr int kMilliseconds = 500;
  const rd_kafka_metadata_t* metadata = nullptr;
  if (rd_kafka_metadata(client.handle(), 1, nullptr, &metadata, kMilliseconds) == 0)
    rd_kafka_metadata_destroy(metadata);
}

// The library would try again for ever.
bool is_refusal_to_join(rd_kafka_resp_err_t code) {
  return code == RD_KAFKA_RESP_ERR_INVALID_SESSION_TIMEOUT || code == RD_KAFKA_RESP_ERR_INVALID_GROUP_ID ||
         code == RD_KAFKA_RESP_ERR_INCONSISTENT_GROUP_PROTOCOL ||
         code == RD_KAFKA_RESP_ERR_GROUP_MAX_SIZE_REACHED;
}

std::string as_regex(std::string_view pattern) {
  std::string regex = "^";
  for (const char each : pattern) {
    if (each == '*') {
      regex += ".*";
    } else {
      regex += std::isalnum(static_cast<unsigned char>(each)) != 0 ? std::string(1, each)
                                                                   : std::string{'[', each, ']'};
    }
  }
  return regex + "$";
}

void on_rebalance(rd_kafka_t* handle, rd_kafka_resp_err_t code, rd_kafka_topic_partition_list_t* partitions,
                  void* opaque) {
  const bool is_assigned = code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
  if (const auto& tell = static_cast<Client::Inbox*>(opaque)->on_rebalance) tell(is_assigned, partitions);
  rd_kafka_assign(handle, is_assigned ? list_of({}).get() : nullptr);
}

}  // namespace

// The library wants the name of a group, which it never joins.
Consumer::Consumer(const config::Endpoint& endpoint, const std::stop_token& stop)
    : client_(endpoint, Client::Role::kConsumer,
              {{"fetch.wait.max.ms", "100"},
               {"fetch.max.bytes", "4194304"},
               {"max.partition.fetch.bytes", "262144"},
               {"queued.max.messages.kbytes", "32768"},
               {"queued.min.messages", "100000"},
               {"receive.message.max.bytes", "200000000"}},
              {{"group.id", endpoint.options.text("group", "tailrace")},
               {"enable.auto.commit", "false"},
               {"enable.auto.offset.store", "false"},
               {"check.crcs", "true"},  // A broker sends what its disk holds, unchecked.
               {"isolation.level", "read_committed"},
               {"auto.offset.reset", "error"},
               {"enable.partition.eof", "true"}},
              stop) {
  rd_kafka_poll_set_consumer(client_.handle());
}

void Consumer::read(const std::set<Partition>& wanted, const std::map<Partition, std::int64_t>& offsets) {
  const auto change = [&](auto how, const std::map<Partition, std::int64_t>& partitions) {
    const std::unique_ptr<rd_kafka_error_t, decltype(&rd_kafka_error_destroy)> error(
        partitions.empty() ? nullptr : how(client_.handle(), list_of(partitions).get()),
        rd_kafka_error_destroy);
    client_.check(rd_kafka_error_code(error.get()), "read the topics");
  };
  if (assigned_.empty() && !offsets.empty()) learn_leaders(client_);
  std::map<Partition, std::int64_t> ended;
  for (const Partition& partition : std::exchange(assigned_, wanted)) {
    if (!wanted.contains(partition) || offsets.contains(partition)) ended[partition] = kFromStart;
  }
  change(rd_kafka_incremental_unassign, ended);
  change(rd_kafka_incremental_assign, offsets);
}

void Consumer::poll(Duration timeout, const std::function<bool(const Item&)>& visit) {
  check_stop(client_.stop());
  while (const Message message = next_message(client_, timeout)) {
    timeout = {};  // Only the first message is waited for.
    item_.news = News::kRecord;
    if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      item_.news = News::kEnd;
    } else if (message->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET && message->rkt != nullptr) {
      item_.news = News::kOutOfRange;
    } else if (is_damage(message->err) && message->rkt != nullptr) {
      item_.news = News::kDamaged;
    } else if (message->err == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED) {
      continue;
    } else {
      client_.check(message->err, "read the topics");
    }
    item_.partition.first = rd_kafka_topic_name(message->rkt);
    item_.partition.second = message->partition;
    item_.offset = message->offset;
    item_.record.headers.clear();
    if (item_.news == News::kRecord) {
      item_.unix_milliseconds = rd_kafka_message_timestamp(message.get(), nullptr);
      item_.record.key = bytes_at(message->key, message->key_len);
      item_.record.value = bytes_at(message->payload, message->len);
      rd_kafka_headers_t* headers = nullptr;
      const char* name = nullptr;
      const void* text = nullptr;
      std::size_t size = 0;
      const bool has_headers = rd_kafka_message_headers(message.get(), &headers) == 0;
      for (std::size_t at = 0; has_headers && rd_kafka_header_get_all(headers, at, &name, &text, &size) == 0;
           ++at)
        item_.record.headers.emplace_back(name, bytes_at(text, size).value_or(""));
    }
    if (!visit(item_)) return;
  }
}

std::int64_t Consumer::known_end(const Partition& partition) const {
  std::int64_t low = -1;
  std::int64_t high = -1;
  rd_kafka_get_watermark_offsets(client_.handle(), partition.first.c_str(), partition.second, &low, &high);
  return std::max<std::int64_t>(high, -1);
}

Member::Member(const config::Endpoint& endpoint, const std::string& group,
               const std::vector<std::string>& patterns, std::function<void()> on_revoke,
               const std::stop_token& stop)
    : client_(endpoint, Client::Role::kConsumer,
              {{"session.timeout.ms", "10000"},
               {"heartbeat.interval.ms", "500"},
               {"topic.metadata.refresh.interval.ms", "5000"},
               {"max.poll.interval.ms", "900000"}},
              {{"group.id", group},
               {"enable.auto.commit", "false"},
               {"partition.assignment.strategy", "roundrobin"}},
              stop, [](rd_kafka_conf_t* conf) { rd_kafka_conf_set_rebalance_cb(conf, on_rebalance); }),
      on_revoke_(std::move(on_revoke)) {
  client_.inbox().on_rebalance = [this](bool is_assigned, void* given) {
    has_changed_ = true;
    partitions_.reset();
    if (!is_assigned) {
      on_revoke_();
      return;
    }
    const auto& list = *static_cast<const rd_kafka_topic_partition_list_t*>(given);
    std::set<Partition>& own = partitions_.emplace();
    for (const auto& each : std::span(list.elems, static_cast<std::size_t>(list.cnt)))
      own.emplace(each.topic, each.partition);
  };
  rd_kafka_poll_set_consumer(client_.handle());
  std::map<Partition, std::int64_t> topics;
  for (const std::string& pattern : patterns) topics[{as_regex(pattern), RD_KAFKA_PARTITION_UA}] = 0;
  client_.check(rd_kafka_subscribe(client_.handle(), list_of(topics).get()), "join the group " + group);
}

// Leaving spares the others a wait for the session's end, but no dead broker may hold us up.
Member::~Member() {
  constexpr Duration kPatience(2000);
  rd_kafka_queue_t* const queue = rd_kafka_queue_get_consumer(client_.handle());
  if (rd_kafka_error_t* const error = rd_kafka_consumer_close_queue(client_.handle(), queue))
    rd_kafka_error_destroy(error);
  for (const Clock::time_point end = Clock::now() + kPatience;
       rd_kafka_consumer_closed(client_.handle()) == 0 && Clock::now() < end;)
    next_message(client_, Duration(10));
  rd_kafka_queue_destroy(queue);
  client_.inbox().on_rebalance = nullptr;
}

bool Member::poll() {
  while (const Message message = next_message(client_, {})) {
    if (is_refusal_to_join(message->err)) {
      throw Error(Fault::kOperatorAction,
                  std::string("cannot join the group: ") + rd_kafka_err2str(message->err),
                  "choose a group that only loaders use, and in settings a session.timeout.ms between the "
                  "brokers' group.min.session.timeout.ms and group.max.session.timeout.ms");
    }
    if (message->err == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED ||
        message->err == RD_KAFKA_RESP_ERR__FATAL)
      client_.check(message->err, "join the group");
  }
  return std::exchange(has_changed_, false);
}

void Member::publish_offsets(const std::map<Partition, std::int64_t>& offsets) {
  if (!offsets.empty()) rd_kafka_commit(client_.handle(), list_of(offsets).get(), 1);
}

}  // namespace tailrace::kafka
