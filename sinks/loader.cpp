#include "sinks/loader.h"

#include <fmt/core.h>

namespace tailrace::sinks {
namespace {

// Large runs are much cheaper per row for a database; these limits bound the memory that they take.
constexpr std::size_t kRunBytes = std::size_t{24} << 20U;
constexpr Seq kRunEvents = 100'000;
constexpr std::size_t kReadBytes = std::size_t{1} << 20U;

// The note says into which target the sink has loaded every event of the table so far.
std::string route_note(const Route& route, TableId table) {
  return fmt::format("route/{}/{}", route.sink.name, table);
}
std::string route_value(const TableName& target) { return "to " + target.text(); }

}  // namespace

void check_mark(const Sink& sink, const Mark& mark, const stream::Stream* stream) {
  const stream::Standing standing = stream == nullptr ? stream::Standing::kForeign : stream->judge(mark);
  if (standing == stream::Standing::kOurs) {
    const Seq trimmed = stream->log().head().trimmed;
    if (mark.seq >= trimmed) return;
    throw Error(Fault::kNeedsPerson,
                fmt::format("it needs the events after {}, but those up to {} are no longer retained",
                            mark.seq, trimmed),
                "remove the sink, or load everything afresh as in \"Starting again\" in docs/operations.md");
  }
  throw Error(
      Fault::kNeedsPerson,
      standing == stream::Standing::kForeign
          ? "it was loaded from another state folder"
          : fmt::format(
                "it has loaded up to event {}, which this state folder never had; was the folder restored?",
                mark.seq),
      "go back to the right state folder, or give this pipeline its own name = \"...\". To load the sink "
      "afresh, " +
          sink.how_to_reset());
}

bool check_loaded(const Route& route, const Sink& sink, const stream::Stream& stream, const Schema& schema,
                  const TableName& target, Seq seq) {
  const Seq first = stream.catalog().table(schema.table_id).first_seq;
  if (first == 0 || first > seq) return false;
  if (stream.note(route_note(route, schema.table_id)) == route_value(target)) return true;
  throw Error(Fault::kNeedsPerson, "its earlier events did not go to this target",
              "undo the change to its sinks or target. To load this sink again from the start, " +
                  sink.how_to_reset());
}

Loader::Loader(const Route& route, stream::Stream& stream, Claims& claims)
    : route_(route), stream_(stream), claims_(claims), sink_(connect(route, Intent::kLoad)) {
  const Mark mark = sink_->open(stream.mark(0));
  check_mark(*sink_, mark, &stream);
  loaded_ = mark.seq;
}

bool Loader::load_some() {
  // The head is read first, so that every table with events before it is in the catalog.
  const Seq whole = stream_.log().head().whole;
  prepare_tables();
  if (loaded_ >= whole) return false;

  Seq written = loaded_;
  std::deque<stream::Segment> read;
  for (bool at_boundary = false; !at_boundary;) {
    check_stop(route_.stop);
    std::deque<stream::Segment> run;
    Seq end = written;
    for (std::size_t bytes = 0; !at_boundary;) {
      if (read.empty()) read = stream_.log().read(end, whole, kReadBytes);
      const stream::Segment& segment = run.emplace_back(std::move(read.front()));
      read.pop_front();
      end = segment.last_seq();
      bytes += segment.bytes();
      // Commit at the first boundary once half a run is in; a transaction that goes on takes several writes.
      const bool is_enough = written > loaded_ || bytes >= kRunBytes / 2 || end - written >= kRunEvents / 2;
      at_boundary = end == whole || (is_enough && segment.ends_whole());
      if (bytes >= kRunBytes || end - written >= kRunEvents) break;
    }
    write(run, std::exchange(written, end));
  }
  sink_->commit(stream_.mark(written));
  loaded_ = written;
  return true;
}

void Loader::write(const std::deque<stream::Segment>& segments, Seq after) {
  deliveries_.clear();
  const Schema* schema = nullptr;
  bool is_taken = false;
  for (const stream::Segment& segment : segments) {
    stream::Segment::Reader reader(segment);
    while (const Event* event = reader.next()) {
      if (event->seq <= after) continue;
      if (schema == nullptr || schema->id != event->schema) {
        schema = &stream_.catalog().schema(event->schema);
        is_taken = takes(*schema);
      }
      if (is_taken) deliveries_.push_back({schema, *event});
    }
  }
  if (!deliveries_.empty()) sink_->write(deliveries_);
}

// Passing over a table's event is recorded, so that the table cannot come back with a hole in it.
bool Loader::takes(const Schema& schema) {
  const auto [place, is_unknown] = taken_.try_emplace(schema.table_id, false);
  const std::string note = is_unknown ? route_note(route_, schema.table_id) : "";
  if (is_unknown && !stream_.note(note).value_or("").empty()) stream_.save_note(note, "");
  return place->second;
}

void Loader::prepare_tables() {
  const stream::Catalog& catalog = stream_.catalog();
  const std::uint64_t version = catalog.version();
  if (std::exchange(catalog_version_, version) == version) return;
  for (const SchemaPtr& schema : catalog.newest()) {
    const TableId id = schema->table_id;
    if (taken_.contains(id) || (catalog.is_retired(id) && catalog.table(id).last_seq <= loaded_)) continue;
    try {
      prepare(*schema);
    } catch (const Error& error) {
      throw error.within("table " + schema->name.text());
    }
  }
}

void Loader::prepare(const Schema& schema) {
  const std::optional<config::Options> table =
      route_.config.table_options(route_.source.name, schema.name, schema.in_default_space);
  if (!table || !config::goes_to(*table, route_.sink)) return;
  const TableName target = sink_->target(schema, *table);
  claims_.claim(route_, *sink_, schema, *table, target);
  const bool loaded = check_loaded(route_, *sink_, stream_, schema, target, loaded_);
  sink_->prepare(schema, target, loaded);
  const std::string note = route_note(route_, schema.table_id);
  if (stream_.note(note) != route_value(target)) stream_.save_note(note, route_value(target));
  taken_[schema.table_id] = true;
}

}  // namespace tailrace::sinks
