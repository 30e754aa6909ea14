#include "sinks/delivery/rewind.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/tagged.h"
#include "base/text.h"
#include "sinks/delivery/target_state.h"

namespace tailrace::sinks {
namespace {

constexpr const char* kFurthest = "furthest";

std::string request_key(const std::string& sink) { return "replay/" + sink; }

// Each has the event after which it begins, and its table if it is not for all.
using ReplayRequests = std::vector<std::pair<Seq, std::string>>;

ReplayRequests replay_requests(const stream::Stream& stream, const std::string& sink) {
  return decode_list<ReplayRequests>(stream.metadata(request_key(sink)).value_or(""));
}

// Earlier events no longer show the hidden values that deleted rows keep, and would overwrite them.
Seq kept_until(const Route& route, const stream::Stream& stream, const TargetState& state,
               const Schema& table) {
  const std::vector<stream::HiddenColumn> hidden = stream.hidden().of(state.table);
  if (state.load != Load::kSoftDelete || hidden.empty()) return 0;
  const std::optional<config::Options> options =
      route.config.table_options(route.source.name, table.name, table.in_default_space);
  if (!options || !options->flag("keep_hidden_past")) return 0;
  return std::ranges::max(hidden, {}, &stream::HiddenColumn::hidden_at).hidden_at;
}

Seq rewind(const Route& route, Sink& sink, const stream::Stream& stream, Seq offset, Seq from,
           const std::string& table) {
  sink.set_metadata(kFurthest, std::to_string(furthest(sink, offset)));
  TargetState::edit_all(sink, [&](const std::string&, TargetState& state) {
    if (state.table == 0) return;
    const Schema& schema = stream.catalog().schema(state.table);
    if (!state.held_at()) state.resumes_after = std::max(state.resumes_after, offset);
    if (table.empty() || config::TableEntry{.name = table}.names(schema.name, schema.in_default_space))
      state.resumes_after =
          std::min(state.resumes_after, std::max(from, kept_until(route, stream, state, schema)));
  });
  return std::min(offset, from);
}

}  // namespace

void request_replay(stream::Stream& stream, const std::string& sink, Seq from, const std::string& table) {
  ReplayRequests requests = replay_requests(stream, sink);
  requests.emplace_back(from, table);
  stream.save_metadata(request_key(sink), encode_list(requests));
}

StreamOffset settle(const Route& route, Sink& sink, stream::Stream& stream, const StreamOffset& stored) {
  Seq offset = stored.seq;
  const stream::Head head = stream.log().head();
  const ReplayRequests requests = replay_requests(stream, route.sink.name);
  if (offset >= head.trimmed && requests.empty()) return stored;
  for (const auto& [from, table] : requests)
    offset = rewind(route, sink, stream, offset, std::max(head.trimmed, from), table);
  if (offset < head.trimmed) {
    log::warn(
        fmt::format("{}: it stands at event {}, but those up to {} are no longer retained; its tables are "
                    "filled from the rows as they are now",
                    route.describe(), offset, head.trimmed));
    TargetState::edit_all(sink, [&](const std::string&, TargetState& state) {
      if (!state.held_at() && stream.catalog().table(state.table).last_seq > offset)
        state.apply(TargetTransition::kMissedEvents);
    });
    offset = head.whole;
  }
  sink.flush(stream.offset(offset));
  stream.save_metadata(request_key(route.sink.name), "");
  return stream.offset(offset);
}

Seq furthest(const Sink& sink, Seq offset) {
  return std::max(offset, parse_number<Seq>(sink.metadata(kFurthest)).value_or(0));
}

void take_over(Sink& sink, const stream::Stream& stream) {
  const StreamOffset head = stream.offset(stream.log().head().whole);
  const Seq offset = sink.open(head).seq;
  if (furthest(sink, offset) > head.seq)
    throw Error(Fault::kOperatorAction, "another process is loading it", "stop that one first");
  TargetState::edit_all(sink, [](const std::string&, TargetState& state) {
    TargetState fresh;
    fresh.table_name = state.table_name;
    fresh.load = state.load;
    state = fresh;
  });
  sink.flush(head);
}

}  // namespace tailrace::sinks
