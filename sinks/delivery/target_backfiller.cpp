#include "sinks/delivery/target_backfiller.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "sinks/backfill/backfill.h"
#include "sinks/delivery/target_prefetch.h"

namespace tailrace::sinks {
namespace {

// The targets of so many rows are looked at together. That look is still recent when the last has its turn.
constexpr std::uint64_t kRowsPerLook = 100'000;

// Whether the row index holds all of the table, in the form that this version needs.
bool can_backfill(const stream::Catalog& catalog, const Schema& schema) {
  const stream::TableState state = catalog.table(schema.table_id);
  if (!state.is_complete || catalog.newest(schema.name)->id != schema.id ||
      catalog.is_retired(schema.table_id))
    return false;
  const Schema& scanned = catalog.schema(state.scanned_as);
  return scanned.key_signature() == schema.key_signature() && scanned.fingerprints == schema.fingerprints &&
         scanned.shard == schema.shard;
}

// Whether no scan is under way, or is still to bring the values of a new column. The table has been scanned.
bool has_all_values(const stream::Catalog& catalog, const Schema& schema) {
  const stream::TableState state = catalog.table(schema.table_id);
  const Schema& scanned = catalog.schema(state.scanned_as);
  return state.scan == stream::Scan::kNone && std::ranges::all_of(schema.columns, [&](const Column& column) {
           return scanned.column(column.id) != nullptr;
         });
}

// Capture may be far behind, so the present could be later than the events that follow.
Instant time_of(const stream::Log& log, Seq seq) {
  Instant time = wall_clock();
  if (seq > log.head().trimmed) log.each(seq - 1, seq, [&](const Event& event) { time = event.origin.time; });
  return time;
}

}  // namespace

std::vector<TableId> TargetBackfiller::due_in(const stream::Catalog& catalog) const {
  std::vector<TableId> due;
  for (const TableId table : session_.backfill_candidates()) {
    const auto found = session_.tables().find(table);
    if (found == session_.tables().end()) continue;
    const AssessedTable& assessed = found->second;
    if (!assessed.state.wants_backfill() || !can_backfill(catalog, *assessed.spec.schema)) continue;
    // A repair waits for the values of a scan, and for a replay to end.
    const bool is_settled = has_all_values(catalog, *assessed.spec.schema) && !session_.is_replaying();
    if (!assessed.state.is_whole() || is_settled) due.push_back(table);
  }
  return due;
}

void TargetBackfiller::backfill_due(const stream::Snapshot& snapshot) {
  const std::vector<TableId> due = due_in(snapshot.catalog());
  const Instant time = time_of(stream_.log(), snapshot.head().whole);
  for (auto next = due.begin(); next != due.end();) {
    std::vector<TargetSpec> specs;
    for (std::uint64_t rows = 0; next != due.end() && rows < kRowsPerLook; ++next) {
      specs.push_back(session_.tables().at(*next).spec);
      rows += snapshot.catalog().table(*next).rows();
    }
    TargetPrefetch prefetch(session_.sink());
    prefetch.add(specs);
    for (const TargetSpec& spec : specs) backfill_target(spec.schema->table_id, snapshot, time);
  }
}

void TargetBackfiller::mend(const TableName& table, const stream::Snapshot& snapshot) {
  const SchemaPtr schema = snapshot.catalog().newest(table);
  const auto assessed = schema ? session_.tables().find(schema->table_id) : session_.tables().end();
  if (assessed == session_.tables().end() || assessed->second.holds_events ||
      !assessed->second.state.is_whole())
    return;
  if (snapshot.head().last == session_.loaded() && can_backfill(snapshot.catalog(), *schema))
    session_.holding_on_error([&] { backfill_target(schema->table_id, snapshot, wall_clock()); });
}

// A target that cannot take so many deletes has no use for later events. So it is held whatever on_error
// says.
void TargetBackfiller::backfill_target(TableId table, const stream::Snapshot& snapshot, Instant time) {
  const Clock::time_point began = Clock::now();
  AssessedTable& assessed = session_.tables().at(table);
  const Schema& schema = *assessed.spec.schema;
  const bool has_new_key = assessed.state.key != schema.key_signature();
  std::unique_ptr<BackfillSource> backfill_source;
  const auto prepare_both = [&] {
    session_.sink().prepare(assessed.spec);
    backfill_source = backfill_source_for(assessed, snapshot);
  };
  if (!session_.for_table_or_hold(schema, prepare_both)) return;
  // While a scan's deletes are held, a backfill from the source must not make them either.
  const DeleteLimit max_deletes = stream_.catalog().delete_guard().limit(
      schema,
      {.share = assessed.max_deletes, .has_floor = snapshot.catalog().table(table).held_deletes == 0});
  session_.keys().before_backfill(assessed, snapshot.catalog().table(table).rows());
  LabelCounts counts;
  const auto transaction = [&](bool sifts) {
    session_.writer().before_backfill(assessed);
    counts = backfill(
        route_, session_.sink(), assessed.spec, *backfill_source,
        {.seq = session_.loaded(), .origin = {.time = time, .scan = true}}, max_deletes,
        [&](std::span<const Delivery> some) { session_.writer().write({.deliveries = some}, sifts); });
    TargetState state = assessed.state;
    // Earlier versions that a replay brought back would stay open beside those of a repair.
    if (!state.is_whole() || counts[Label::kNew] + counts[Label::kChanged] > 0)
      state.backfilled_at = session_.loaded();
    if (has_new_key && !assessed.holds_events) state.keyed_at = session_.loaded();
    state.key = schema.key_signature();
    state.apply(TargetTransition::kBackfilled);
    session_.census().record_backfill(assessed, snapshot.catalog().table(table), session_.loaded());
    session_.commit(assessed, state);
  };
  try {
    session_.attempt(transaction, false);
  } catch (const stream::DeletesHeld& error) {
    session_.hold({error.within("table " + schema.name.text()), table}, began, true);
    return;
  } catch (const TableError&) {
    throw;
  } catch (const Error& error) {  // The source may have changed the table while it was read.
    if (error.fault() == Fault::kTransient) throw;
    session_.hold({error.within("table " + schema.name.text()), table}, began);
    return;
  }
  session_.keys().after_backfill(table);
  log::info(fmt::format("{}: table {}: target brought up to date: {} new, {} changed, {} deleted",
                        route_.describe(), schema.name.text(), counts[Label::kNew], counts[Label::kChanged],
                        counts[Label::kDeleted]));
}

std::unique_ptr<BackfillSource> TargetBackfiller::backfill_source_for(const AssessedTable& assessed,
                                                                      const stream::Snapshot& snapshot) {
  const Schema& schema = *assessed.spec.schema;
  if (!schema.fingerprints || schema.key.empty()) return from_index(snapshot, schema, route_.stop);
  return assessed.is_reloaded ? from_source(route_, schema, snapshot)
                              : from_checked_source(route_, schema, snapshot, stream_);
}

}  // namespace tailrace::sinks
