#include "sinks/delivery/rewind.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "sinks/delivery/target_state.h"

namespace tailrace::sinks {
namespace {

constexpr const char* kFurthest = "furthest";

std::string request_note(const std::string& sink) { return "replay/" + sink; }

// Earlier events no longer show the hidden values that deleted rows keep, and would overwrite them.
Seq kept_until(const Route& route, const stream::Stream& stream, const Record& record, const Schema& table) {
  const std::vector<stream::HiddenColumn> hidden = stream.hidden().of(record.table);
  if (record.load != Load::kSoftDelete || hidden.empty()) return 0;
  const std::optional<config::Options> options =
      route.config.table_options(route.source.name, table.name, table.in_default_space);
  if (!options || !options->flag("keep_hidden_past")) return 0;
  return std::ranges::max(hidden, {}, &stream::HiddenColumn::hidden_at).hidden_at;
}

Seq rewind(const Route& route, Sink& sink, const stream::Stream& stream, Seq mark, Seq from,
           const std::string& table) {
  sink.set_note(kFurthest, std::to_string(furthest(sink, mark)));
  Record::edit_all(sink, [&](const std::string&, Record& record) {
    if (record.table == 0) return;
    const Schema& schema = stream.catalog().schema(record.table);
    if (!record.held_at) record.resumes_after = std::max(record.resumes_after, mark);
    if (table.empty() || config::TableEntry{.name = table}.names(schema.name, schema.in_default_space))
      record.resumes_after =
          std::min(record.resumes_after, std::max(from, kept_until(route, stream, record, schema)));
  });
  return std::min(mark, from);
}

}  // namespace

void request_replay(stream::Stream& stream, const std::string& sink, Seq from, const std::string& table) {
  std::string requests = stream.note(request_note(sink)).value_or("");
  put_varint(requests, from);
  put_string(requests, table);
  stream.save_note(request_note(sink), requests);
}

Mark settle(const Route& route, Sink& sink, stream::Stream& stream, const Mark& stored) {
  Seq mark = stored.seq;
  const stream::Head head = stream.log().head();
  const std::string requests = stream.note(request_note(route.sink.name)).value_or("");
  if (mark >= head.trimmed && requests.empty()) return stored;
  for (ByteReader in(requests); !in.done();) {
    const Seq from = std::max(head.trimmed, in.varint());
    mark = rewind(route, sink, stream, mark, from, std::string(in.string()));
  }
  if (mark < head.trimmed) {
    log::warn(
        fmt::format("{}: it stands at event {}, but those up to {} are no longer retained; its tables are "
                    "filled from the rows as they are now",
                    route.describe(), mark, head.trimmed));
    Record::edit_all(sink, [&](const std::string&, Record& record) {
      if (!record.held_at && stream.catalog().table(record.table).last_seq > mark) record.is_whole = false;
    });
    mark = head.whole;
  }
  sink.commit(stream.mark(mark));
  stream.save_note(request_note(route.sink.name), "");
  return stream.mark(mark);
}

Seq furthest(const Sink& sink, Seq mark) {
  return std::max(mark, parse_number<Seq>(sink.note(kFurthest)).value_or(0));
}

void take_over(Sink& sink, const stream::Stream& stream) {
  const Mark head = stream.mark(stream.log().head().whole);
  const Seq mark = sink.open(head).seq;
  if (furthest(sink, mark) > head.seq)
    throw Error(Fault::kNeedsPerson, "another process is loading it", "stop that one first");
  Record::edit_all(sink, [](const std::string&, Record& record) {
    record = {.table_name = record.table_name, .load = record.load};
  });
  sink.commit(head);
}

}  // namespace tailrace::sinks
