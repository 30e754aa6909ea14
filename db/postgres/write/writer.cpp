// Loads rows set-wise and in binary: COPY for new rows, and one array per column for the rest.

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "db/postgres/database.h"
#include "db/postgres/types.h"
#include "db/postgres/write/copy_data.h"
#include "db/postgres/write/foreign_keys.h"
#include "db/postgres/write/queued_writes.h"
#include "db/postgres/write/updates.h"
#include "db/postgres/write/write_plan.h"
#include "model/row.h"

namespace tailrace::db::postgres {
namespace {

// Below this many rows, one upsert beats a faster statement that may need a second one.
constexpr std::size_t kFewRows = 200;

bool can_hold(Encoders& encoders, const Change& change) {
  try {
    std::ignore = arrays(encoders, {&change, 1}, &Change::key);
    return true;
  } catch (const Error&) {
    return false;
  }
}

class Writer final : public TableWriter {
 public:
  Writer(Postgres& database, const TableInfo& table, const WriteFacts& facts, const Schema& schema)
      : database_(database),
        connection_(database.connection()),
        foreign_keys_(connection_, table.id, facts.has_acting_foreign_keys),
        plan_(plan_writes(database, table, facts, schema)),
        remove_(plan_.remove + " AND NOT " + foreign_keys_.would_act()),
        queued_(database, table.id, plan_, foreign_keys_) {}

  void clear() override {
    if (database_.queues_writes()) {
      queued_.clear();
      return;
    }
    foreign_keys_.discover();
    guard([&] { connection_.run(plan_.clear); });
  }

  void remove(std::span<const Change> changes) override {
    std::vector<std::string> columns;
    try {
      columns = arrays(plan_.key, changes, &Change::key);
    } catch (const Error&) {  // A key that the table cannot hold has no row in it.
      std::vector<Change> storable;
      std::ranges::copy_if(changes, std::back_inserter(storable),
                           [&](const Change& each) { return can_hold(plan_.key, each); });
      columns = arrays(plan_.key, storable, &Change::key);
    }
    if (database_.queues_writes()) {
      queued_.remove(columns);
      return;
    }
    if (database_.enforces_foreign_keys()) {
      guard([&] { run(plan_.remove, columns); });
      return;
    }
    std::uint64_t removed = 0;
    const auto write = [&] { removed = run(remove_, columns).changed_rows(); };
    guard(write);
    if (removed == 0 && foreign_keys_.discover()) guard(write);
  }

  void upsert(std::span<const Change> changes, bool probably_new) override {
    if (probably_new) queued_.count_new_rows(changes.size());
    if (database_.queues_writes() && !(probably_new && queued_.is_worth_copying(changes))) {
      queued_.upsert(changes, probably_new);
      return;
    }
    guard([&] {
      if (plan_.may_collide) {
        write_or_undo(changes, probably_new);
      } else {
        write(changes, probably_new);
      }
    });
  }

  void stamp(std::span<const Change> changes, std::string_view condition) override {
    const std::string sql = plan_.stamp + std::string(condition);
    if (database_.queues_writes()) {
      queued_.stamp(changes, sql);
      return;
    }
    guard([&] { run(sql, arrays(plan_.row, changes, &Change::row)); });
  }

  void take(std::span<const Change> changes, std::span<const ColumnInfo> columns, std::string_view or_alike,
            const VisitTaken& visit) override {
    std::string sql = fmt::format("{}({} OR {}) RETURNING v.n", plan_.take, plan_.has_exact_key,
                                  or_alike.empty() ? "false" : or_alike);
    // The prefix tells an empty text from NULL.
    for (const ColumnInfo& column : columns)
      sql += ", '+' || " + printed("t." + database_.quote(column.name));
    foreign_keys_.discover();
    guard([&] {
      const Result taken = run(sql, arrays(plan_.key, changes, &Change::key));
      for (int row = 0; row < taken.rows(); ++row) {
        std::string values;
        int field = 0;
        for (const ColumnInfo& column : columns) {
          if (const std::string text = taken.text(row, ++field); text.empty()) {
            put_value(values, {});
          } else {
            put_from_text(values, column, std::string_view(text).substr(1));
          }
        }
        visit(static_cast<std::size_t>(taken.number(row, 0) - 1), values);
      }
    });
  }

  // The server does not say in which column a value failed to parse.
  std::string blame(const Change& change) override {
    RowReader reader(change.row.empty() ? change.key : change.row);
    for (const Encoder& encoder : change.row.empty() ? plan_.key : plan_.row) {
      const Change cell{.row = reader.next_encoded()};
      Encoders one = {encoder};
      std::vector<std::string> parameter;
      try {
        parameter = arrays(one, {&cell, 1}, &Change::row);
        connection_.run(fmt::format("SELECT c0::{} IS NULL FROM {}", encoder.column().cast, unnested(one)),
                        parameter, Format::kBinary);
      } catch (const Error& error) {
        if (error.fault() != Fault::kRejected) throw;
        return parameter.empty() ? "" : encoder.column().name;
      }
    }
    return {};
  }

 private:
  // What a trigger raises is about the row, as the error of a constraint is.
  void guard(const std::function<void()>& statements) {
    try {
      if (database_.enforces_foreign_keys()) {
        statements();
      } else {
        foreign_keys_.bypass(statements);
      }
    } catch (const Error& error) {
      if (!has_state(error, "P0001")) throw;
      throw Error(Fault::kRejected, error.what(),
                  "change the trigger so that the row fits; nothing was skipped");
    }
  }

  Result run(const std::string& sql, const std::vector<std::string>& columns) {
    return connection_.run(sql, columns, Format::kBinary);
  }

  // An error would cost the whole transaction.
  void write_or_undo(std::span<const Change> changes, bool probably_new) {
    connection_.run("SAVEPOINT upsert");
    try {
      write(changes, probably_new);
      for (const WritePlan::Deferred& each : plan_.deferred) {
        if (run(each.find_twin, arrays(plan_.row, changes, &Change::row)).rows() == 0) continue;
        throw Collision(
            {Fault::kRejected,
             fmt::format("another row has the same ({}), which the target keeps unique", each.columns),
             "change the column or constraint so that the row fits; nothing was skipped"});
      }
    } catch (const Error& error) {
      if (dynamic_cast<const Collision*>(&error) == nullptr && !has_state(error, "23505") &&
          !has_state(error, "23P01"))
        throw;
      connection_.run("ROLLBACK TO upsert; RELEASE upsert");
      throw Collision(error);
    }
    connection_.run("RELEASE upsert");
  }

  void write(std::span<const Change> changes, bool probably_new) {
    for (const WritePlan::Lossy& each : plan_.lossy) {
      if (run(each.find_loss, arrays_at(plan_.row, {&each.position, 1}, changes)).rows() > 0)
        throw unfit_value(plan_.row[each.position].column(), "this value without changing it");
    }
    const bool is_bulk = changes.size() >= kFewRows || has_wide_row(changes);
    if (is_bulk && probably_new && !plan_.copy.empty() && try_copy(changes)) return;
    if (queued_.only_inserts()) {
      run(plan_.insert, arrays(plan_.row, changes, &Change::row));
      return;
    }
    if ((plan_.lacks_arbiter || (is_bulk && !probably_new)) && !plan_.update.empty() && try_update(changes))
      return;
    const std::vector<std::string> columns = arrays(plan_.row, changes, &Change::row);
    if (run(plan_.upsert, columns).changed_rows() == changes.size() || plan_.find_folded.empty() ||
        run(plan_.find_folded, columns).rows() == 0) {
      return;
    }
    throw Collision({Fault::kRejected, "the target's key takes this row for one under another key",
                     "give its columns a type that tells the rows apart; nothing was skipped"});
  }

  // False if a row is missing.
  bool try_update(std::span<const Change> changes) {
    return std::ranges::all_of(updates_for(plan_, changes), [&](const Update& update) {
      return run(update.sql, update.columns).changed_rows() == update.rows;
    });
  }

  // False if a row was refused, as it is when its key is already there.
  bool try_copy(std::span<const Change> changes) {
    CopyData data(plan_, changes);
    try {
      connection_.copy_in("SAVEPOINT copy; " + plan_.copy + "; RELEASE copy", [&] { return data.next(); });
      return true;
    } catch (const Error& error) {
      if (error.fault() != Fault::kRejected) throw;
      connection_.run("ROLLBACK TO copy; RELEASE copy");
      return false;
    }
  }

  Postgres& database_;
  Connection& connection_;
  ForeignKeys foreign_keys_;
  WritePlan plan_;
  std::string remove_;
  QueuedWrites queued_;
};

}  // namespace

std::unique_ptr<TableWriter> Postgres::writer(const TableInfo& table, const Schema& schema) {
  return std::make_unique<Writer>(*this, table, write_facts(*this, table), schema);
}

}  // namespace tailrace::db::postgres
