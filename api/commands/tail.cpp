#include "api/commands/tail.h"

#include <algorithm>
#include <map>

#include "api/commands/filter.h"
#include "model/json.h"

namespace tailrace::api {
namespace {

constexpr std::size_t kOutputBytes = std::size_t{1} << 20U;
constexpr Seq kEventsPerOutput = 50'000;

}  // namespace

Seq tail_events(const stream::Stream& stream, const TailRequest& request, const Output& output) {
  const Filter filter(request, request.key);
  filter.check(stream.catalog().newest());
  const stream::Head head = stream.log().head();
  const Seq after = request.after.value_or(head.trimmed);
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

TailReply execute(const TailRequest& request, const Call& call) {
  TailReply reply;
  reply.last = tail_events(call.service.supervisors(request.source).at(0)->stream(), request, call.output);
  return reply;
}

}  // namespace tailrace::api
