#include "daemon/tail.h"

#include <fmt/core.h>
#include <rapidjson/reader.h>

#include <algorithm>
#include <map>

#include "daemon/commands.h"
#include "daemon/service.h"
#include "model/json.h"
#include "model/row.h"
#include "model/text.h"

namespace tailrace::daemon {
namespace {

constexpr std::size_t kOutputBytes = std::size_t{1} << 20U;
constexpr Seq kEventsPerOutput = 50'000;

// Takes one object of plain values. RapidJSON fixes the names.
// NOLINTBEGIN(readability-identifier-naming,readability-convert-member-functions-to-static)
struct KeyHandler : rapidjson::BaseReaderHandler<rapidjson::UTF8<>, KeyHandler> {
  bool Default() { return false; }
  bool StartObject() { return !std::exchange(is_open, true); }
  bool EndObject(rapidjson::SizeType /*members*/) { return true; }
  bool Key(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    name.assign(text, size);
    return true;
  }
  bool String(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    key[name].assign(text, size);
    return is_open;
  }
  bool Bool(bool value) {
    key[name] = value ? "true" : "false";
    return is_open;
  }

  bool is_open = false;
  std::string name;
  std::map<std::string, std::string> key;
};
// NOLINTEND(readability-identifier-naming,readability-convert-member-functions-to-static)

// Values are compared as text, so 7 and "7" find the same row.
std::map<std::string, std::string> parse_key(const std::string& json) {
  KeyHandler handler;
  rapidjson::StringStream text(json.c_str());
  if (json.empty() ||
      !rapidjson::Reader().Parse<rapidjson::kParseNumbersAsStringsFlag>(text, handler).IsError())
    return handler.key;
  throw Error(Fault::kConfig, "--key is not a JSON object of plain values",
              R"(write it like --key '{"id": 7}')");
}

class Filter {
 public:
  explicit Filter(const Request& request) : request_(request), key_(parse_key(request.key)) {}

  // A filter that can match nothing is most likely a slip.
  void check(const std::vector<SchemaPtr>& schemas) const {
    if (schemas.empty() ||
        std::ranges::any_of(schemas, [&](const SchemaPtr& schema) { return takes(*schema); }))
      return;
    request_.check_table(schemas);
    for (const SchemaPtr& schema : schemas) {
      if (is_named(*schema)) {
        throw Error(Fault::kConfig, "--key names a column that is in no key",
                    fmt::format("the key of {} is ({})", schema->name.text(), join(schema->key_names())));
      }
    }
  }

  [[nodiscard]] bool takes(const Schema& schema) const {
    const std::vector<std::string> names = schema.key_names();
    return is_named(schema) && std::ranges::all_of(key_, [&](const auto& part) {
             return std::ranges::count(names, part.first) > 0;
           });
  }

  [[nodiscard]] bool takes_key(const Schema& schema, std::string_view key) const {
    RowReader reader(key);
    return key_.empty() || key.empty() || std::ranges::all_of(schema.key, [&](std::size_t position) {
             const Value value = reader.next();
             const auto wanted = key_.find(schema.columns[position].name);
             return wanted == key_.end() || wanted->second == to_text(value);
           });
  }

 private:
  [[nodiscard]] bool is_named(const Schema& schema) const {
    return request_.names(schema.name, schema.in_default_space);
  }

  const Request& request_;
  std::map<std::string, std::string> key_;
};

}  // namespace

Seq tail_events(const stream::Stream& stream, const Request& request, const Output& output) {
  const Filter filter(request);
  filter.check(stream.catalog().newest());
  const stream::Head head = stream.log().head();
  const Seq after = parse_number<Seq>(request.from).value_or(head.trimmed);
  const Schema* schema = nullptr;
  bool is_taken = false;
  std::string lines;
  stream.log().each(after, head.whole, [&](const Event& event) {
    if (schema == nullptr || schema->id != event.schema) {
      schema = &stream.catalog().schema(event.schema);
      is_taken = filter.takes(*schema);
    }
    if (is_taken && filter.takes_key(*schema, event.key))
      put_event_json(lines, request.source, *schema, event);
    if (lines.size() >= kOutputBytes || event.seq % kEventsPerOutput == 0) output(std::exchange(lines, {}));
  });
  output(lines);
  return std::max(after, head.whole);
}

int tail_command(const std::string& file, Request request, bool follow) {
  if (!request.from.empty() && !parse_number<Seq>(request.from)) {
    throw Error(Fault::kConfig, fmt::format("--from {} is not an event's number", request.from),
                "give a seq, or 0 for the start");
  }
  const config::Config config = load_config(file, config::Secrets::kSkip);
  request.check_names(config, true);
  const auto print = [&](std::string_view lines) {
    if (lines.empty()) return;
    print_result(lines);
    // Each line starts with {"seq":N, so a request that is cut short can go on from the last one.
    const std::string_view last = lines.substr(lines.rfind('\n', lines.size() - 2) + 1);
    request.from = last.substr(0, last.find(',')).substr(last.find(':') + 1);
  };
  while (true) {
    Duration pause = std::chrono::seconds(1);
    try {
      if (const std::optional<std::string> result = ask_daemon(config.state_dir, request.encode(), print)) {
        request.from = *result;
        pause = Duration(100);
      } else if (const std::unique_ptr<stream::Stream> stream = read_stream(config, request.source)) {
        request.from = std::to_string(tail_events(*stream, Request(request), print));
      }
      if (!follow) return 0;
    } catch (const Error& error) {
      if (error.fault() != Fault::kPassing) throw;
    }
    pause_for(pause, {});
  }
}

}  // namespace tailrace::daemon
