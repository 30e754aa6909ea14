#include "sinks/sql/key_kinds.h"

#include <fmt/core.h>

#include "base/text.h"
#include "db/exact.h"
#include "db/roles/pipelining.h"
#include "model/row.h"

namespace tailrace::sinks {

KeyKinds::KeyKinds(Sink& sink, db::Database& database, const db::TableInfo& table, const Schema& rows,
                   const std::string& ours)
    : sink_(sink),
      database_(database),
      select_ours_(
          fmt::format("SELECT 1 FROM {} WHERE {}", database.from(table), ours.empty() ? "true" : ours)) {
  if (!db::enforces_types(database.dialect().traits().engine)) return;
  for (std::size_t ordinal = 0; ordinal < rows.key.size(); ++ordinal) {
    const db::ColumnInfo* const column = table.column(rows.columns[rows.key[ordinal]].name);
    if (column == nullptr || column->type.kind != Kind::kBytes || !db::mixes_kinds(rows, rows.key[ordinal]))
      continue;
    guarded_.push_back(
        {ordinal, *column, fmt::format("text_key/{}/{}", digest(table.name.text() + ours), ordinal)});
  }
}

void KeyKinds::plan(const TableBatch& table_batch, db::TableWriter& writer, WriteSteps& steps) {
  for (const Guarded& guarded : guarded_) {
    std::vector<db::Change> keys;
    table_batch.each_key([&](TableBatch::Events events) { keys.push_back({.key = events[0]->key}); });
    steps.add({table_batch.schema, &writer, std::move(keys),
               [this, &guarded](WriteSteps::Changes some) { admit(guarded, some); }});
  }
}

// A target without rows chooses anew, so a choice whose rows were rolled back does not last.
void KeyKinds::admit(const Guarded& guarded, WriteSteps::Changes changes) {
  bool takes_text = sink_.metadata(guarded.entry) == "1";
  bool is_settled = false;
  for (const db::Change& change : changes) {
    RowReader values(change.key);
    for (std::size_t at = 0; at < guarded.ordinal; ++at) values.next();
    const Kind kind = values.next().kind;
    if (kind != Kind::kText && kind != Kind::kBytes) continue;
    if ((kind == Kind::kText) != takes_text) {
      // A queued step may be run twice, and this choice is not rolled back. The error has it awaited instead.
      const auto* const pipeline = dynamic_cast<const db::Pipelining*>(&database_);
      if (is_settled || (pipeline != nullptr && pipeline->queues_writes()) ||
          !database_.query(database_.dialect().limited(select_ours_, 1)).empty())
        throw db::unfit_value(guarded.column,
                              "a key of another type, which could collide with one of its own");
      takes_text = !takes_text;
      sink_.set_metadata(guarded.entry, takes_text ? "1" : "0");
    }
    is_settled = true;
  }
}

}  // namespace tailrace::sinks
