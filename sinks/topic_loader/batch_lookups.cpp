// The part of a batch that asks the target for what its records leave open.

#include <algorithm>

#include "model/row.h"
#include "sinks/topic_loader/topic_batch.h"

namespace tailrace::sinks {
namespace {

struct Lookup {
  const SharedTarget::TableRoute* table_route = nullptr;
  std::set<std::string> columns;
  std::set<std::string_view> keys;
  std::map<std::string_view, HeldRow> rows;
};

// Only a log of events would show a second delete of a row.
bool may_repeat_delete(const TopicBatch::Entry& entry) {
  return entry.is_tombstone && entry.table_route->load == Load::kAppend;
}

void follow_entry(const TopicBatch::Entry& entry, const std::set<std::string>& columns, HeldRow& row) {
  row.is_deleted = entry.event.label == Label::kDeleted;
  if (row.is_deleted) row.values.clear();
  RowReader values(entry.event.after);
  for (std::size_t at = 0; !values.done(); ++at) {
    const std::string_view cell = values.next_encoded();
    if (const std::string& name = entry.table_route->schema.columns[at].name; columns.contains(name))
      row.values[name] = cell;
  }
}

}  // namespace

void TopicBatch::consult_target(SharedTarget& target, bool takes_nulls_as_unchanged) {
  std::map<TableId, Lookup> lookups;
  for (const Entry& entry : entries_) {
    if (entry.ambiguous_nulls.empty() && !may_repeat_delete(entry)) continue;
    Lookup& lookup = lookups[entry.table_route->schema.table_id];
    lookup.table_route = entry.table_route;
    lookup.keys.insert(entry.event.key);
    for (const kafka::AmbiguousNull& null : entry.ambiguous_nulls)
      lookup.columns.insert(entry.table_route->schema.columns[null.position].name);
  }
  if (lookups.empty()) return;
  for (auto& [table, lookup] : lookups) {
    const SharedTarget::TableRoute& table_route = *lookup.table_route;
    lookup.rows =
        read_held_rows(target.sink(), {&table_route.schema, table_route.load, table_route.target, true},
                       lookup.columns, lookup.keys);
  }
  for (Entry& entry : entries_) {
    const auto lookup = lookups.find(entry.table_route->schema.table_id);
    if (lookup == lookups.end() || !lookup->second.keys.contains(entry.event.key)) continue;
    HeldRow& row = lookup->second.rows[entry.event.key];
    entry.is_redundant = may_repeat_delete(entry) && row.is_deleted;
    if (!row.is_deleted) settle_nulls(entry, row, takes_nulls_as_unchanged);
    if (!entry.is_refused()) follow_entry(entry, lookup->second.columns, row);
  }
}

// A null is a real one unless the row has a value that the log could have left out.
void TopicBatch::settle_nulls(Entry& entry, const HeldRow& row, bool takes_nulls_as_unchanged) {
  for (const kafka::AmbiguousNull& null : entry.ambiguous_nulls) {
    const Column& column = entry.table_route->schema.columns[null.position];
    const auto found = row.values.find(column.name);
    Value held = found == row.values.end() ? Value() : RowReader(found->second).next();
    if (!may_be_toasted(held, entry.table_route->source_columns) ||
        (null.only_if_base64 && !may_be_base64(held)))
      continue;
    if (!takes_nulls_as_unchanged || entry.event.label == Label::kDeleted) {
      entry.ambiguous_column = &column.name;
      return;
    }
    if (holds_bytes(column.type.kind)) held.kind = column.type.kind;
    scratch_.clear();
    RowReader values(entry.event.after);
    for (std::size_t at = 0; !values.done(); ++at) {
      const Value value = values.next();
      put_value(scratch_, at == null.position ? held : value);
    }
    entry.event.after = keep(scratch_);
  }
}

}  // namespace tailrace::sinks
