#include "sinks/delivery/target_state.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/tagged.h"
#include "base/text.h"

namespace tailrace::sinks {
namespace {

constexpr std::string_view kPrefix = "target/";

// For rows that we did not put there.
void check_existing(const Route& route, const AssessedTable& feed, const TargetFacts& survey, Seq head) {
  const std::string problem = fmt::format("target {} already holds rows", feed.spec.target.text());
  const std::string way_out = R"(empty or drop it, or choose another with target = "...")";
  if (route.sink.options.text("on_existing", "refuse") == "refuse") {
    throw Error(
        Fault::kOperatorAction, problem,
        way_out +
            R"(. To load into it, give the sink on_existing = "adopt" (which deletes the rows that the source lacks) or "keep")");
  }
  if (feed.is_reloaded && route.keeps_other_rows())
    throw Error(Fault::kOperatorAction, problem + ", which a reload cannot keep", way_out);
  if (survey.highest_seq > 0 && survey.highest_seq >= head)
    throw Error(Fault::kOperatorAction, problem + ", and their _seq is not of this state folder", way_out);
}

bool knows_version(const stream::Stream* stream, const TargetState& state) {
  const SchemaPtr known = stream == nullptr ? nullptr : stream->catalog().find(state.version);
  return known && digest(known->signature(), 8) == state.version_digest;
}

// Another mode needs other columns, and would mistake the rows of this one.
void check_load(const TargetState& state, const TargetSpec& spec, const TargetFacts& survey) {
  if (state.load == spec.load || !survey.has_rows ||
      (state.load == Load::kUpsert && spec.load == Load::kSoftDelete))
    return;
  throw Error(
      Fault::kOperatorAction,
      fmt::format(R"(target {} was loaded with load = "{}")", spec.target.text(), load_name(state.load)),
      R"(drop or rename it, and it is filled anew; or choose another with target = "...")");
}

// Only the source's own number for a table shows that it is one that had another name.
bool was_renamed(const TargetState& state, const Schema& schema, const stream::Stream* stream) {
  if (schema.source_id == 0 || !knows_version(stream, state)) return false;
  return stream->catalog().schema(state.version).source_id == schema.source_id;
}

// Finds out whether the target is ours, and looks at it.
TargetFacts survey_target(Sink& sink, AssessedTable& feed, const stream::Stream* stream) {
  TargetSpec& spec = feed.spec;
  TargetState& state = feed.state;
  spec.is_ours = state.table_name == spec.schema->name.text() || was_renamed(state, *spec.schema, stream);
  if (!spec.is_ours || state.table != spec.schema->table_id || !knows_version(stream, state))
    state.lineage = random_id();
  spec.lineage = state.lineage;
  const TargetFacts survey = sink.inspect(spec);
  if (!spec.is_ours || !state.is_being_created || !survey.has_rows) return survey;
  spec.is_ours = false;
  return sink.inspect(spec);
}

// The last event that the table may have had. During a replay, it passes over some that lie past the offset.
Seq last_passed(const TargetState& state, Seq offset) {
  const bool has_only_a_cursor = state.held_at && state.is_being_created;
  return std::max({has_only_a_cursor ? 0 : offset, state.resumes_after, state.backfilled_at, state.keyed_at});
}

// For a target that this table of this state folder has not loaded before.
TargetState first_record(const Route& route, const AssessedTable& feed, const TargetFacts& survey,
                         bool has_missed_none) {
  const TargetSpec& spec = feed.spec;
  // Early events could have the numbers of rows that are there.
  const bool is_kept = route.keeps_other_rows() && survey.highest_seq == 0;
  const bool is_blank = spec.is_ours ? !survey.has_rows && !feed.holds_events : !survey.has_rows || is_kept;
  return {.table_name = spec.schema->name.text(),
          .table = spec.schema->table_id,
          .lineage = spec.lineage,
          .key = spec.schema->key_signature(),
          .is_whole = is_blank && has_missed_none,
          .is_taken_over = spec.is_ours && survey.has_rows,
          .is_being_created = !spec.is_ours && survey.lacks_values && !survey.has_rows};
}

}  // namespace

TargetState TargetState::of(const Sink& sink, const TargetSpec& spec) {
  const std::string note = sink.metadata(name_for(spec));
  return note.empty() ? TargetState() : decode_record<TargetState>(note);
}

bool TargetState::has_any(const Sink& sink) {
  const auto first = sink.all_metadata().lower_bound(std::string(kPrefix));
  return first != sink.all_metadata().end() && first->first.starts_with(kPrefix);
}

std::string TargetState::name_for(const TargetSpec& spec) {
  return std::string(kPrefix) +
         digest((spec.target.table.empty() ? spec.schema->name : spec.target).text() + spec.shard_suffix());
}

void TargetState::save(Sink& sink, const std::string& name) const {
  sink.set_metadata(name, encode_record(*this));
}

void TargetState::edit_all(Sink& sink, const std::function<void(const std::string&, TargetState&)>& edit) {
  for (const auto& [name, value] : sink.all_metadata()) {
    if (!name.starts_with(kPrefix) || value.empty()) continue;
    TargetState state = decode_record<TargetState>(value);
    edit(name, state);
    state.save(sink, name);
  }
}

void check_offset(const StreamOffset& offset, const stream::Stream* stream) {
  const stream::OffsetRelation standing =
      stream == nullptr ? stream::OffsetRelation::kForeign : stream->judge(offset);
  if (standing == stream::OffsetRelation::kOurs) return;
  if (standing == stream::OffsetRelation::kForeign) {
    throw Error(
        Fault::kOperatorAction, "it was loaded from another state folder",
        R"(if that folder is lost, run `tailrace resync --all`. If another pipeline uses it, give this one its own name = "...")");
  }
  throw Error(
      Fault::kOperatorAction,
      fmt::format("it has loaded up to event {}, which this state folder never had; was the folder restored?",
                  offset.seq),
      "if so, run `tailrace resync --all`");
}

AssessedTable assess(const Route& route, Sink& sink, const Schema& schema, const config::Options& table,
                     const stream::Stream* stream, Seq offset) {
  AssessedTable feed{.spec = {.schema = &schema,
                              .load = sink.keeps_events() ? Load::kAppend : load_of(table),
                              .target = sink.target(schema, table)},
                     .is_reloaded = table.text("capture") == "reload",
                     .max_deletes = static_cast<float>(table.number("max_deletes", kDefaultMaxDeletes))};
  const TargetSpec& spec = feed.spec;
  TargetState& state = feed.state = TargetState::of(sink, spec);
  // The entry of a table that is gone may have moved on to its new name. Its last events are loaded as
  // before.
  if (stream != nullptr && state.table == schema.table_id && stream->catalog().is_retired(state.table))
    feed.spec.load = state.load;
  feed.holds_events = spec.load == Load::kAppend;
  const TargetFacts survey = survey_target(sink, feed, stream);
  feed.has_rows = survey.has_rows;
  feed.prepared_at = offset;
  const bool goes_on = spec.is_ours && state.table == schema.table_id;

  if (spec.is_ours) check_load(state, spec, survey);
  if (!spec.is_ours && survey.has_rows)
    check_existing(route, feed, survey, stream == nullptr ? 0 : stream->log().head().whole);

  const Seq first = stream == nullptr ? 0 : stream->catalog().table(schema.table_id).first_seq;
  const bool has_missed_none = first == 0 || first > (goes_on ? last_passed(state, offset) : offset);
  if (!goes_on) {
    state = first_record(route, feed, survey, has_missed_none);
  } else if ((survey.lacks_values && !survey.has_rows && !has_missed_none) ||
             (state.load != spec.load && !survey.has_rows) ||
             (state.key != schema.key_signature() && !feed.holds_events)) {
    state.is_whole = false;
  } else if (survey.lacks_values && !has_missed_none) {
    state.needs_repair = true;
  }
  state.load = spec.load;
  state.version = schema.id;
  state.version_digest = digest(schema.signature(), 8);
  return feed;
}

}  // namespace tailrace::sinks
