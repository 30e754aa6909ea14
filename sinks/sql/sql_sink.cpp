// The sink for every SQL database: set-wise writes, with the offset and the metadata entries in the same
// transaction.

#include "sinks/sql/sql_sink.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "config/target.h"
#include "db/database.h"
#include "db/metadata_table.h"
#include "db/offset_table.h"
#include "sinks/naming/table_naming.h"
#include "sinks/sql/sink_transaction.h"
#include "sinks/sql/sql_tables.h"
#include "sinks/sql/stale_rows.h"
#include "sinks/sql/target_rows.h"
#include "sinks/sql/version_writer.h"

namespace tailrace::sinks {
namespace {

std::string metadata_key(std::string_view kind, const TargetSpec& spec) {
  return fmt::format("{}/{}", kind, digest(spec.target.text() + spec.shard_suffix()));
}

class DatabaseSink final : public SqlSink, public TableNaming {
 public:
  DatabaseSink(const Route& route, Intent intent)
      : TableNaming(route, *this, db::engine_of(route.sink).spaces != db::Spaces::kNone),
        route_(route),
        engine_(db::engine_of(route.sink)),
        database_(db::connect(route.sink,
                              intent == Intent::kCheck ? db::Purpose::kTargetCheck : db::Purpose::kTarget,
                              route.stop)),
        tables_(route, *database_),
        offset_row_(*database_, owner()),
        metadata_rows_(*database_, owner()),
        is_shared_(intent == Intent::kShare),
        transaction_(*database_, is_shared_ ? nullptr : &offset_row_) {}

  db::Database& database() override { return *database_; }

  void begin() override { transaction_.begin(); }

  [[nodiscard]] TableName target(const Schema& schema, const config::Options& table) const override {
    return name_target(schema, table);
  }

  [[nodiscard]] ColumnNames column_names(const TargetSpec& spec, const db::TableInfo& table) const override {
    return tables_.column_names(spec, metadata(metadata_key("shape", spec)), table);
  }

  std::string identify(const TableName& target) override { return database_->identify(target); }

  std::optional<StreamOffset> peek() override {
    const db::CatalogCache::Scope scope(database_->cache());
    database_->cache().prefetch({db::OffsetRow::table(), db::MetadataRows::table()});
    if (is_shared_) {
      restore_metadata(metadata_rows_.read());
      return std::nullopt;
    }
    for (const TableName& own : {db::OffsetRow::table(), db::MetadataRows::table()})
      database_->writing().check_writable(own, database_->cache().find(own).has_value());
    std::optional<StreamOffset> offset = offset_row_.read();
    restore_metadata(offset ? metadata_rows_.read() : Metadata());
    return offset;
  }

  void prefetch(const std::vector<TargetSpec>& specs) override { tables_.prefetch(specs); }
  void end_prefetch() override { tables_.end_prefetch(); }
  bool exists(const TableName& target) override { return database_->cache().find(target).has_value(); }

  bool is_connected() override {
    try {
      database_->rollback();
      database_->query("SELECT 1");
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  TargetFacts inspect(const TargetSpec& spec) override {
    return tables_.inspect(spec, metadata(metadata_key("shape", spec)));
  }
  std::vector<Mapping> map_types(const TargetSpec& spec) override {
    return tables_.map_types(spec, metadata(metadata_key("shape", spec)));
  }

  std::optional<Contents> contents(const TargetSpec& spec) override {
    std::optional<Contents> found = tables_.contents(spec, metadata(metadata_key("shape", spec)));
    if (!found || found->is_empty) return found;
    const db::TableInfo table = database_->cache().find(spec.target).value_or(db::TableInfo());
    if (ValueFitter fitter = fitter_for(table, column_names(spec, table), spec); !fitter.is_idle()) {
      found->as_stored = [own = std::move(fitter)](std::string_view row) mutable {
        ReplacedValues uncounted;
        return own.fit(row, uncounted);
      };
    }
    return found;
  }

  ValueFitter value_fitter(const TargetSpec& spec) override {
    const db::TableInfo present = database_->cache().find(spec.target).value_or(db::TableInfo());
    return fitter_for(tables_.foresee(spec, metadata(metadata_key("shape", spec))),
                      column_names(spec, present), spec);
  }

  ReplacedValues take_replaced() override { return std::exchange(replaced_, {}); }

  StreamOffset open(const StreamOffset& initial) override {
    const db::CatalogCache::Scope scope(database_->cache());
    const std::optional<StreamOffset> stored = peek();
    metadata_rows_.create();
    if (is_shared_) return initial;
    if (!stored) metadata_rows_.clear();
    const StreamOffset offset = stored ? *stored : offset_row_.read_or_create(initial);
    // The last commit of a killed process may still be under way. This waits for it.
    offset_row_.move(offset, offset);
    transaction_.start_at(offset);
    restore_metadata(metadata_rows_.read());
    return offset;
  }

  void prepare(const TargetSpec& spec) override {
    const std::string name = metadata_key("shape", spec);
    open_target(
        spec, tables_.fit(spec, metadata(name), [&](const std::string& next) { save_metadata(name, next); }));
  }

  bool prepare_unaltered(const TargetSpec& spec) override {
    const std::string name = metadata_key("shape", spec);
    const std::optional<SqlTables::Fitted> fitted = tables_.fit_unaltered(spec, metadata(name));
    if (!fitted) return false;
    set_metadata(name, encode_shape(fitted->shape));
    open_target(spec, *fitted);
    return true;
  }

  void create(const std::vector<TargetSpec>& specs) override {
    std::vector<std::string> shapes;
    shapes.reserve(specs.size());
    for (const TargetSpec& spec : specs) shapes.push_back(metadata(metadata_key("shape", spec)));
    tables_.create(specs, shapes, [&] {
      for (std::size_t at = 0; at < specs.size(); ++at)
        set_metadata(metadata_key("shape", specs[at]), shapes[at]);
      flush(transaction_.offset());
    });
  }

  std::optional<std::uint64_t> count_rows(const TargetSpec& spec, const RowCount& query) override {
    const Target& target = targets_.at(spec.schema->table_id);
    return count_target_rows(*database_, target.table, NamedSpec(target.names, spec).spec(), query);
  }

  std::vector<std::optional<std::uint64_t>> count_each(const std::vector<TargetCount>& counts) override {
    std::vector<std::string> selects;
    selects.reserve(counts.size());
    for (const auto& [spec, rows] : counts) {
      const Target& target = targets_.at(spec->schema->table_id);
      selects.push_back(select_count(*database_, target.table, NamedSpec(target.names, *spec).spec(), rows));
    }
    std::vector<std::optional<std::uint64_t>> found;
    for (const std::optional<db::TextRows>& rows : database_->query_each(selects))
      found.push_back(rows ? parse_number<std::uint64_t>(rows->at(0)[0]) : std::nullopt);
    return found;
  }

  std::set<TableId> find_locked(const std::vector<const TargetSpec*>& specs) override {
    std::vector<const db::TableInfo*> tables;
    tables.reserve(specs.size());
    for (const TargetSpec* spec : specs) tables.push_back(&targets_.at(spec->schema->table_id).table);
    const std::vector<bool> are_locked = database_->are_locked(tables);
    std::set<TableId> locked;
    for (std::size_t at = 0; at < specs.size(); ++at) {
      if (are_locked[at]) locked.insert(specs[at]->schema->table_id);
    }
    return locked;
  }

  void vacate(const TargetSpec& spec, const std::vector<VacatedColumn>& columns) override {
    const Target& target = targets_.at(spec.schema->table_id);
    Shape shape = target.shape;
    // A column whose name has passed to another spelling is still being written.
    std::vector<VacatedColumn> named;
    for (const VacatedColumn& column : columns) {
      if (target.names.has(column.name))
        named.push_back({column.id, target.names.of(column.name), column.keeps_copy});
    }
    const std::vector<std::string> statements =
        prepare_vacating(*database_, route_.sink.engine, NamedSpec(target.names, spec).spec(), named, shape);
    begin();
    set_metadata(metadata_key("shape", spec), encode_shape(shape));
    for (const std::string& statement : statements) database_->execute(statement);
  }

  void write(const EventBatch& batch) override {
    begin();
    WriteSteps steps;
    plan(split_by_table(batch.deliveries), batch.pass, batch.pass == Pass::kFirst, steps);
    transaction_.write(steps, batch.range ? std::optional(batch.range->until) : std::nullopt);
    uncommitted_ += steps.replaced();
    events_ += batch.deliveries.size();
  }

  std::optional<TableError> try_write(const EventBatch& batch) override {
    begin();
    const std::vector<TableBatch> table_batches = split_by_table(batch.deliveries);
    std::map<Target*, Instant> latest;
    for (const TableBatch& table_batch : table_batches) {
      Target& target = targets_.at(table_batch.schema->table_id);
      latest[&target] = target.latest;
    }
    WriteSteps steps;
    plan(table_batches, batch.pass, false, steps);
    transaction_.send("SAVEPOINT sifting");
    std::optional<Error> rejection = transaction_.try_write(steps, batch.deliveries.size() == 1);
    const bool only_collides = !rejection;
    for (const auto& [target, time] : latest) {
      if (!rejection) rejection = target->collisions->settle();
    }
    if (rejection) {
      transaction_.send("ROLLBACK TO SAVEPOINT sifting");
      for (const auto& [target, time] : latest) {
        target->collisions->waiting().clear();
        set_latest(*target, time);
      }
    }
    transaction_.send("RELEASE SAVEPOINT sifting");
    if (!rejection) uncommitted_ += steps.replaced();
    if (!rejection) return std::nullopt;
    if (batch.deliveries.size() == 1) mark_stale(batch.deliveries[0]);
    return TableError(*rejection, batch.deliveries[0].schema->table_id, only_collides);
  }

  void discard() override {
    transaction_.roll_back();
    events_ = settle_at_ = 0;
    uncommitted_ = {};
    restore_metadata(metadata_rows_.read());
    for (auto& [id, target] : targets_) {
      target.collisions->waiting().clear();
      target.latest = stored_latest(target.latest_key);
    }
  }

  // A try costs as much as the rows that wait, so the next comes when the transaction has doubled.
  bool has_waiting_rows() override {
    if (events_ < settle_at_) return true;
    if (!settle()) return false;
    settle_at_ = 2 * events_;
    return true;
  }

  void flush(const StreamOffset& offset) override {
    begin();
    if (const std::optional<TableError> rejection = settle()) {
      transaction_.roll_back();
      throw TableError(*rejection);
    }
    transaction_.commit(offset, metadata_rows_.writing(take_changed_metadata()));
    replaced_ += std::exchange(uncommitted_, {});
    events_ = settle_at_ = 0;
  }

 private:
  struct Target {
    std::string latest_key;
    Load load = Load::kUpsert;
    db::TableInfo table;
    Shape shape;
    ColumnNames names;
    Instant latest = 0;
    std::unique_ptr<Collisions> collisions;
    SchemaId newest = 0;
    std::unique_ptr<StaleRows> stale_rows;  // Null if no update gets a mask.
    std::map<SchemaId, Schema> versions;    // With the target's names.
    std::map<SchemaId, std::unique_ptr<VersionWriter>> writers;
  };

  [[nodiscard]] std::string target_pattern(const Schema& schema,
                                           const config::Options& table) const override {
    const bool keeps_space = engine_.spaces == db::Spaces::kSchemas && schema.engine == route_.sink.engine;
    const std::string usual =
        route_.sink.options.text("target", keeps_space ? "{schema}.{table}" : "{table}");
    return config::fit_to_space(table.text("target", usual), schema.in_default_space);
  }

  [[nodiscard]] AllowsName allows_name() const override { return database_->ddl().name_rules().allows; }

  [[nodiscard]] TableName fold_name(const TableName& name) const override {
    if (!database_->ddl().name_rules().folds_tables) return name;
    return {fold_case(name.space), fold_case(name.table)};
  }

  [[nodiscard]] bool has_target(const TableName& name) const override {
    return database_->cache().find(name).has_value();
  }

  [[nodiscard]] std::string owner() const {
    return fmt::format("sink/{}/{}/{}", route_.config.name, route_.source.name, route_.sink.name);
  }

  void open_target(const TargetSpec& spec, const SqlTables::Fitted& fitted) {
    const auto& [altered, shape, names] = fitted;
    const std::string is_past =
        spec.load == Load::kSoftDelete ? fmt::format("t.{} IS NOT NULL", kDeletedAt) : "";
    targets_[spec.schema->table_id] = {
        metadata_key("latest", spec),
        spec.load,
        altered,
        shape,
        names,
        stored_latest(metadata_key("latest", spec)),
        std::make_unique<Collisions>(*database_, altered, is_past, route_.stop),
        spec.schema->id,
        is_shared_ || spec.load >= Load::kHistory ? nullptr : std::make_unique<StaleRows>(*this, spec)};
  }

  ValueFitter fitter_for(const db::TableInfo& table, const ColumnNames& names, const TargetSpec& spec) {
    const Schema schema = names.in_target(*spec.schema);
    std::vector<std::string> key = schema.key_names();
    if (!schema.shard.empty()) key.push_back(schema.columns.back().name);
    return {route_, *database_, table, schema, key};
  }

  // The error for a row that still collides.
  std::optional<TableError> settle() {
    for (auto& [id, target] : targets_) {
      if (const std::optional<Error> rejection = target.collisions->settle())
        return TableError(*rejection, id, true);
    }
    return std::nullopt;
  }

  // The caller may go on without this event.
  void mark_stale(const Delivery& rejected) {
    const Target& target = targets_.at(rejected.schema->table_id);
    if (target.stale_rows) target.stale_rows->add({&rejected.event.key, 1});
  }

  void plan(const std::vector<TableBatch>& table_batches, Pass pass, bool may_mask, WriteSteps& steps) {
    // A new writer asks the catalog about its table.
    const db::CatalogCache::Scope scope(database_->cache());
    for (const TableBatch& table_batch : table_batches) {
      Target& target = targets_.at(table_batch.schema->table_id);
      if (!target.writers[table_batch.schema->id]) database_->cache().expect(target.table);
    }
    for (const TableBatch& table_batch : table_batches) {
      const Schema& version = *table_batch.schema;
      Target& target = targets_.at(version.table_id);
      std::unique_ptr<VersionWriter>& writer = target.writers[version.id];
      try {
        if (!writer) {
          const Schema& named = target.versions[version.id] = target.names.in_target(version);
          writer = std::make_unique<VersionWriter>(route_, *this, *database_, target.table, target.shape,
                                                   named, lay_out(named, target.load, engine_), target.load,
                                                   *target.collisions, target.stale_rows.get());
        }
        Instant latest = target.latest;
        writer->plan(table_batch, pass, may_mask && version.id == target.newest, latest, steps);
        set_latest(target, latest);
      } catch (const Error& error) {
        throw TableError(error.within("table " + version.name.text()), version.table_id);
      }
    }
  }

  [[nodiscard]] Instant stored_latest(const std::string& name) const {
    return parse_number<Instant>(metadata(name)).value_or(INT64_MIN);
  }

  // Partitions are loaded at their own pace, so the last time of one says nothing of another.
  void set_latest(Target& target, Instant time) {
    if (is_shared_) return;
    if (target.latest != time) set_metadata(target.latest_key, std::to_string(time));
    target.latest = time;
  }

  void save_metadata(const std::string& name, const std::string& value) {
    if (metadata(name) == value) return;
    set_metadata(name, value);
    flush(transaction_.offset());
  }

  Route route_;
  const db::Engine& engine_;
  std::unique_ptr<db::Database> database_;
  SqlTables tables_;
  db::OffsetRow offset_row_;
  db::MetadataRows metadata_rows_;
  bool is_shared_;
  SinkTransaction transaction_;
  std::map<TableId, Target> targets_;
  std::size_t events_ = 0;  // In this transaction.
  std::size_t settle_at_ = 0;
  ReplacedValues uncommitted_;
  ReplacedValues replaced_;
};

}  // namespace

std::unique_ptr<SqlSink> connect_sql(const Route& route, Intent intent) {
  return std::make_unique<DatabaseSink>(route, intent);
}

std::vector<SinkKind> sql_sinks() {
  std::vector<SinkKind> kinds;
  for (const db::Engine& engine : db::engines()) {
    if (!engine.roles.writing || !engine.roles.ddl) continue;
    kinds.push_back(
        {.spec = engine.spec, .connect = [](const Route& route, Intent intent) -> std::unique_ptr<Sink> {
           return connect_sql(route, intent);
         }});
    kinds.back().spec.options.push_back({.name = "target", .help = "The default `target` of all tables."});
    kinds.back().spec.options.push_back(names_option());
    kinds.back().spec.options.push_back(on_existing_option());
    kinds.back().spec.options.push_back(on_error_option());
    kinds.back().spec.options.push_back(unfit_values_option());
  }
  return kinds;
}

}  // namespace tailrace::sinks
