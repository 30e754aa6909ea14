// How a source's tables follow its catalog: their plans, their strategies, and the scans that a change
// starts.

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/log.h"
#include "base/text.h"
#include "capture/fallback.h"
#include "capture/hiding/hiding.h"
#include "capture/scan/inferred_deletes.h"
#include "capture/source.h"
#include "stream/catalog/arrivals.h"
#include "stream/index/suspect_keys.h"

namespace tailrace::capture {
namespace {

std::string revision_of(const Table& table) {
  std::string parts = fmt::format("{} {} {}", table.plan.strategy(), table.schema->id, table.attachment);
  for (const Column& column : table.schema->columns)
    parts += fmt::format(" {}", table.plan.info.column(column.name)->number);
  // A scan cannot go on from its last key in another order.
  for (const std::string& name : table.schema->key_names()) parts += table.plan.info.column(name)->collation;
  return digest(parts);
}

std::string continuity_of(const Table& table) {
  std::string parts = table.plan.strategy() + table.attachment;
  if (const std::size_t at = parts.find(table.storage); at != std::string::npos)
    parts.erase(at, table.storage.size());
  return digest(parts);
}

bool reads_log(const std::string& strategy) {
  return std::ranges::any_of(
      strategies(), [&](const StrategyKind& kind) { return kind.reads_log && kind.spec.name == strategy; });
}

// Planning may read rows, which fails in the middle of a migration. That must not stop the table, or its log
// would go on without it.
void check_not_altered_since(db::Database& database, const Plan& plan) {
  if (plan.info.columns.empty()) return;
  const std::optional<db::TableInfo> now = database.find_table(plan.name);
  if (now && !is_same_definition(*now, plan.info))
    throw Error(Fault::kTransient, fmt::format("table {} was altered just now", plan.name.text()));
}

// Whether the plans lack a table that a log follows, although the source still has it.
bool misses_a_table(const Context& context, const std::vector<Plan>& plans) {
  std::set<TableName> described;
  for (const Plan& plan : plans) {
    if (!plan.problem || plan.problem->fault() != Fault::kTransient) described.insert(plan.name);
  }
  const stream::Catalog& catalog = context.stream.catalog();
  return std::ranges::any_of(catalog.newest(), [&](const SchemaPtr& table) {
    if (described.contains(table->name) || catalog.is_retired(table->table_id)) return false;
    return Definitions::load(context.stream, table->table_id).latest &&
           is_there_after_all(context.database, table->name);
  });
}

void announce_tables(stream::Stream& stream, const std::vector<Plan>& plans) {
  std::vector<Schema> tables;
  for (const Plan& plan : plans) {
    if (plan.problem) continue;
    tables.push_back(
        {.engine = plan.schema.engine, .name = plan.name, .in_default_space = plan.info.in_default_space});
  }
  stream::announce_arrivals(stream, std::move(tables));
}

}  // namespace

void Source::refresh(bool reads_lookups) {
  for (bool is_done = false; !is_done;) {
    read_catalog(reads_lookups);
    transforms_.attach(tables_);
    builder_.flush();
    retire_missing_tables();
    attach_strategies();
    std::vector<Table*> draining;
    for (auto& [name, table] : tables_) {
      if (table.plan.problem) {
        if (table.is_live()) table.lose_track(builder_);
      } else if (begin_drain(table)) {
        draining.push_back(&table);
      } else {
        resume(table);
      }
    }
    is_done = drain_log(draining);
  }
  builder_.flush();
  poll_at_.clear();
  report_problems();
}

std::vector<Plan> Source::make_plans() {
  constexpr int kMostReadings = 3;
  std::vector<Plan> plans = plan_tables(context_);
  for (int readings = 1; readings < kMostReadings && misses_a_table(context_, plans); ++readings)
    plans = plan_tables(context_);
  accept_hiding(context_, context_.stream, plans);
  announce_tables(context_.stream, plans);
  accept_fallbacks(context_, context_.stream, plans, tables_);
  return plans;
}

void Source::read_catalog(bool reads_lookups) {
  builder_.sync();  // What follows reads the stored state of tables.
  const stream::Catalog& catalog = context_.stream.catalog();
  newer_plans_.clear();
  std::map<TableName, Table> planned;
  const auto table_named = [&](const TableName& name) -> Table& {
    planned.insert(tables_.extract(name));  // Strategies rely on a table keeping its address.
    return planned[name];
  };
  const auto depart = [&](Plan last, Departure departure) {
    Table& table = table_named(last.name);
    take_up(table, std::move(last), NewKey::kRefused, reads_lookups);
    if (!table.plan.problem) table.departure = departure;
    return !table.plan.problem;
  };
  for (Plan& plan : make_plans()) {
    Table& table = table_named(plan.name);
    std::optional<Plan> last = plan_for_departure(plan.name, &plan);
    if (!last) {
      take_up(table, std::move(plan), NewKey::kAdopted, reads_lookups);
      if (table.plan.problem && reads_log(table.plan.strategy()))
        check_not_altered_since(*database_, table.plan);
      continue;
    }
    const SchemaPtr stored = catalog.newest(plan.name);
    take_up(table, plan, NewKey::kRefused, reads_lookups);
    if (table.plan.problem) check_not_altered_since(*database_, plan);
    if (table.plan.problem && catalog.newest(plan.name) == stored &&
        !depart(std::move(*last), Departure::kReshaped))
      take_up(table, std::move(plan), NewKey::kAdopted, reads_lookups);
  }
  for (const SchemaPtr& schema : catalog.newest()) {
    if (planned.contains(schema->name) || catalog.is_retired(schema->table_id)) continue;
    std::optional<Plan> last = plan_for_departure(schema->name, nullptr);
    if (last && !depart(std::move(*last), Departure::kGone)) planned.erase(schema->name);
  }
  tables_ = std::move(planned);
}

void Source::take_up(Table& table, Plan plan, NewKey new_key, bool reads_lookups) {
  table.plan = std::move(plan);
  table.selection.database = identity_;
  table.set_wanted(!wanted_ || wanted_(table.plan));
  table.departure = Departure::kNone;
  if (table.plan.problem) return;
  table.plan.problem = survive(*database_, [&] {
    adopt_schema(context_, table, log_strategy(table.plan.strategy()), new_key);
    transforms_.prepare(table, reads_lookups);
  });
}

// Nothing unless a log has followed the table so far, and the source has dropped or migrated it.
std::optional<Plan> Source::plan_for_departure(const TableName& name, const Plan* present) const {
  const SchemaPtr stored = context_.stream.catalog().newest(name);
  if (!stored) return std::nullopt;
  const std::optional<Definition> latest = Definitions::load(context_.stream, stored->table_id).latest;
  if (!latest || latest->version != stored ||
      (present != nullptr && is_same_definition(latest->info, present->info)))
    return std::nullopt;
  const std::string revision = Progress::load(context_.stream, stored->table_id).revision;
  std::optional<Plan> last = revision.empty() ? std::nullopt : last_plan(context_, *latest);
  if (!last || !reads_log(last->strategy())) return std::nullopt;
  // Once the log is past a migration, its rows may have another key or other contents under the same names.
  if (revision == Progress::kMigrated && (present != nullptr || last->hides_columns())) return std::nullopt;
  return last;
}

// The rest of a refresh follows once the transaction that is being read has ended. One migration often alters
// many tables, so the plans that were made for the first serve the others.
bool Source::replan(Table& table, const db::TableInfo& present) {
  const auto known = newer_plans_.find(table.plan.name);
  if (known == newer_plans_.end() || !is_same_definition(known->second.info, present)) {
    newer_plans_.clear();
    for (const Plan& plan : make_plans()) newer_plans_[plan.name] = plan;
  }
  const Plan plan = newer_plans_[table.plan.name];
  if (plan.strategy() != table.plan.strategy()) return false;
  Table next = table;
  take_up(next, plan, NewKey::kRefused, false);
  if (next.plan.problem) return false;
  table = std::move(next);
  transforms_.add_present(table);
  return true;
}

// Null for one that reads no log, or that has yet to release what it has under another pipeline's name.
Strategy* Source::log_strategy(const std::string& name) {
  const auto kind =
      std::ranges::find(strategies(), name, [](const StrategyKind& each) { return each.spec.name; });
  if (kind == strategies().end() || !kind->reads_log) return nullptr;
  const std::string owner = context_.stream.metadata(owner_key(*kind)).value_or("");
  if (!owner.empty() && owner != context_.config.name) return nullptr;
  if (!strategies_.contains(name)) strategies_[name] = kind->open(context_);
  return strategies_[name].get();
}

void Source::retire_missing_tables() {
  stream::Catalog& catalog = context_.stream.catalog();
  for (const SchemaPtr& schema : catalog.newest()) {
    if (!tables_.contains(schema->name)) catalog.set_retired(schema->table_id, true);
  }
}

void Source::attach_strategies() {
  std::set<std::string> configured;
  for (const config::TableEntry* entry : context_.config.entries(context_.source.name)) {
    configured.insert({entry->options.text("capture"), entry->options.text("without_key"),
                       entry->options.text("fallback")});
  }
  for (const StrategyKind& kind : strategies()) {
    const std::string name(kind.spec.name);
    const std::string entry_key = owner_key(kind);
    const std::string owner = configured.contains(name) ? context_.config.name : "";
    if (const std::string previous = context_.stream.metadata(entry_key).value_or(""); previous != owner) {
      if (!previous.empty() && release(kind, previous) && kind.tear_down != nullptr &&
          context_.creates_objects()) {
        log::info(fmt::format(R"(source "{}": removed the objects of capture = "{}" under the name "{}")",
                              context_.source.name, name, previous));
      }
      if (!previous.empty() && kind.tear_down != nullptr && !context_.creates_objects()) {
        log::warn(fmt::format(
            "source \"{}\": the objects of capture = \"{}\" are no longer used, and keep growing\n  hint: {}",
            context_.source.name, name, db::needs_administrator("").hint()));
      }
      context_.stream.save_metadata(entry_key, owner);
    }
    if (owner.empty()) continue;
    std::vector<Table*> users;
    for (auto& [table_name, table] : tables_) {
      if (!table.plan.problem && table.plan.strategy() == name) users.push_back(&table);
    }
    if (!strategies_.contains(name)) strategies_[name] = kind.open(context_);
    strategies_[name]->attach(users);
  }
}

// Left in place, a slot or a delta table would grow without end.
bool Source::release(const StrategyKind& kind, const std::string& pipeline) {
  config::Config config = context_.config;
  config.name = pipeline;
  const Context former{
      {config, context_.source, *database_, context_.stop}, context_.stream, builder_, pending_, migrations_};
  return kind.open(former)->release();
}

// The log may hold rows from before a migration, a drop or a changed transform. Each of them is reported
// before the scan begins, which would otherwise stand in for them.
bool Source::begin_drain(Table& table) {
  if (!reads_log(table.plan.strategy())) return false;
  const stream::Catalog& catalog = context_.stream.catalog();
  const stream::TableState state = catalog.table(table.schema->table_id);
  if (table.departure == Departure::kNone && !has_migration(table.phase.get()) && !table.definitions.former &&
      (!state.is_complete || table.progress.revision == revision_of(table)))
    return false;
  table.phase.apply(PhaseEvent::kBeginDrain);
  table.scan.reads.reset();  // They would not hear of the rows of other versions.
  watch_selection(context_, table);
  // After a gap, or under another key, the row index cannot complete the rows that the log has in part.
  const SchemaPtr scanned = catalog.find(state.scanned_as);
  const std::string& continuity = table.progress.continuity;
  const bool goes_on = scanned && !table.progress.revision.empty() &&
                       (continuity.empty() || continuity == continuity_of(table)) &&
                       scanned->key_signature() == table.stored->key_signature() &&
                       scanned->source_key == table.stored->source_key &&
                       scanned->shard == table.stored->shard;
  if (goes_on || table.departure != Departure::kNone) return true;
  table.count_gap_before_drain(context_, context_.stream);
  table.begin_scan(builder_);
  table.notice_migration(builder_);
  return true;
}

bool Source::drain_log(const std::vector<Table*>& tables) {
  if (tables.empty()) return true;
  strategies_.at(tables.front()->plan.strategy())->catch_up();
  bool are_staying = true;
  for (Table* table : tables) {
    if (!is_draining(table->phase.get())) continue;  // It was migrated again, and gets another turn.
    table->phase.apply(PhaseEvent::kEndDrain);
    table->definitions.forget_former(builder_);
    table->adaptation.apply(AdaptationEvent::kDefinitionsKnown);
    if (table->departure != Departure::kNone) table->lose_track(builder_);
    if (table->is_live()) resume(*table);
    are_staying = are_staying && table->departure == Departure::kNone;
  }
  return are_staying;
}

void Source::resume(Table& table) {
  const stream::TableState state = context_.stream.catalog().table(table.schema->table_id);
  const bool was_live = table.is_live();
  table.phase.apply(PhaseEvent::kResume);
  watch_selection(context_, table);
  const std::string revision = revision_of(table);
  const bool has_held_deletes = !was_live && state.held_deletes > 0 && !table.progress.is_scanning();
  // A scan that is under way ends first, or rows that are missed again and again would never let it.
  const bool has_missed_rows = state.missed_rows && !table.progress.is_scanning();
  if (table.schema->fingerprints && !table.progress.owes_scan() &&
      stream::has_suspect_keys(context_.stream, table.schema->table_id))
    table.request_rescan(builder_);
  if (table.progress.revision == revision && !has_missed_rows && !has_held_deletes) return;
  table.count_gap_on_resume(context_, context_.stream, !has_held_deletes);
  // What failed under the old shape says nothing of the new one.
  if (table.progress.revision != revision) {
    table.trouble.reset();
    table.retry_at = {};
  }
  table.progress.revision = revision;
  table.progress.continuity = continuity_of(table);
  table.begin_scan(builder_);
}

}  // namespace tailrace::capture
