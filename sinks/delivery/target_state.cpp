#include "sinks/delivery/target_state.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/tagged.h"
#include "base/text.h"
#include "sinks/delivery/rewind.h"

namespace tailrace::sinks {
namespace {

constexpr std::string_view kPrefix = "target/";

// For rows that we did not put there.
void check_existing(const Route& route, const AssessedTable& assessed, const TargetFacts& facts, Seq head) {
  const std::string problem = fmt::format("target {} already holds rows", assessed.spec.target.text());
  const std::string way_out = R"(empty or drop it, or choose another with target = "...")";
  if (route.sink.options.text(on_existing_option()) == "refuse") {
    throw Error(
        Fault::kOperatorAction, problem,
        way_out +
            R"(. To load into it, give the sink on_existing = "adopt" (which deletes the rows that the source lacks) or "keep")");
  }
  if (assessed.is_reloaded && route.keeps_other_rows())
    throw Error(Fault::kOperatorAction, problem + ", which a reload cannot keep", way_out);
  if (facts.highest_seq > 0 && facts.highest_seq >= head)
    throw Error(Fault::kOperatorAction, problem + ", and their _seq is not of this state folder", way_out);
}

bool knows_version(const stream::Stream* stream, const TargetState& state) {
  const SchemaPtr known = stream == nullptr ? nullptr : stream->catalog().find(state.version);
  return known && digest(known->signature(), 8) == state.version_digest;
}

// Another mode needs other columns, and would mistake the rows of this one.
void check_load(const TargetState& state, const TargetSpec& spec, const TargetFacts& facts) {
  if (state.load == spec.load || !facts.has_rows ||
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

std::vector<Column> dropped_columns(const stream::Stream& stream, const Schema& newest) {
  std::map<std::uint32_t, Column> by_id;
  for (const SchemaPtr& version : stream.hidden().versions(newest.table_id)) {
    for (const Column& column : version->columns) {
      if (!version->is_interim && version->id < newest.id && newest.column(column.id) == nullptr)
        by_id[column.id] = column;
    }
  }
  std::vector<Column> columns;
  columns.reserve(by_id.size());
  for (auto& [id, column] : by_id) columns.push_back(std::move(column));
  return columns;
}

// Finds out whether the target is ours, and looks at it.
TargetFacts inspect_target(Sink& sink, AssessedTable& assessed, const stream::Stream* stream) {
  TargetSpec& spec = assessed.spec;
  TargetState& state = assessed.state;
  spec.is_ours = state.table_name == spec.schema->name.text() || was_renamed(state, *spec.schema, stream);
  if (!spec.is_ours || state.table != spec.schema->table_id || !knows_version(stream, state))
    state.lineage = random_id();
  spec.lineage = state.lineage;
  if (stream != nullptr) spec.dropped_columns = dropped_columns(*stream, *spec.schema);
  const TargetFacts facts = sink.inspect(spec);
  if (!spec.is_ours || !state.is_being_created() || !facts.has_rows) return facts;
  spec.is_ours = false;
  return sink.inspect(spec);
}

// The last event that the table may have had. During a replay, it passes over some that lie past the offset.
Seq last_passed(const TargetState& state, Seq offset) {
  const bool has_only_a_cursor = state.held_at() && state.is_being_created();
  return std::max({has_only_a_cursor ? 0 : offset, state.resumes_after, state.backfilled_at, state.keyed_at});
}

// For a target that this table of this state folder has not loaded before.
TargetState first_state(const Route& route, const AssessedTable& assessed, const TargetFacts& facts,
                        bool has_missed_none) {
  const TargetSpec& spec = assessed.spec;
  // Early events could have the numbers of rows that are there.
  const bool is_kept = route.keeps_other_rows() && facts.highest_seq == 0;
  const bool is_blank = spec.is_ours ? !facts.has_rows && !assessed.holds_events : !facts.has_rows || is_kept;
  TargetState state;
  state.table_name = spec.schema->name.text();
  state.table = spec.schema->table_id;
  state.lineage = spec.lineage;
  state.key = spec.schema->key_signature();
  if (spec.is_ours && facts.has_rows) state.apply(TargetTransition::kTakenOver);
  if (!spec.is_ours && facts.lacks_values && !facts.has_rows) state.apply(TargetTransition::kCreationBegun);
  if (is_blank && has_missed_none) state.apply(TargetTransition::kStartedBlank);
  return state;
}

}  // namespace

bool TargetState::allows(TargetTransition transition) const {
  using enum TargetTransition;
  switch (transition) {
    case kCreationBegun:
    case kTakenOver:
      return !is_whole() && ownership_ == Ownership::kOurs;
    case kCreated:
      return is_being_created();
    case kStartedBlank:
      return !is_whole() && !held_at_;
    case kHeld:
      return is_whole();
    case kCaughtUp:
      return is_held();
    case kBackfilled:
      return !is_being_created();
    case kMissedEvents:
    case kLostValues:
      return true;
  }
  return false;
}

void TargetState::apply(TargetTransition transition, Seq loaded_once) {
  require(allows(transition));
  const bool needs_repair = to_flags().needs_repair;
  switch (transition) {
    case TargetTransition::kCreationBegun:
      ownership_ = Ownership::kBeingCreated;
      break;
    case TargetTransition::kCreated:
      ownership_ = Ownership::kOurs;
      break;
    case TargetTransition::kTakenOver:
      ownership_ = Ownership::kTakenOver;
      break;
    case TargetTransition::kStartedBlank:
      phase_ = TargetPhase::kStreaming;
      tracks_stale_rows_ = true;
      break;
    case TargetTransition::kMissedEvents:
      phase_ = TargetPhase::kAwaitingBackfill;
      break;
    case TargetTransition::kLostValues:
      if (is_whole()) phase_ = is_held() ? TargetPhase::kHeldAwaitingRepair : TargetPhase::kAwaitingRepair;
      break;
    case TargetTransition::kHeld:
      phase_ = needs_repair ? TargetPhase::kHeldAwaitingRepair : TargetPhase::kHeld;
      held_at_ = std::max(held_at_.value_or(0), loaded_once);
      break;
    case TargetTransition::kCaughtUp:
      phase_ = needs_repair ? TargetPhase::kAwaitingRepair : TargetPhase::kStreaming;
      held_at_.reset();
      break;
    case TargetTransition::kBackfilled:
      phase_ = TargetPhase::kStreaming;
      ownership_ = Ownership::kOurs;
      held_at_.reset();
      tracks_stale_rows_ = true;
      break;
  }
}

bool TargetState::knows_stale_rows() const {
  return tracks_stale_rows_ && (phase_ == TargetPhase::kStreaming || phase_ == TargetPhase::kHeld);
}

TargetState::Flags TargetState::to_flags() const {
  return {
      .is_whole = is_whole(),
      .is_taken_over = ownership_ == Ownership::kTakenOver,
      .is_being_created = is_being_created(),
      .needs_repair = phase_ == TargetPhase::kAwaitingRepair || phase_ == TargetPhase::kHeldAwaitingRepair};
}

void TargetState::restore(Flags flags) {
  phase_ = flags.is_whole ? TargetPhase::kStreaming : TargetPhase::kAwaitingBackfill;
  if (flags.is_whole && held_at_) apply(TargetTransition::kHeld);
  if (flags.needs_repair) apply(TargetTransition::kLostValues);
  ownership_ = flags.is_taken_over ? Ownership::kTakenOver : Ownership::kOurs;
  if (flags.is_being_created) ownership_ = Ownership::kBeingCreated;
}

TargetState TargetState::of(const Sink& sink, const TargetSpec& spec) {
  const std::string record = sink.metadata(name_for(spec));
  return record.empty() ? TargetState() : decode_record<TargetState>(record);
}

bool TargetState::has_any(const Sink& sink) {
  const auto first = sink.all_metadata().lower_bound(std::string(kPrefix));
  return first != sink.all_metadata().end() && first->first.starts_with(kPrefix);
}

std::multimap<TableId, std::string> TargetState::names_by_table(const Sink& sink) {
  std::multimap<TableId, std::string> names;
  for (const auto& [name, value] : sink.all_metadata()) {
    if (name.starts_with(kPrefix) && !value.empty())
      names.emplace(decode_record<TargetState>(value).table, name);
  }
  return names;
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
    auto state = decode_record<TargetState>(value);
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
  AssessedTable assessed{.spec = {.schema = &schema,
                                  .load = sink.keeps_events() ? Load::kAppend : load_of(table),
                                  .target = sink.target(schema, table)},
                         .is_reloaded = table.text("capture") == "reload",
                         .max_deletes = static_cast<float>(table.number("max_deletes"))};
  const TargetSpec& spec = assessed.spec;
  TargetState& state = assessed.state = TargetState::of(sink, spec);
  // The entry of a table that is gone may have moved on to its new name. Its last events are loaded as
  // before.
  if (stream != nullptr && state.table == schema.table_id && stream->catalog().is_retired(state.table))
    assessed.spec.load = state.load;
  assessed.holds_events = spec.load == Load::kAppend;
  const TargetFacts facts = inspect_target(sink, assessed, stream);
  assessed.has_rows = facts.has_rows;
  assessed.is_missing = facts.is_missing;
  assessed.prepared_at = offset;
  const bool goes_on = spec.is_ours && state.table == schema.table_id;

  if (spec.is_ours) check_load(state, spec, facts);
  if (!spec.is_ours && facts.has_rows)
    check_existing(route, assessed, facts, stream == nullptr ? 0 : stream->log().head().whole);

  const Seq first = stream == nullptr ? 0 : stream->catalog().table(schema.table_id).first_seq;
  const bool has_missed_none = first == 0 || first > (goes_on ? last_passed(state, offset) : offset);
  if (!goes_on) {
    state = first_state(route, assessed, facts, has_missed_none);
  } else if ((facts.lacks_values && !facts.has_rows && !has_missed_none) ||
             (state.load != spec.load && !facts.has_rows) ||
             (state.key != schema.key_signature() && !assessed.holds_events)) {
    state.apply(TargetTransition::kMissedEvents);
  } else if (facts.lacks_values && !has_missed_none) {
    state.apply(TargetTransition::kLostValues);
  }
  state.load = spec.load;
  state.version = schema.id;
  state.version_digest = digest(schema.signature(), 8);
  return assessed;
}

void follow_durable_offset(Sink& sink, const stream::Stream& stream, AssessedTable& assessed, Seq offset) {
  TargetState& state = assessed.state;
  if (!state.is_whole() || !assessed.spec.is_ours) return;
  const std::optional<StreamOffset> durable = sink.durable_offset(assessed.spec);
  if (!durable || stream.judge(*durable) != stream::OffsetRelation::kOurs) return;
  const Seq position = state.is_held() ? state.resumes_after : std::max(state.resumes_after, offset);
  const Seq loaded_once = std::max(position, state.held_at().value_or(furthest(sink, offset)));
  if (durable->seq <= loaded_once) return;
  // A table that is being replayed needs its later events again too, and as a replay. Only a held one gets
  // them so, as the sink's own replay ends sooner.
  const bool is_replayed = position < loaded_once;
  state.resumes_after = is_replayed ? position : durable->seq;
  if (is_replayed || state.is_held()) state.apply(TargetTransition::kHeld, durable->seq);
}

}  // namespace tailrace::sinks
