#include "kafka/client/client.h"

#include <fmt/core.h>
#include <librdkafka/rdkafka.h>

#include <array>
#include <span>

#include "base/heartbeat.h"
#include "base/text.h"
#include "config/values.h"

namespace tailrace::kafka {
namespace {

constexpr std::chrono::seconds kBrokerPatience(10);
constexpr int kAttemptMilliseconds = 2000;

using Answer = std::unique_ptr<rd_kafka_event_t, decltype(&rd_kafka_event_destroy)>;

Settings login_settings(const config::Endpoint& endpoint) {
  const config::Options& options = endpoint.options;
  std::string_view rest = std::string_view(endpoint.url).substr(endpoint.url.find("://") + 3);
  Settings settings;
  if (const std::size_t at = rest.rfind('@'); at != std::string_view::npos) {
    const std::size_t colon = std::min(rest.find(':'), at);
    const std::optional<std::string> user = from_percent(rest.substr(0, colon));
    const std::optional<std::string> password = from_percent(rest.substr(colon, at - colon));
    if (!user || !password) throw options.error("url", "the url cannot be read", "write % as %25");
    settings = {{"sasl.username", *user},
                {"sasl.password", password->empty() ? endpoint.password : password->substr(1)}};
    rest.remove_prefix(at + 1);
  }
  if (options.has("sasl") == settings.empty())
    throw options.error("url", "a user in the url and sasl go together",
                        R"(write url = "kafka://USER@HOST:PORT" and sasl = "scram-sha-512", or neither)");
  rest.remove_suffix(rest.ends_with('/') ? 1 : 0);
  if (rest.empty() || rest.find_first_of("/?") != std::string_view::npos)
    throw options.error("url", "the url has more than brokers, or none", "write kafka://HOST:PORT,HOST:PORT");
  settings["bootstrap.servers"] = rest;

  bool has_tls = options.flag("tls");
  for (const auto& [option, setting] : {std::pair{"tls_ca", "ssl.ca.location"},
                                        {"tls_cert", "ssl.certificate.location"},
                                        {"tls_key", "ssl.key.location"}}) {
    if (!options.has(option)) continue;
    settings[setting] = config::resolve_path(options.text(option), endpoint.folder);
    has_tls = true;
  }
  settings["security.protocol"] =
      fmt::format("{}{}", options.has("sasl") ? "sasl_" : "", has_tls ? "ssl" : "plaintext");
  for (const char each : options.text("sasl"))
    settings["sasl.mechanism"] += static_cast<char>(std::toupper(each));
  return settings;
}

void on_error(rd_kafka_t* /*handle*/, int code, const char* reason, void* opaque) {
  auto& inbox = *static_cast<Client::Inbox*>(opaque);
  if (code != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN && !inbox.is_refused) {
    inbox.trouble = reason;
    inbox.is_refused = code == RD_KAFKA_RESP_ERR__AUTHENTICATION || code == RD_KAFKA_RESP_ERR__SSL;
  }
}

// The result of one request to the cluster's administration.
Answer ask(Client& client, const std::string& action, const std::function<void(rd_kafka_queue_t*)>& request) {
  const std::unique_ptr<rd_kafka_queue_t, decltype(&rd_kafka_queue_destroy)> queue(
      rd_kafka_queue_new(client.handle()), rd_kafka_queue_destroy);
  request(queue.get());
  Answer event(nullptr, rd_kafka_event_destroy);
  client.persist(action, [&](int timeout) {
    event.reset(rd_kafka_queue_poll(queue.get(), timeout));
    return event != nullptr;
  });
  client.check(rd_kafka_event_error(event.get()), action);
  return event;
}

}  // namespace

std::vector<config::OptionSpec> connection_options() {
  using enum config::OptionType;
  using enum config::OptionRole;
  return {config::password_file_option(),
          {.name = "sasl",
           .type = kChoice,
           .choices = {"plain", "scram-sha-256", "scram-sha-512"},
           .help = "How to log in with the user and the password."},
          {.name = "tls",
           .type = kFlag,
           .help = "Turns TLS on, as any of the three files below does. The broker's certificate and name "
                   "are verified."},
          {.name = "tls_ca", .role = kPath, .help = "The authority's certificate."},
          {.name = "tls_cert", .role = kPath, .help = "The client's certificate."},
          {.name = "tls_key", .role = kPath, .help = "The client's key."},
          {.name = "settings",
           .type = kSettings,
           .role = kSecret,
           .help = "librdkafka's own settings, such as `{ linger.ms = 20 }`. Those on which the guarantees "
                   "rest cannot be changed."}};
}

Client::Client(const config::Endpoint& endpoint, Role role, const Settings& defaults, const Settings& fixed,
               std::stop_token stop, const std::function<void(rd_kafka_conf_s*)>& adjust)
    : role_(role), stop_(std::move(stop)) {
  std::unique_ptr<rd_kafka_conf_t, decltype(&rd_kafka_conf_destroy)> conf(rd_kafka_conf_new(),
                                                                          rd_kafka_conf_destroy);
  std::array<char, 512> problem{};
  const auto set = [&](const std::string& name, const std::string& value) {
    const rd_kafka_conf_res_t result =
        rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), problem.data(), problem.size());
    if (result == RD_KAFKA_CONF_OK) return;
    throw endpoint.options.error(
        "settings",
        fmt::format(R"(librdkafka {} "{}")",
                    result == RD_KAFKA_CONF_UNKNOWN ? "has no setting" : "refuses the value of", name),
        "see CONFIGURATION.md of librdkafka " + std::string(rd_kafka_version_str()));
  };
  const Settings common = {{"client.id", "tailrace"},
                           {"allow.auto.create.topics", "false"},
                           {"socket.keepalive.enable", "true"},
                           {"socket.nagle.disable", "true"},
                           {"reconnect.backoff.max.ms", "2000"}};
  for (const Settings& settings : {common, login_settings(endpoint), defaults}) {
    for (const auto& [name, value] : settings) set(name, value);
  }
  for (const std::string& pair : endpoint.options.names("settings"))
    set(pair.substr(0, pair.find('=')), pair.substr(pair.find('=') + 1));
  for (const auto& [name, value] : fixed) set(name, value);
  rd_kafka_conf_set_opaque(conf.get(), &inbox_);
  rd_kafka_conf_set_error_cb(conf.get(), on_error);
  rd_kafka_conf_set_log_cb(conf.get(), nullptr);
  if (adjust) adjust(conf.get());
  handle_ = rd_kafka_new(role == Role::kProducer ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER, conf.get(),
                         problem.data(), problem.size());
  if (handle_ == nullptr)
    throw endpoint.options.error("settings", problem.data(),
                                 "check the settings, and the files of tls_ca, tls_cert and tls_key");
  std::ignore = conf.release();
}

Client::~Client() {
  const Heartbeat::Rest rest;
  if (role_ == Role::kProducer) rd_kafka_purge(handle_, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
  rd_kafka_destroy_flags(handle_, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}

void Client::persist(const std::string& action, const std::function<bool(int)>& attempt) {
  Clock::time_point deadline = Clock::now() + kBrokerPatience;
  for (int timeout = 100;; timeout = std::min(2 * timeout, kAttemptMilliseconds)) {
    check_stop(stop_);
    const std::uint64_t delivered = inbox_.delivered;
    const Clock::time_point began = Clock::now();
    if (const Heartbeat::Rest rest; attempt(timeout)) return;
    if (Clock::now() - began < Duration(5)) pause_for(Duration(10), stop_);
    rd_kafka_poll(handle_, 0);
    if (inbox_.is_refused)
      throw Error(Fault::kOperatorAction, inbox_.trouble,
                  "check the user and password, and tls, tls_ca and sasl");
    if (inbox_.delivered != delivered) deadline = Clock::now() + kBrokerPatience;
    if (Clock::now() < deadline) continue;
    throw Error(Fault::kTransient,
                fmt::format("cannot {}: {}", action,
                            inbox_.trouble.empty() ? "the brokers do not answer" : inbox_.trouble),
                "check that the brokers are running, and the url, tls and sasl");
  }
}

void Client::check(int code, const std::string& action) const {
  if (code == 0) return;
  const std::string message =
      fmt::format("cannot {}: {}", action, rd_kafka_err2str(static_cast<rd_kafka_resp_err_t>(code)));
  switch (code) {
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
      throw Error(Fault::kOperatorAction, message, "give the user the ACLs that docs/kafka.md lists");
    case RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE:
    case RD_KAFKA_RESP_ERR_UNSUPPORTED_VERSION:
    case RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT:
      throw Error(
          Fault::kOperatorAction, message,
          R"(for brokers without transactions, set delivery = "at_least_once"; or lower transaction.timeout.ms in settings)");
    case RD_KAFKA_RESP_ERR_INVALID_REPLICATION_FACTOR:
    case RD_KAFKA_RESP_ERR_INVALID_PARTITIONS:
    case RD_KAFKA_RESP_ERR_POLICY_VIOLATION:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
      throw Error(Fault::kOperatorAction, message,
                  "check partitions, replication and target, and the topic's own settings");
    case RD_KAFKA_RESP_ERR__FENCED:
    case RD_KAFKA_RESP_ERR_PRODUCER_FENCED:
    case RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH:
      throw Error(
          Fault::kTransient,
          fmt::format("cannot {}: this producer was fenced, by a newer one or by transaction.timeout.ms",
                      action),
          "if this repeats, stop the other Tailrace that uses the same names");
    default:
      throw Error(Fault::kTransient, message, inbox_.trouble);
  }
}

std::map<std::string, int> Client::topics() {
  std::map<std::string, int> found;
  persist("list the topics", [&](int timeout) {
    const rd_kafka_metadata_t* metadata = nullptr;
    if (rd_kafka_metadata(handle_, 1, nullptr, &metadata, timeout) != 0) return false;
    for (const auto& topic : std::span(metadata->topics, static_cast<std::size_t>(metadata->topic_cnt))) {
      if (topic.partition_cnt > 0) found[topic.topic] = topic.partition_cnt;
    }
    rd_kafka_metadata_destroy(metadata);
    return true;
  });
  return found;
}

int Client::create_topic(const std::string& name, int partitions, int replicas, const Settings& settings) {
  const std::string action = "create topic " + name;
  std::array<char, 512> problem{};
  const std::unique_ptr<rd_kafka_NewTopic_t, decltype(&rd_kafka_NewTopic_destroy)> topic(
      rd_kafka_NewTopic_new(name.c_str(), partitions, replicas, problem.data(), problem.size()),
      rd_kafka_NewTopic_destroy);
  if (!topic)
    throw Error(Fault::kConfig, fmt::format("cannot {}: {}", action, problem.data()),
                "check partitions and replication");
  for (const auto& [setting, value] : settings)
    rd_kafka_NewTopic_set_config(topic.get(), setting.c_str(), value.c_str());
  const Answer event = ask(*this, action, [&](rd_kafka_queue_t* queue) {
    rd_kafka_NewTopic_t* only = topic.get();
    rd_kafka_CreateTopics(handle_, &only, 1, nullptr, queue);
  });
  std::size_t count = 0;
  const int code = rd_kafka_topic_result_error(
      *rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(event.get()), &count));
  if (code != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS) check(code, action);
  int made = 0;
  persist(action, [&](int) { return (made = topics()[name]) > 0; });
  end_offset(name, 0);
  return made;
}

Settings Client::settings_of(const std::string& topic) {
  const std::unique_ptr<rd_kafka_ConfigResource_t, decltype(&rd_kafka_ConfigResource_destroy)> resource(
      rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str()), rd_kafka_ConfigResource_destroy);
  const Answer event = ask(*this, "describe topic " + topic, [&](rd_kafka_queue_t* queue) {
    rd_kafka_ConfigResource_t* only = resource.get();
    rd_kafka_DescribeConfigs(handle_, &only, 1, nullptr, queue);
  });
  std::size_t count = 0;
  const rd_kafka_ConfigResource_t* const described =
      *rd_kafka_DescribeConfigs_result_resources(rd_kafka_event_DescribeConfigs_result(event.get()), &count);
  const rd_kafka_ConfigEntry_t** const entries = rd_kafka_ConfigResource_configs(described, &count);
  Settings settings;
  for (const rd_kafka_ConfigEntry_t* entry : std::span(entries, count)) {
    if (const char* const value = rd_kafka_ConfigEntry_value(entry))
      settings[rd_kafka_ConfigEntry_name(entry)] = value;
  }
  return settings;
}

std::int64_t Client::end_offset(const std::string& topic, int partition) {
  std::int64_t low = 0;
  std::int64_t high = 0;
  persist("find the end of topic " + topic, [&](int timeout) {
    const int code =
        rd_kafka_query_watermark_offsets(handle_, topic.c_str(), partition, &low, &high, timeout);
    if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) check(code, "read topic " + topic);
    return code == 0;
  });
  return high;
}

}  // namespace tailrace::kafka
