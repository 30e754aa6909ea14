#include "kafka/client/producer.h"

#include <librdkafka/rdkafka.h>

#include <array>
#include <span>

#include "base/text.h"

namespace tailrace::kafka {
namespace {

constexpr std::size_t kLargestRecord = 100'000'000;

Settings producer_defaults(const config::Endpoint& endpoint, bool has_transactions) {
  Settings settings = {
      {"compression.type", endpoint.options.text(compression_option())},
      {"enable.idempotence", "true"},
      // A commit does not wait for it. The library spins while records that are older wait for the broker.
      {"linger.ms", "400"},
      {"message.max.bytes", std::to_string(kLargestRecord)},
      {"queue.buffering.max.kbytes", "100000"},
      {"queue.buffering.max.messages", "40000"}};
  if (has_transactions)
    settings["transaction.timeout.ms"] = "900000";  // The most that brokers usually allow.
  return settings;
}

Settings producer_needs(const std::string& transactional_id, std::size_t batch_bytes) {
  Settings settings = {{"acks", "all"},
                       {"batch.size", std::to_string(batch_bytes)},
                       {"delivery.report.only.error", "false"},
                       {"max.in.flight", "5"},
                       {"partitioner", "murmur2_random"}};
  if (!transactional_id.empty()) settings["transactional.id"] = transactional_id;
  return settings;
}

void on_delivery(rd_kafka_t* /*handle*/, const rd_kafka_message_t* message, void* opaque) {
  auto& inbox = *static_cast<Client::Inbox*>(opaque);
  ++inbox.delivered;
  inbox.unsettled_bytes -= message->len;
  if (inbox.delivery_error == 0) inbox.delivery_error = message->err;
}

// Without idempotence, a request that is repeated could overtake the next.
void keep_order(rd_kafka_conf_t* conf) {
  std::array<char, 8> value{};
  std::size_t size = value.size();
  rd_kafka_conf_get(conf, "enable.idempotence", value.data(), &size);
  if (value[0] != 't') rd_kafka_conf_set(conf, "max.in.flight", "1", nullptr, 0);
}

}  // namespace

config::OptionSpec compression_option() {
  using enum config::OptionType;
  return {.name = "compression",
          .type = kChoice,
          .choices = {"lz4", "zstd", "snappy", "gzip", "none"},
          .default_value = "lz4",
          .help = "How batches of records are compressed."};
}

int partition_for(std::string_view key, int partitions) {
  return rd_kafka_msg_partitioner_murmur2(nullptr, key.data(), key.size(), partitions, nullptr, nullptr);
}

std::size_t largest_record(const config::Endpoint& endpoint) {
  constexpr std::string_view kSetting = "message.max.bytes=";
  for (const std::string& pair : endpoint.options.names("settings")) {
    if (pair.starts_with(kSetting))
      return parse_number<std::size_t>(pair.substr(kSetting.size())).value_or(kLargestRecord);
  }
  return kLargestRecord;
}

Producer::Producer(const config::Endpoint& endpoint, const std::string& transactional_id,
                   std::size_t batch_bytes, const std::stop_token& stop)
    : client_(endpoint, Client::Role::kProducer, producer_defaults(endpoint, !transactional_id.empty()),
              producer_needs(transactional_id, batch_bytes), stop,
              [](rd_kafka_conf_t* conf) {
                rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
                keep_order(conf);
              }),
      has_transactions_(!transactional_id.empty()) {
  client_.topics();  // Otherwise the library first waits half a second for a broker.
  if (has_transactions_) transact("begin transactions", rd_kafka_init_transactions);
}

// librdkafka 2.0 ends the process if it is destroyed while a partition waits to join the transaction. Even an
// abort that times out rules that out, and one that succeeds lets consumers read on.
Producer::~Producer() {
  constexpr int kAbortMilliseconds = 1000;
  if (is_open_) rd_kafka_error_destroy(rd_kafka_abort_transaction(client_.handle(), kAbortMilliseconds));
  for (const auto& [name, topic] : topics_) rd_kafka_topic_destroy(topic);
}

void Producer::transact(const std::string& action, rd_kafka_error_t* (*call)(rd_kafka_t*, int)) {
  client_.persist(action, [&](int timeout) {
    const std::unique_ptr<rd_kafka_error_t, decltype(&rd_kafka_error_destroy)> error(
        call(client_.handle(), timeout), rd_kafka_error_destroy);
    if (error && rd_kafka_error_is_retriable(error.get()) == 0) {
      const int fatal = rd_kafka_fatal_error(client_.handle(), nullptr, 0);
      client_.check(fatal != 0 ? fatal : rd_kafka_error_code(error.get()), action);
    }
    return !error;
  });
}

void Producer::send(const std::string& topic, int partition, const Record& record) {
  constexpr std::uint64_t kPollEvery = 1024;
  constexpr std::size_t kMostRoom = std::size_t{64} << 20U;
  if (has_transactions_ && !is_open_) {
    is_open_ = true;
    transact("begin a transaction",
             [](rd_kafka_t* handle, int) { return rd_kafka_begin_transaction(handle); });
  }
  rd_kafka_topic_t*& known = topics_[topic];
  if (known == nullptr) known = rd_kafka_topic_new(client_.handle(), topic.c_str(), nullptr);
  std::unique_ptr<rd_kafka_headers_t, decltype(&rd_kafka_headers_destroy)> headers(
      rd_kafka_headers_new(record.headers.size()), rd_kafka_headers_destroy);
  for (const auto& [name, text] : record.headers)
    rd_kafka_header_add(headers.get(), name.data(), static_cast<ssize_t>(name.size()), text.data(),
                        static_cast<ssize_t>(text.size()));
  const auto bytes = [](rd_kafka_vtype_t type, const std::optional<std::string_view>& text) {
    const std::span<const char> given = text.value_or(std::string_view());
    return rd_kafka_vu_t{type, {.mem = {const_cast<char*>(given.data()), given.size()}}};
  };
  const std::array<rd_kafka_vu_t, 6> parts = {rd_kafka_vu_t{RD_KAFKA_VTYPE_RKT, {.rkt = known}},
                                              {RD_KAFKA_VTYPE_PARTITION, {.i32 = partition}},
                                              {RD_KAFKA_VTYPE_MSGFLAGS, {.i = RD_KAFKA_MSG_F_COPY}},
                                              bytes(RD_KAFKA_VTYPE_KEY, record.key),
                                              bytes(RD_KAFKA_VTYPE_VALUE, record.value),
                                              {RD_KAFKA_VTYPE_HEADERS, {.headers = headers.get()}}};
  const std::size_t size = record.value.value_or("").size();
  const auto is_queued = [&] {
    if (client_.inbox().unsettled_bytes > room_) return false;
    rd_kafka_error_t* const error = rd_kafka_produceva(client_.handle(), parts.data(), parts.size());
    if (error == nullptr) return true;
    const int code = rd_kafka_error_code(error);
    rd_kafka_error_destroy(error);
    if (code == RD_KAFKA_RESP_ERR__QUEUE_FULL) return false;
    check_deliveries();
    client_.check(code, "publish to topic " + topic);
    return false;
  };
  if (!is_queued()) {
    client_.persist("publish to topic " + topic, [&](int timeout) {
      while (!is_queued()) {
        if (rd_kafka_poll(client_.handle(), timeout) > 0) continue;
        room_ = std::min(2 * room_, kMostRoom);  // Perhaps no batch is full, as there are many partitions.
        return false;
      }
      return true;
    });
  }
  std::ignore = headers.release();
  client_.inbox().unsettled_bytes += size;
  if (++sent_ % kPollEvery == 0) check_deliveries();
}

void Producer::check_deliveries() {
  rd_kafka_poll(client_.handle(), 0);
  client_.check(rd_kafka_fatal_error(client_.handle(), nullptr, 0), "publish");
  client_.check(client_.inbox().delivery_error, "publish");
}

void Producer::flush() {
  client_.persist("publish", [&](int timeout) { return rd_kafka_flush(client_.handle(), timeout) == 0; });
  check_deliveries();
}

void Producer::commit() {
  flush();
  if (is_open_) {
    is_open_ = false;
    transact("commit the transaction", rd_kafka_commit_transaction);
  }
}

void Producer::abort() {
  flush();
  if (is_open_) {
    is_open_ = false;
    transact("abort the transaction", rd_kafka_abort_transaction);
  }
}

}  // namespace tailrace::kafka
