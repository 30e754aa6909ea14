// Loads rows set-wise and in binary: COPY for new rows, and one array per column for the rest.

#include <fmt/core.h>

#include <algorithm>

#include "db/postgres/database.h"
#include "db/postgres/types.h"
#include "db/postgres/write/foreign_keys.h"
#include "db/postgres/write/write_plan.h"
#include "model/row.h"

namespace tailrace::db::postgres {
namespace {

// Below this many rows, one upsert beats a faster statement that may need a second one.
constexpr std::size_t kFewRows = 200;

// From about this size, the server moves a row's values out of line.
constexpr std::size_t kWideRowBytes = 2000;

std::vector<std::string> arrays(Encoders& encoders, std::span<const Change> changes,
                                std::string_view Change::* part) {
  std::vector<std::string> columns(encoders.size());
  for (std::size_t at = 0; at < encoders.size(); ++at) {
    // Dimensions, "may hold NULL", the element type, the length and the first index.
    for (const std::size_t field : {1UL, 1UL, std::size_t{encoders[at].wire_type()}, changes.size(), 1UL}) {
      put_fixed(columns[at], static_cast<std::uint32_t>(field));
    }
  }
  for (const Change& change : changes) {
    // In key order, the rows lie all over the memory.
    if (constexpr std::ptrdiff_t kAhead = 8; &changes.back() - &change > kAhead)
      __builtin_prefetch(((&change)[kAhead].*part).data());
    RowReader reader(change.*part);
    for (std::size_t at = 0; at < encoders.size(); ++at) encoders[at].put_field(columns[at], reader.next());
  }
  return columns;
}

bool can_hold(Encoders& encoders, const Change& change) {
  try {
    arrays(encoders, {&change, 1}, &Change::key);
    return true;
  } catch (const Error&) {
    return false;
  }
}

class Writer final : public TableWriter {
 public:
  Writer(Postgres& database, const TableInfo& table, const Schema& schema)
      : database_(database),
        connection_(database.connection()),
        foreign_keys_(connection_, table.id),
        plan_(plan_writes(database, table, schema)),
        remove_(plan_.remove + " AND NOT " + foreign_keys_.would_act()) {}

  void clear() override {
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
    guard([&] {
      if (plan_.may_collide) {
        write_or_undo(changes, probably_new);
      } else {
        write(changes, probably_new);
      }
    });
  }

  void stamp(std::span<const Change> changes, std::string_view condition) override {
    guard([&] { run(plan_.stamp + std::string(condition), arrays(plan_.row, changes, &Change::row)); });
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
    const bool many = changes.size() >= kFewRows;
    if (many && probably_new && !plan_.copy.empty() && try_copy(changes)) return;
    const std::vector<std::string> columns = arrays(plan_.row, changes, &Change::row);
    for (const WritePlan::Lossy& each : plan_.lossy) {
      if (run(each.find_loss, {columns[each.position]}).rows() > 0)
        throw unfit_value(plan_.row[each.position].column(), "this value without changing it");
    }
    const bool wide =
        std::ranges::any_of(changes, [](const Change& each) { return each.row.size() >= kWideRowBytes; });
    if ((plan_.lacks_arbiter || ((many || wide) && !probably_new)) && !plan_.update.empty() &&
        run(wide ? plan_.update_wide : plan_.update, columns).changed_rows() == changes.size()) {
      return;
    }
    if (run(plan_.upsert, columns).changed_rows() == changes.size() || plan_.find_folded.empty() ||
        run(plan_.find_folded, columns).rows() == 0) {
      return;
    }
    throw Collision({Fault::kRejected, "the target's key takes this row for one under another key",
                     "give its columns a type that tells the rows apart; nothing was skipped"});
  }

  // False if a row was refused, as it is when its key is already there.
  bool try_copy(std::span<const Change> changes) {
    using namespace std::string_view_literals;
    std::string data("PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0"sv);
    // The server loads one piece while the next is made.
    const auto next_piece = [&, is_first = true]() mutable -> std::string_view {
      constexpr std::size_t kPieceBytes = std::size_t{128} * 1024;
      if (!is_first) data.clear();
      is_first = false;
      while (!changes.empty() && data.size() < kPieceBytes) {
        put_fixed(data, static_cast<std::int16_t>(plan_.row.size()));
        RowReader reader(changes[0].row);
        for (Encoder& encoder : plan_.row) encoder.put_field(data, reader.next());
        changes = changes.subspan(1);
        if (changes.empty()) put_fixed(data, std::int16_t{-1});
      }
      return data;
    };
    try {
      connection_.copy_in("SAVEPOINT copy; " + plan_.copy + "; RELEASE copy", next_piece);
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
};

}  // namespace

std::unique_ptr<TableWriter> Postgres::writer(const TableInfo& table, const Schema& schema) {
  return std::make_unique<Writer>(*this, table, schema);
}

}  // namespace tailrace::db::postgres
