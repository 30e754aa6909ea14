#include "capture/trigger/ancestor_triggers.h"

#include <algorithm>
#include <set>

#include "capture/polling/poll_schedule.h"
#include "capture/schema/cascades.h"
#include "model/row.h"

namespace tailrace::capture {
namespace {

constexpr std::size_t kAncestorEntriesPerPoll = 5000;

// The changes that the entries stand for, out of those that are watched.
db::RowChanges recorded_changes(const std::vector<std::string>& entries, const db::RowChanges& watched) {
  db::RowChanges recorded;
  for (const std::string& entry : entries) {
    const Value value = RowReader(entry).next();
    if (value.is_null() || value.number < 0 || std::cmp_greater(value.number, watched.updates_of.size()))
      return watched;
    if (value.number == 0) {
      recorded.deletes = true;
    } else {
      recorded.updates_of.insert(*std::next(watched.updates_of.begin(), value.number - 1));
    }
  }
  return recorded;
}

bool overlap(const db::RowChanges& one, const db::RowChanges& other) {
  return (one.deletes && other.deletes) ||
         std::ranges::any_of(one.updates_of,
                             [&](const std::string& column) { return other.updates_of.contains(column); });
}

}  // namespace

void AncestorTriggers::attach(const std::vector<Table*>& tables, std::vector<TableName>& kept) {
  std::map<TableName, Ancestor> before = std::exchange(ancestors_, {});
  for (Table* table : tables) {
    for (const Cause& cause : table->plan.cascades.causes) {
      ancestors_[cause.table].changes.add(cause.changes);
      ancestors_[cause.table].heirs.emplace_back(table, &cause.changes);
    }
  }
  for (auto& [name, ancestor] : ancestors_) {
    kept.push_back(db::Triggers::as_ancestor(name));
    ancestor.id = before[name].id;
    ancestor.delta = std::move(before[name].delta);
    install(name, ancestor);
  }
  for (Table* table : tables) {
    if (table->plan.problem) continue;
    std::string ids;
    for (const Cause& cause : table->plan.cascades.causes) ids += ancestors_.at(cause.table).id;
    notice_other_cascades(*table, ids, context_.stream, context_.builder);
  }
  // A scan may end before the next poll, and must know by then whether max_deletes applies.
  for (auto& [name, ancestor] : ancestors_) read_unless_locked(name, ancestor);
}

void AncestorTriggers::install(const TableName& name, Ancestor& ancestor) {
  db::Installation installed;
  const std::optional<Error> error =
      survive(context_.database, [&] { installed = triggers_.watch(name, ancestor.changes); });
  if (ancestor.id != installed.id || error) ancestor.delta = std::move(installed.delta);
  ancestor.id = installed.id;
  if (!error) return;
  for (const auto& [table, relevant] : ancestor.heirs)
    table->plan.problem = error->within("triggers on " + name.text() + ", which cascades into it");
}

bool AncestorTriggers::poll(const std::vector<Table*>& tables) {
  std::set<TableName> names;
  for (const Table* table : tables) {
    for (const Cause& cause : table->plan.cascades.causes) names.insert(cause.table);
  }
  bool has_more = false;
  for (const TableName& name : names) {
    if (read_unless_locked(name, ancestors_.at(name))) has_more = true;
  }
  return has_more;
}

bool AncestorTriggers::catch_up() {
  bool has_more = false;
  for (auto& [name, ancestor] : ancestors_) {
    if (ancestor.delta && read_some(ancestor)) has_more = true;
  }
  return has_more;
}

bool AncestorTriggers::read_unless_locked(const TableName& name, Ancestor& ancestor) {
  return ancestor.delta && !context_.database.is_locked({.name = name}) && read_some(ancestor);
}

// An entry is visible only with its cascade, so any scan that begins from now on sees that too.
bool AncestorTriggers::read_some(Ancestor& ancestor) {
  std::vector<std::string> entries;
  try {
    entries = ancestor.delta->peek(kAncestorEntriesPerPoll);
  } catch (const Error& error) {
    for (const auto& [table, relevant] : ancestor.heirs) table->fail(error);
    return false;
  }
  const db::RowChanges recorded = recorded_changes(entries, ancestor.changes);
  for (const auto& [table, relevant] : ancestor.heirs) {
    if (overlap(recorded, *relevant)) table->request_deferred_rescan(context_.builder, next_poll(*table));
  }
  context_.builder.flush();
  ancestor.delta->consume(entries.size());
  unpurged_ += entries.size();
  return entries.size() == kAncestorEntriesPerPoll;
}

void AncestorTriggers::purge() {
  for (auto& [name, ancestor] : ancestors_) {
    if (ancestor.delta) ancestor.delta->purge();
  }
  unpurged_ = 0;
}

}  // namespace tailrace::capture
