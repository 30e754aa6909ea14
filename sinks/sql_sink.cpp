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

// One call of a writer. Clearing a table is a step without changes.
struct Step {
  const Schema* schema = nullptr;
  Changes changes;
  std::function<void(Changes)> write;
};

struct Rejection {
  const Schema* schema = nullptr;
  db::Change change;
  Error error;
};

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
    const std::vector<NetChanges> tables = reduce(deliveries);
    const std::vector<Step> steps = steps_for(tables);
    for (const Step& step : steps) {
      try {
        step.write(step.changes);
      } catch (const Error& error) {
        const std::optional<Rejection> found =
            error.fault() == Fault::kRejected ? find_culprit({steps.data(), &step + 1}) : std::nullopt;
        throw found ? placed(*found) : error.within("table " + step.schema->name.text());
      }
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

  std::vector<Step> steps_for(const std::vector<NetChanges>& tables) {
    std::vector<Step> steps;
    for (const NetChanges& table : tables) {
      db::TableWriter& writer = *writers_.at(table.schema->table_id);
      const auto add = [&](Changes changes, std::function<void(Changes)> write) {
        if (!changes.empty()) steps.push_back({table.schema, changes, std::move(write)});
      };
      if (table.is_reset) steps.push_back({table.schema, {}, [&writer](Changes) { writer.clear(); }});
      add(table.removed, [&writer](Changes changes) { writer.remove(changes); });
      add(table.changed, [&writer](Changes changes) { writer.upsert(changes, false); });
      add(table.added, [&writer](Changes changes) { writer.upsert(changes, true); });
    }
    return steps;
  }

  // Goes through the steps again, and halves what is rejected until one change is left. What passes stays
  // until the end, because a row may be rejected only beside another. Nothing is kept.
  std::optional<Rejection> find_culprit(std::span<const Step> steps) {
    database_->rollback();
    const db::Transaction trial(*database_);
    for (const Step& step : steps) {
      if (step.changes.empty() && attempt(step, {})) return std::nullopt;
      std::size_t count = step.changes.size();
      for (Changes rest = step.changes; !rest.empty();) {
        const Changes some = rest.first(std::min(count, rest.size()));
        if (const std::optional<Error> error = attempt(step, some); !error) {
          rest = rest.subspan(some.size());
        } else if (some.size() == 1) {
          return Rejection{step.schema, some[0], *error};
        } else {
          count = (some.size() + 1) / 2;
        }
      }
    }
    return std::nullopt;
  }

  // Undoes the changes, and returns the error, if the target rejects them.
  std::optional<Error> attempt(const Step& step, Changes changes) {
    database_->execute("SAVEPOINT attempt");
    std::optional<Error> rejection;
    try {
      step.write(changes);
    } catch (const Error& error) {
      if (error.fault() != Fault::kRejected) throw error.within("table " + step.schema->name.text());
      rejection = error;
      database_->execute("ROLLBACK TO SAVEPOINT attempt");
    }
    database_->execute("RELEASE SAVEPOINT attempt");
    return rejection;
  }

  Error placed(const Rejection& rejection) {
    const Schema& schema = *rejection.schema;
    Error error = rejection.error;
    if (const std::string column = writers_.at(schema.table_id)->blame(rejection.change); !column.empty())
      error = error.within(fmt::format("column \"{}\"", column));
    if (!schema.key.empty()) error = error.within("key " + schema.describe_key(rejection.change.key));
    return error.within("table " + schema.name.text());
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
