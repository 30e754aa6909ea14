#include "sinks/delivery/target_state.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace tailrace::sinks {
namespace {

constexpr std::string_view kPrefix = "target/";
constexpr Seq kNotHeld = UINT64_MAX;

Record decode(std::string_view bytes) {
  ByteReader in(bytes);
  Record record{.table_name = std::string(in.string()),
                .load = static_cast<Load>(in.byte()),
                .table = in.varint<TableId>(),
                .lineage = std::string(in.string()),
                .key = std::string(in.string()),
                .is_whole = in.byte() != 0,
                .filled_at = in.varint(),
                .resumes_after = in.varint(),
                .keyed_at = in.varint(),
                .version = in.varint<SchemaId>(),
                .version_digest = std::string(in.string()),
                .is_taken_over = in.byte() != 0};
  if (const Seq held_at = in.done() ? kNotHeld : in.varint(); held_at != kNotHeld) record.held_at = held_at;
  if (in.done()) return record;
  record.is_being_created = in.byte() != 0;
  record.needs_repair = in.byte() != 0;
  return record;
}

// For rows that we did not put there.
void check_existing(const Route& route, const Feed& feed, const Survey& survey, Seq head) {
  const std::string problem = fmt::format("target {} already holds rows", feed.task.target.text());
  const std::string way_out = R"(empty or drop it, or choose another with target = "...")";
  if (route.sink.options.text("on_existing", "refuse") == "refuse") {
    throw Error(
        Fault::kNeedsPerson, problem,
        way_out +
            R"(. To load into it, give the sink on_existing = "adopt" (which deletes the rows that the source lacks) or "keep")");
  }
  if (feed.is_reloaded && route.keeps_other_rows())
    throw Error(Fault::kNeedsPerson, problem + ", which a reload cannot keep", way_out);
  if (survey.highest_seq > 0 && survey.highest_seq >= head)
    throw Error(Fault::kNeedsPerson, problem + ", and their _seq is not of this state folder", way_out);
}

bool knows_version(const stream::Stream* stream, const Record& record) {
  const SchemaPtr known = stream == nullptr ? nullptr : stream->catalog().find(record.version);
  return known && digest(known->encode(), 8) == record.version_digest;
}

// Another mode needs other columns, and would mistake the rows of this one.
void check_load(const Record& record, const Task& task, const Survey& survey) {
  if (record.load == task.load || !survey.has_rows ||
      (record.load == Load::kUpsert && task.load == Load::kSoftDelete))
    return;
  throw Error(
      Fault::kNeedsPerson,
      fmt::format(R"(target {} was loaded with load = "{}")", task.target.text(), load_name(record.load)),
      R"(drop or rename it, and it is filled anew; or choose another with target = "...")");
}

// Only the source's own number for a table shows that it is one that had another name.
bool was_renamed(const Record& record, const Schema& schema, const stream::Stream* stream) {
  if (schema.source_id == 0 || !knows_version(stream, record)) return false;
  return stream->catalog().schema(record.version).source_id == schema.source_id;
}

// Finds out whether the target is ours, and looks at it.
Survey survey_target(Sink& sink, Feed& feed, const stream::Stream* stream) {
  Task& task = feed.task;
  Record& record = feed.record;
  task.is_ours = record.table_name == task.schema->name.text() || was_renamed(record, *task.schema, stream);
  if (!task.is_ours || record.table != task.schema->table_id || !knows_version(stream, record))
    record.lineage = random_id();
  task.lineage = record.lineage;
  const Survey survey = sink.inspect(task);
  if (!task.is_ours || !record.is_being_created || !survey.has_rows) return survey;
  task.is_ours = false;
  return sink.inspect(task);
}

// The last event that the table may have had. During a replay, it passes over some that lie past the mark.
Seq last_passed(const Record& record, Seq mark) {
  const bool has_only_a_cursor = record.held_at && record.is_being_created;
  return std::max({has_only_a_cursor ? 0 : mark, record.resumes_after, record.filled_at, record.keyed_at});
}

// For a target that this table of this state folder has not loaded before.
Record first_record(const Route& route, const Feed& feed, const Survey& survey, bool has_missed_none) {
  const Task& task = feed.task;
  // Early events could have the numbers of rows that are there.
  const bool is_kept = route.keeps_other_rows() && survey.highest_seq == 0;
  const bool is_blank = task.is_ours ? !survey.has_rows && !feed.holds_events : !survey.has_rows || is_kept;
  return {.table_name = task.schema->name.text(),
          .table = task.schema->table_id,
          .lineage = task.lineage,
          .key = task.schema->key_signature(),
          .is_whole = is_blank && has_missed_none,
          .is_taken_over = task.is_ours && survey.has_rows,
          .is_being_created = !task.is_ours && survey.lacks_values && !survey.has_rows};
}

}  // namespace

Record Record::of(const Sink& sink, const Task& task) {
  const std::string note = sink.note(name_for(task));
  return note.empty() ? Record() : decode(note);
}

bool Record::has_any(const Sink& sink) {
  const auto first = sink.notes().lower_bound(std::string(kPrefix));
  return first != sink.notes().end() && first->first.starts_with(kPrefix);
}

std::string Record::name_for(const Task& task) {
  return std::string(kPrefix) +
         digest((task.target.table.empty() ? task.schema->name : task.target).text() + task.shard_suffix());
}

void Record::save(Sink& sink, const std::string& name) const {
  std::string out;
  put_string(out, table_name);
  put_byte(out, static_cast<unsigned>(load));
  put_varint(out, table);
  put_string(out, lineage);
  put_string(out, key);
  put_byte(out, is_whole ? 1 : 0);
  put_varint(out, filled_at);
  put_varint(out, resumes_after);
  put_varint(out, keyed_at);
  put_varint(out, version);
  put_string(out, version_digest);
  put_byte(out, is_taken_over ? 1 : 0);
  const bool has_flags = is_being_created || needs_repair;
  if (held_at || has_flags) put_varint(out, held_at.value_or(kNotHeld));
  if (has_flags) {
    put_byte(out, is_being_created ? 1 : 0);
    put_byte(out, needs_repair ? 1 : 0);
  }
  sink.set_note(name, out);
}

void Record::edit_all(Sink& sink, const std::function<void(const std::string&, Record&)>& edit) {
  for (const auto& [name, value] : sink.notes()) {
    if (!name.starts_with(kPrefix) || value.empty()) continue;
    Record record = decode(value);
    edit(name, record);
    record.save(sink, name);
  }
}

void check_mark(const Mark& mark, const stream::Stream* stream) {
  const stream::Standing standing = stream == nullptr ? stream::Standing::kForeign : stream->judge(mark);
  if (standing == stream::Standing::kOurs) return;
  if (standing == stream::Standing::kForeign) {
    throw Error(
        Fault::kNeedsPerson, "it was loaded from another state folder",
        R"(if that folder is lost, run `tailrace resync --all`. If another pipeline uses it, give this one its own name = "...")");
  }
  throw Error(
      Fault::kNeedsPerson,
      fmt::format("it has loaded up to event {}, which this state folder never had; was the folder restored?",
                  mark.seq),
      "if so, run `tailrace resync --all`");
}

Feed assess(const Route& route, Sink& sink, const Schema& schema, const config::Options& table,
            const stream::Stream* stream, Seq mark) {
  Feed feed{.task = {.schema = &schema,
                     .load = sink.keeps_events() ? Load::kAppend : load_of(table),
                     .target = sink.target(schema, table)},
            .is_reloaded = table.text("capture") == "reload",
            .max_deletes = static_cast<float>(table.number("max_deletes", kDefaultMaxDeletes))};
  const Task& task = feed.task;
  Record& record = feed.record = Record::of(sink, task);
  // The entry of a table that is gone may have moved on to its new name. Its last events are loaded as
  // before.
  if (stream != nullptr && record.table == schema.table_id && stream->catalog().is_retired(record.table))
    feed.task.load = record.load;
  feed.holds_events = task.load == Load::kAppend;
  const Survey survey = survey_target(sink, feed, stream);
  feed.has_rows = survey.has_rows;
  feed.prepared_at = mark;
  const bool goes_on = task.is_ours && record.table == schema.table_id;

  if (task.is_ours) check_load(record, task, survey);
  if (!task.is_ours && survey.has_rows)
    check_existing(route, feed, survey, stream == nullptr ? 0 : stream->log().head().whole);

  const Seq first = stream == nullptr ? 0 : stream->catalog().table(schema.table_id).first_seq;
  const bool has_missed_none = first == 0 || first > (goes_on ? last_passed(record, mark) : mark);
  if (!goes_on) {
    record = first_record(route, feed, survey, has_missed_none);
  } else if ((survey.lacks_values && !survey.has_rows && !has_missed_none) ||
             (record.load != task.load && !survey.has_rows) ||
             (record.key != schema.key_signature() && !feed.holds_events)) {
    record.is_whole = false;
  } else if (survey.lacks_values && !has_missed_none) {
    record.needs_repair = true;
  }
  record.load = task.load;
  record.version = schema.id;
  record.version_digest = digest(schema.encode(), 8);
  return feed;
}

}  // namespace tailrace::sinks
