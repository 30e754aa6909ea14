#include "daemon/commands/tail.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "daemon/commands.h"
#include "daemon/commands/filter.h"
#include "daemon/service.h"
#include "model/json.h"

namespace tailrace::daemon {
namespace {

constexpr std::size_t kOutputBytes = std::size_t{1} << 20U;
constexpr Seq kEventsPerOutput = 50'000;

}  // namespace

Seq tail_events(const stream::Stream& stream, const Request& request, const Output& output) {
  const Filter filter(request);
  filter.check(stream.catalog().newest());
  const stream::Head head = stream.log().head();
  const Seq after = parse_number<Seq>(request.from).value_or(head.trimmed);
  const Schema* schema = nullptr;
  bool is_taken = false;
  std::map<SchemaId, EventJson> spellings;
  std::string lines;
  stream.log().each(after, head.whole, [&](const Event& event) {
    if (schema == nullptr || schema->id != event.schema) {
      schema = &stream.catalog().schema(event.schema);
      is_taken = filter.takes(*schema);
    }
    if (is_taken && filter.takes_key(*schema, event.key))
      spellings.try_emplace(schema->id, request.source, *schema).first->second.put(lines, event);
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
  check_access(config.state_dir);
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
      if (error.fault() != Fault::kTransient) throw;
    }
    pause_for(pause, {});
  }
}

}  // namespace tailrace::daemon
