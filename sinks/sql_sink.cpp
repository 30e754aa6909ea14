// The sink for every SQL database: set-wise upserts, with the mark in the same transaction.

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "config/target.h"
#include "db/database.h"
#include "db/marks.h"
#include "model/text.h"
#include "sinks/reduce.h"
#include "sinks/sink.h"

namespace tailrace::sinks {
namespace {

using Changes = std::span<const db::Change>;
using Write = std::function<void(Changes)>;

void check_shape(const db::TableInfo& table, const Schema& schema) {
  for (const Column& column : schema.columns) {
    if (table.column(column.name) != nullptr) continue;
    throw Error(Fault::kNeedsPerson,
                fmt::format("target {} has no column \"{}\"", table.name.text(), column.name),
                "add the column, or drop the table if it is empty so that it is created anew");
  }
  const std::vector<std::string> key = schema.key_names();
  const auto is_the_key = [&](const db::UniqueKey& each) {
    return !each.deferrable && std::ranges::is_permutation(each.columns, key);
  };
  if (key.empty() || std::ranges::any_of(table.keys, is_the_key)) return;
  throw Error(
      Fault::kNeedsPerson,
      fmt::format("target {} has no primary key or unique index on ({})", table.name.text(), join(key)),
      "add one, or drop the table if it is empty so that it is created anew");
}

class SqlSink final : public Sink {
 public:
  SqlSink(const Route& route, Intent intent)
      : route_(route),
        database_(db::connect(route.sink,
                              intent == Intent::kLoad ? db::Purpose::kTarget : db::Purpose::kTargetCheck,
                              route.stop)),
        mark_row_(*database_,
                  fmt::format("sink/{}/{}/{}", route.config.name, route.source.name, route.sink.name)) {}

  [[nodiscard]] TableName target(const Schema& schema, const config::Options& table) const override {
    const db::Spaces spaces = db::engine_of(route_.sink).spaces;
    const std::string_view usual = spaces == db::Spaces::kSchemas && schema.engine == route_.sink.engine
                                       ? "{schema}.{table}"
                                       : "{table}";
    return config::fill_target(table.text("target", route_.sink.options.text("target", usual)),
                               route_.source.name, schema.name, spaces != db::Spaces::kNone);
  }

  std::string identify(const TableName& target) override { return database_->identify(target); }

  [[nodiscard]] std::string how_to_reset() const override {
    return "drop its tables and run: " + mark_row_.removal();
  }

  std::optional<Mark> peek() override {
    database_->check_writable(db::MarkRow::table(), database_->find_table(db::MarkRow::table()).has_value());
    return mark_row_.read();
  }

  void check(const Schema& schema, const TableName& target, bool loaded) override {
    inspect(schema, target, loaded);
  }

  Mark open(const Mark& initial) override {
    const std::optional<Mark> stored = peek();
    return mark_ = stored ? *stored : mark_row_.read_or_create(initial);
  }

  void prepare(const Schema& schema, const TableName& target, bool loaded) override {
    std::optional<db::TableInfo> table;
    try {
      table = inspect(schema, target, loaded);
    } catch (const Error& error) {
      // The rows may be our own, from a killed process whose last commit landed after open().
      if (error.fault() != Fault::kPassing) mark_row_.move(mark_, mark_);
      throw;
    }
    if (!table) {
      database_->create_table(target, schema);
      table = inspect(schema, target, true);
    }
    writers_[schema.table_id] = database_->writer(table.value_or(db::TableInfo{}), schema);
  }

  void write(std::span<const Delivery> deliveries) override {
    begin();
    for (const NetChanges& table : reduce(deliveries)) {
      db::TableWriter& writer = *writers_.at(table.schema->table_id);
      if (table.is_reset) writer.clear();
      apply(*table.schema, table.removed, [&](Changes changes) { writer.remove(changes); });
      apply(*table.schema, table.changed, [&](Changes changes) { writer.upsert(changes, false); });
      apply(*table.schema, table.added, [&](Changes changes) { writer.upsert(changes, true); });
    }
  }

  void commit(const Mark& mark) override {
    begin();
    mark_row_.move(mark_, mark);
    database_->commit();
    in_transaction_ = false;
    mark_ = mark;
  }

 private:
  // Returns the target's table, if it exists.
  std::optional<db::TableInfo> inspect(const Schema& schema, const TableName& target, bool loaded) {
    std::optional<db::TableInfo> table = database_->find_table(target);
    database_->check_writable(target, table.has_value());
    if (!table && loaded) {
      throw Error(Fault::kNeedsPerson, fmt::format("target {} is gone", target.text()),
                  "restore it. To load this sink again from the start, " + how_to_reset());
    }
    if (!table) return table;
    if (!loaded &&
        !database_->query(fmt::format("SELECT 1 FROM {} LIMIT 1", database_->quote_table(target))).empty()) {
      throw Error(Fault::kNeedsPerson, fmt::format("target {} already holds rows", target.text()),
                  R"(empty or drop it, or choose another with target = "...")");
    }
    check_shape(*table, schema);
    return table;
  }

  void begin() {
    if (!std::exchange(in_transaction_, true)) database_->begin();
  }

  void apply(const Schema& schema, Changes changes, const Write& write) {
    try {
      if (!changes.empty()) write(changes);
    } catch (const Error& error) {
      const Error placed =
          error.fault() == Fault::kRejected ? find_culprit(schema, changes, write, error) : error;
      throw placed.within("table " + schema.name.text());
    }
  }

  // Halves the changes until one is left that the target rejects on its own. Nothing is kept.
  Error find_culprit(const Schema& schema, Changes changes, const Write& write, const Error& error) {
    database_->rollback();
    const auto rejection = [&](Changes some) -> std::optional<Error> {
      try {
        const db::Transaction trial(*database_);
        write(some);
        return std::nullopt;
      } catch (const Error& again) {
        if (again.fault() != Fault::kRejected) throw;
        return again;
      }
    };
    while (changes.size() > 1) {
      const Changes half = changes.first(changes.size() / 2);
      changes = rejection(half) ? half : changes.subspan(half.size());
    }
    const std::optional<Error> own = rejection(changes);
    if (!own) return error;  // It takes two rows, as with a unique index that only the target has.
    const std::string column = writers_.at(schema.table_id)->blame(changes[0]);
    const Error placed = column.empty() ? *own : own->within(fmt::format("column \"{}\"", column));
    return schema.key.empty() ? placed : placed.within("key " + schema.describe_key(changes[0].key));
  }

  Route route_;
  std::unique_ptr<db::Database> database_;
  db::MarkRow mark_row_;
  Mark mark_;
  std::map<TableId, std::unique_ptr<db::TableWriter>> writers_;
  bool in_transaction_ = false;
};

}  // namespace

std::vector<SinkKind> sql_sinks() {
  std::vector<SinkKind> kinds;
  for (const db::Engine& engine : db::engines()) {
    kinds.push_back(
        {.spec = engine.spec, .connect = [](const Route& route, Intent intent) -> std::unique_ptr<Sink> {
           return std::make_unique<SqlSink>(route, intent);
         }});
    kinds.back().spec.options.push_back({"target"});
  }
  return kinds;
}

}  // namespace tailrace::sinks
