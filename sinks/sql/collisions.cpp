#include "sinks/sql/collisions.h"

#include <algorithm>

namespace tailrace::sinks {
namespace {

using Rows = std::span<db::WaitingRows::Row>;

std::vector<db::Change> changes_of(Rows rows) {
  std::vector<db::Change> changes;
  changes.reserve(rows.size());
  for (const db::WaitingRows::Row& row : rows) changes.push_back({row.key, row.row});
  return changes;
}

}  // namespace

Collisions::Collisions(db::Database& database, db::TableInfo table, std::string is_past, std::stop_token stop)
    : database_(database),
      table_(std::move(table)),
      is_past_(std::move(is_past)),
      waiting_(std::move(stop)) {}

// Halves what collides until one row is left. Where row after row collides, as when a whole column is
// renumbered, ever more of them wait without a try.
void Collisions::upsert(const Outlet& outlet, WriteSteps::Changes changes, bool probably_new) {
  waiting_.remove(changes);
  std::size_t count = changes.size();
  std::size_t in_a_row = 0;
  while (!changes.empty()) {
    count = std::min(count, changes.size());
    try {
      outlet.writer->upsert(changes.first(count), probably_new);
      changes = changes.subspan(count);
      count *= 2;
      in_a_row = 0;
    } catch (const db::Collision& collision) {
      if (outlet.rows.key.empty()) throw;  // No later event can change such a row.
      changes = changes.subspan(collision.written());
      if (count > 1) {
        count = collision.written() > 0 ? 1 : count / 2;
        continue;
      }
      const WriteSteps::Changes held = changes.first(std::min(changes.size(), 1 + (in_a_row / 4)));
      outlets_[outlet.version->id] = &outlet;
      waiting_.add(outlet.version->id, held);
      changes = changes.subspan(held.size());
      in_a_row += held.size();
    }
  }
}

std::optional<Error> Collisions::settle() {
  for (const auto& [version, outlet] : outlets_) try_again(*outlet);
  if (!waiting_.empty()) {
    database_.execute("SAVEPOINT settle");
    for (const auto& [version, outlet] : outlets_) take_out(*outlet);
    for (const auto& [version, outlet] : outlets_) {
      if (std::optional<Error> rejection = put_back(*outlet)) {
        database_.execute("ROLLBACK TO SAVEPOINT settle");
        return rejection;
      }
    }
    database_.execute("RELEASE SAVEPOINT settle");
  }
  waiting_.clear();
  outlets_.clear();
  return std::nullopt;
}

void Collisions::try_again(const Outlet& outlet) {
  waiting_.each_batch(outlet.version->id, [&](Rows rows) {
    WriteSteps steps;
    steps.add({outlet.version, outlet.writer.get(), changes_of(rows),
               [&](WriteSteps::Changes some) { upsert(outlet, some, false); }});
    steps.run(database_);
  });
}

void Collisions::take_out(const Outlet& outlet) {
  const std::vector<db::ColumnInfo> own = own_columns(outlet);
  waiting_.each_batch(outlet.version->id, [&](Rows rows) {
    for (db::WaitingRows::Row& row : rows) row.own.reset();
    try {
      outlet.writer->take(changes_of(rows), own, is_past_,
                          [&](std::size_t at, std::string_view values) { rows[at].own = values; });
    } catch (const Error& error) {
      throw error.within("table " + outlet.version->name.text());
    }
    waiting_.save_own(rows);
  });
}

std::optional<Error> Collisions::put_back(const Outlet& outlet) {
  Schema whole = outlet.rows;
  for (const db::ColumnInfo& column : own_columns(outlet))
    whole.columns.push_back({.name = column.name, .type = column.type});
  const std::unique_ptr<db::TableWriter> whole_writer = database_.writing().writer(table_, whole);
  const auto step_for = [&](db::TableWriter* writer) {
    return WriteSteps::Step{
        outlet.version, writer, {}, [writer](WriteSteps::Changes some) { writer->upsert(some, true); }};
  };
  std::optional<Error> rejection;
  waiting_.each_batch(outlet.version->id, [&](Rows rows) {
    WriteSteps::Step taken = step_for(whole_writer.get());
    WriteSteps::Step added = step_for(outlet.writer.get());  // Their other columns get the defaults.
    for (db::WaitingRows::Row& row : rows) {
      row.row += row.own.value_or("");
      (row.own ? taken : added).changes.push_back({row.key, row.row});
    }
    if (!rejection) rejection = run_until_rejected(database_, taken);
    if (!rejection) rejection = run_until_rejected(database_, added);
  });
  return rejection;
}

std::vector<db::ColumnInfo> Collisions::own_columns(const Outlet& outlet) const {
  std::vector<db::ColumnInfo> own = table_.columns;
  std::erase_if(own, [&](const db::ColumnInfo& column) {
    return column.generated || std::ranges::count(outlet.rows.columns, column.name, &Column::name) > 0;
  });
  return own;
}

}  // namespace tailrace::sinks
