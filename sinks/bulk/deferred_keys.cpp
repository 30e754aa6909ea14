#include "sinks/bulk/deferred_keys.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "sinks/sql/sql_sink.h"

namespace tailrace::sinks {
namespace {

// Below this, dropping and building the key costs the server about as much as it saves.
constexpr std::uint64_t kFewestRowsToDefer = 25'000;
constexpr std::uint64_t kMostRowsOfSmallBuild = 1'000'000;
// Each holds locks until the transaction ends.
constexpr std::size_t kMostDeferredAtOnce = 50;
// The other tables wait this long for one table's key.
constexpr std::chrono::seconds kPatienceForKey(2);
// Readers should not do without the key for the sake of a load that has stopped.
constexpr std::chrono::seconds kStalledLoad(60);
constexpr Duration kPollBuildEvery(20);
constexpr int kLockedTriesAtTheEnd = 3;

db::KeyDeferring* key_deferring(Sink& sink) {
  auto* const sql_sink = capability<SqlSink>(sink);
  return sql_sink == nullptr ? nullptr : dynamic_cast<db::KeyDeferring*>(&sql_sink->database());
}

bool is_key_of(const db::DeferredKey& key, const TableName& target) {
  return key.table.table == target.table &&
         (target.space.empty() ? key.in_default_space : key.table.space == target.space);
}

bool has_only_new_rows(const stream::TableState& state) {
  return state.counts[Label::kChanged] + state.counts[Label::kDeleted] + state.reset_rows == 0;
}

}  // namespace

bool DeferredKeys::Entry::meets(Need need) const {
  return status.progress == db::KeyProgress::kComplete ||
         (need == Need::kIndex && status.progress == db::KeyProgress::kIndexed);
}

DeferredKeys::DeferredKeys(const Route& route, Sink& sink, const stream::Stream& stream,
                           const std::map<TableId, AssessedTable>& tables, std::function<void()> commit)
    : route_(route),
      sink_(sink),
      stream_(stream),
      tables_(tables),
      commit_(std::move(commit)),
      database_(key_deferring(sink)),
      owner_(fmt::format("{}/{}/{}", route.config.name, route.source.name, route.sink.name)) {
  if (database_ == nullptr) return;
  small_builds_ = std::make_unique<KeyBuilder>(route.sink, *database_);
  large_builds_ = std::make_unique<KeyBuilder>(route.sink, *database_);
  for (const db::DeferredKey& key : database_->deferred_keys(owner_)) entries_[key.table_id].key = key;
}

// An alteration counts on the primary key. Loading needs only the index.
void DeferredKeys::before_prepare(const TargetSpec& spec, Seq loaded) {
  const TableId table = spec.schema->table_id;
  candidates_.erase(table);
  target_ids_.erase(table);
  for (auto& [id, entry] : entries_) {
    if (!is_key_of(entry.key, spec.target)) continue;
    entry.table = table;
    target_ids_[table] = id;
    const bool is_unaltered = TargetState::of(sink_, spec).version == spec.schema->id;
    await(entry, is_unaltered ? Need::kIndex : Need::kPrimaryKey, loaded);
  }
}

// A history looks each key up as it loads. A reload's keys have not been told apart by the row index. Other
// shards write to their target, and so may others where their rows are kept.
void DeferredKeys::after_prepare(const AssessedTable& assessed) {
  const Schema& schema = *assessed.spec.schema;
  if (database_ != nullptr && assessed.is_missing && assessed.spec.load < Load::kHistory &&
      !assessed.is_reloaded && !schema.key.empty() && schema.shard.empty() && !route_.keeps_other_rows())
    candidates_.insert(schema.table_id);
}

std::vector<TableError> DeferredKeys::before_writes(Seq loaded) {
  defer_first_loads(loaded);
  start_due_builds(loaded);
  std::vector<TableError> errors;
  for (auto& [id, entry] : entries_) {
    if (entry.builder == nullptr) continue;
    poll(entry, {});
    const bool has_events = tables_.contains(entry.table) &&
                            (entry.is_needed || stream_.catalog().table(entry.table).last_seq > loaded);
    if (has_events || entry.status.has_failed()) await_or_report(entry, Need::kIndex, loaded, errors);
  }
  forget_complete();
  return errors;
}

void DeferredKeys::admit(const EventBatch& batch) {
  if (target_ids_.empty()) return;
  const Schema* schema = nullptr;
  Entry* entry = nullptr;
  for (const Delivery& each : batch.deliveries) {
    if (each.schema != schema) {
      schema = each.schema;
      const auto found = target_ids_.find(schema->table_id);
      entry = found == target_ids_.end() ? nullptr : &entries_.at(found->second);
    }
    if (entry == nullptr || entry->meets(Need::kIndex)) continue;
    if (entry->takes_inserts && each.event.label == Label::kNew && batch.pass == Pass::kFirst &&
        each.event.key.size() <= db::kLongestDeferredKey)
      continue;
    entry->is_needed = true;
    throw KeyNeeded();
  }
}

// Whoever has waited for the sink to catch up then finds the key, unless it takes long to build.
std::vector<TableError> DeferredKeys::after_writes(Seq loaded) {
  start_due_builds(loaded);
  std::vector<TableError> errors;
  for (auto& [id, entry] : entries_) {
    if (!is_finishing_) {
      while (entry.builder != nullptr && entry.status.tries == 0 &&
             Clock::now() < entry.since + kPatienceForKey && stream_.log().head().whole <= loaded)
        poll(entry, kPollBuildEvery);
    } else if (entry.table != 0 || entry.key.is_ours) {
      await_or_report(entry, Need::kPrimaryKey, loaded, errors);
    }
  }
  forget_complete();
  return errors;
}

void DeferredKeys::before_backfill(const AssessedTable& assessed, std::uint64_t rows) {
  const TableId table = assessed.spec.schema->table_id;
  if (candidates_.erase(table) > 0 && !assessed.state.is_whole() && rows >= kFewestRowsToDefer)
    defer({table});
}

// A backfill from the source may have brought rows whose events are still to come.
void DeferredKeys::after_backfill(TableId table) {
  if (const auto found = target_ids_.find(table); found != target_ids_.end())
    start_build(entries_.at(found->second));
}

// A table that is being updated already would need its key again at once.
void DeferredKeys::defer_first_loads(Seq loaded) {
  std::vector<TableId> due;
  std::erase_if(candidates_, [&](TableId table) {
    const auto assessed = tables_.find(table);
    if (assessed == tables_.end()) return true;
    if (!assessed->second.state.is_streaming()) return false;
    const stream::TableState state = stream_.catalog().table(table);
    if (!has_only_new_rows(state)) return true;
    if (state.rows() < kFewestRowsToDefer) return state.is_complete && state.last_seq <= loaded;
    if (!state.is_complete || state.last_seq >= loaded + (state.rows() / 2)) due.push_back(table);
    return true;
  });
  while (!due.empty()) {
    const auto first = due.end() - static_cast<std::ptrdiff_t>(std::min(due.size(), kMostDeferredAtOnce));
    defer({first, due.end()});
    due.erase(first, due.end());
  }
}

void DeferredKeys::defer(const std::vector<TableId>& tables) {
  std::vector<TableName> targets;
  targets.reserve(tables.size());
  for (const TableId table : tables) targets.push_back(tables_.at(table).spec.target);
  for (const db::DeferredKey& key : database_->defer_keys(targets, owner_)) {
    const auto target =
        std::ranges::find_if(targets, [&](const TableName& each) { return is_key_of(key, each); });
    if (target == targets.end()) continue;
    const TableId table = tables[static_cast<std::size_t>(target - targets.begin())];
    entries_.try_emplace(key.table_id,
                         Entry{.key = key, .table = table, .takes_inserts = true, .since = Clock::now()});
    target_ids_[table] = key.table_id;
    database_->tables_without_key().insert(key.table_id);
  }
}

// An earlier process may have left keys of ours whose tables are paused now, or no longer configured.
void DeferredKeys::start_due_builds(Seq loaded) {
  for (auto& [id, entry] : entries_) {
    const bool is_left = entry.table == 0 && entry.key.is_ours;
    if (is_left || (entry.takes_inserts && !is_still_loading(entry, loaded))) start_build(entry);
  }
}

bool DeferredKeys::is_still_loading(Entry& entry, Seq loaded) {
  const stream::TableState state = stream_.catalog().table(entry.table);
  if (entry.is_needed || !tables_.contains(entry.table) || !has_only_new_rows(state)) return false;
  if (state.last_seq != entry.last_seq) {
    entry.last_seq = state.last_seq;
    entry.since = Clock::now();
  }
  // Inserts may never pause, so the load ends with the events that were there when its scan was seen to end.
  if (state.is_complete && entry.load_ends_at == 0) entry.load_ends_at = state.last_seq;
  if (state.is_complete) return loaded < entry.load_ends_at;
  return loaded < state.last_seq || (!is_finishing_ && Clock::now() < entry.since + kStalledLoad);
}

void DeferredKeys::start_build(Entry& entry) {
  if (entry.builder != nullptr) return;
  database_->tables_without_key().erase(entry.key.table_id);
  entry.takes_inserts = false;
  entry.since = Clock::now();
  const bool is_small =
      entry.table != 0 && stream_.catalog().table(entry.table).rows() <= kMostRowsOfSmallBuild;
  entry.builder = (is_small ? small_builds_ : large_builds_).get();
  entry.builder->start(entry.key.table_id);
}

void DeferredKeys::poll(Entry& entry, Duration longest) {
  check_stop(route_.stop);
  if (!entry.status.is_over()) entry.status = entry.builder->status(entry.key.table_id, longest);
}

void DeferredKeys::await(Entry& entry, Need need, Seq loaded) {
  start_build(entry);
  for (poll(entry, {}); !entry.meets(need) || entry.status.has_failed(); poll(entry, kPollBuildEvery)) {
    if (entry.status.has_failed()) throw_failure(entry);
    if (!should_give_up(entry, loaded)) continue;
    const std::string target = entry.key.table.text();
    if (entry.status.tries == 0)
      throw Error(Fault::kTransient, fmt::format("the key of target {} is still being built", target));
    throw Error(Fault::kTransient, fmt::format("a lock keeps target {} from getting its key", target),
                "end the transactions that stay open on it");
  }
  entry.is_needed = false;
}

// A table that is held takes the entry up again when it is prepared.
void DeferredKeys::await_or_report(Entry& entry, Need need, Seq loaded, std::vector<TableError>& errors) {
  try {
    await(entry, need, loaded);
  } catch (const Error& error) {
    if (tables_.contains(entry.table)) {
      errors.emplace_back(error.within("table " + stream_.catalog().schema(entry.table).name.text()),
                          entry.table);
    } else {
      log::warn(error.within(route_.describe()).describe());
    }
    entry.key.is_ours = false;
    entry.table = 0;
  }
}

bool DeferredKeys::should_give_up(const Entry& entry, Seq loaded) const {
  if (is_finishing_) return entry.status.tries >= kLockedTriesAtTheEnd;
  if (Clock::now() < entry.since + kPatienceForKey) return false;
  const stream::Catalog& catalog = stream_.catalog();
  return entry.status.tries > 0 || std::ranges::any_of(catalog.newest(), [&](const SchemaPtr& other) {
           return other->table_id != entry.table && catalog.table(other->table_id).last_seq > loaded;
         });
}

// Only somebody else can have written a key twice. Which row is theirs is not known, so a repair follows.
void DeferredKeys::throw_failure(Entry& entry) {
  const KeyBuilder::Status status = std::exchange(entry.status, {});
  entry.builder = nullptr;
  const std::string target = entry.key.table.text();
  if (status.error) throw status.error->within("building the key of target " + target);
  if (entry.table == 0) {
    throw Error(Fault::kOperatorAction,
                fmt::format("target {} gets no key, as some rows have the same", target),
                "delete those rows, or drop the table if it is no longer loaded");
  }
  auto& sql_sink = dynamic_cast<SqlSink&>(sink_);
  try {
    sql_sink.begin();
    database_->remove_duplicates(entry.key.table_id);
  } catch (const Error&) {
    sql_sink.discard();
    throw;
  }
  TargetState::edit_all(sink_, [&](const std::string&, TargetState& state) {
    if (state.table == entry.table) state.apply(TargetTransition::kLostValues);
  });
  commit_();
  start_build(entry);
  throw Error(Fault::kTransient,
              fmt::format("something else has written rows into target {} during its first load, so it is "
                          "repaired",
                          target));
}

void DeferredKeys::forget_complete() {
  if (std::erase_if(entries_, [](const auto& each) { return each.second.meets(Need::kPrimaryKey); }) > 0)
    std::erase_if(target_ids_, [&](const auto& each) { return !entries_.contains(each.second); });
}

}  // namespace tailrace::sinks
