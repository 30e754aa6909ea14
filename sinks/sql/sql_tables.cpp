#include "sinks/sql/sql_tables.h"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>

#include "base/log.h"
#include "base/text.h"
#include "model/row.h"
#include "model/row_id.h"
#include "model/widening.h"
#include "sinks/sql/replacements.h"
#include "sinks/sql/values/equal_types.h"
#include "sinks/sql/version_writer.h"

namespace tailrace::sinks {
namespace {

std::string spread(std::string_view row, const std::vector<bool>& has_value) {
  std::string out;
  RowReader reader(row);
  for (const bool has : has_value) put_value(out, has ? reader.next() : Value());
  return out;
}

std::string where(std::vector<std::string> conditions) {
  std::erase(conditions, "");
  return conditions.empty() ? "" : "WHERE " + join(conditions, " AND ");
}

Shape shape_of(const TargetSpec& spec, const std::string& stored, const db::TableInfo& table) {
  return spec.is_ours ? stored_shape(stored, table) : Shape();
}

// The table is altered already, so waiting would mend nothing. Such a view fails for whoever reads it.
void update_views(const Route& route, db::Database& database, const std::vector<std::string>& statements) {
  for (const std::string& sql : statements) {
    try {
      database.execute(sql);
    } catch (const Error& error) {
      if (error.fault() == Fault::kTransient) throw;
      log::warn(fmt::format("{}: a view could not follow a renamed column: {}; run: {}", route.describe(),
                            error.what(), sql));
    }
  }
}

std::string first_stored_shape(const TargetSpec& spec, const Schema& layout, const ColumnNames& names) {
  Shape first = first_shape(layout, spec.lineage);
  names.record(first);
  return encode_shape(first);
}

// A sink that is behind passes over versions, so it may never have fitted the one that widened such a column.
Schema dropped_to_widen(const TargetSpec& spec, const db::TableInfo& table, const Shape& shape) {
  Schema wider{.engine = spec.schema->engine, .name = spec.schema->name};
  if (shape.lineage != spec.lineage) return wider;
  for (const Column& column : spec.dropped_columns) {
    const Shape::Place* const place = shape.find(column.id);
    if (place != nullptr && !place->is_dropped && !place->is_key && !place->is_fitted_to(column.room()) &&
        table.column(place->name) != nullptr)
      wider.columns.push_back({.id = column.id, .name = place->name, .type = column.room()});
  }
  return wider;
}

// A shard that joins a target widens each column to its own type. Mostly the column has that type already.
Reshaping reshape_target(db::Database& database, const db::TableInfo& table, const Shape& before,
                         const Schema& layout, const TargetSpec& spec) {
  Reshaping next = reshape(table, before, layout, spec);
  if (layout.shard.empty() || next.change.widened.empty() || !next.change.renamed.empty()) return next;
  const std::vector<std::string> types = database.ddl().types_for(layout);
  for (std::size_t at = 0; at < types.size(); ++at) {
    const db::ColumnInfo* const present = table.column(layout.columns[at].name);
    if (present != nullptr && lower_case(present->type.declared) == lower_case(types[at]) &&
        !present->type.has_labels())
      std::erase(next.change.widened, present->name);
  }
  return next;
}

// The shards of one target are loaded by several threads, and each may create it or add columns to it.
std::mutex& shared_targets() {
  static std::mutex mutex;
  return mutex;
}

std::unique_lock<std::mutex> take_turn(const TargetSpec& spec) {
  return spec.schema->shard.empty() ? std::unique_lock<std::mutex>() : std::unique_lock(shared_targets());
}

}  // namespace

ColumnNames SqlTables::column_names(const TargetSpec& spec, const std::string& stored,
                                    const db::TableInfo& table) const {
  return {name_style(route_.sink.options), database_.ddl().name_rules(), *spec.schema, table,
          shape_of(spec, stored, table)};
}

TargetFacts SqlTables::inspect(const TargetSpec& source_spec, const std::string& stored) {
  const std::optional<db::TableInfo> table = find(source_spec.target);
  const NamedSpec named(column_names(source_spec, stored, table.value_or(db::TableInfo())), source_spec);
  const TargetSpec& spec = named.spec();
  const Schema layout = lay_out(*spec.schema, spec.load, engine_);
  database_.writing().check_writable(spec.target, table.has_value());
  if (!table && layout.columns.size() > engine_.most_columns) {
    throw Error(Fault::kOperatorAction,
                fmt::format("target {} would have {} columns, and a table there has at most {} columns",
                            spec.target.text(), layout.columns.size(), engine_.most_columns),
                "exclude some of them");
  }
  if (!table) return {.lacks_values = true, .is_missing = true};
  const std::string ours = where({shard_condition(database_, *table, *spec.schema)});
  TargetFacts facts{.has_rows = has_own_rows(*table, *spec.schema)};
  // Such a table is refused, and the rows are the first thing to tell.
  if (facts.has_rows && !spec.is_ours && route_.sink.options.text(on_existing_option()) == "refuse")
    return facts;
  const Reshaping next = plan(spec, *table, shape_of(spec, stored, *table), layout);
  // Only emptying it would give its rows ids, and nothing would guard those deletes.
  if (facts.has_rows && next.change.has_new_key && is_numbered(layout) &&
      (!spec.is_ours || route_.keeps_other_rows())) {
    throw Error(
        Fault::kOperatorAction,
        fmt::format("the table has no key, so nothing tells which of the rows in target {} are its own",
                    spec.target.text()),
        R"(empty the target, or name the columns that tell rows apart with key = ["..."])");
  }
  check_generated(*table, *spec.schema, layout);
  check_own_columns(*table, next);
  try {
    if (!next.change.empty()) database_.ddl().check_alteration(*table, layout, next.change);
  } catch (const Error& error) {
    throw error.within("altering target " + spec.target.text());
  }
  facts.lacks_values = next.lacks_values;
  if (facts.has_rows && !spec.is_ours && spec.load >= Load::kHistory) {
    facts.highest_seq = parse_number<Seq>(database_.query(fmt::format("SELECT max({}) FROM {} {}", kSeq,
                                                                      database_.from(*table), ours))[0][0])
                            .value_or(0);
  }
  return facts;
}

std::vector<Mapping> SqlTables::map_types(const TargetSpec& source_spec, const std::string& stored) {
  const db::TableInfo table = find(source_spec.target).value_or(db::TableInfo());
  const NamedSpec named(column_names(source_spec, stored, table), source_spec);
  const TargetSpec& spec = named.spec();
  const std::vector<std::string> types = database_.ddl().types_for(lay_out(*spec.schema, spec.load, engine_));
  std::vector<Mapping> mappings;
  for (const Column& column : spec.schema->columns) {
    const std::string& usual = types[mappings.size()];
    const db::ColumnInfo* const present = table.column(column.name);
    if (present == nullptr) {
      mappings.push_back({usual});
      continue;
    }
    const Type wanted = engine_.parse_type(usual);
    const Type found = engine_.parse_type(present->type.declared);
    mappings.push_back({found.declared, engine_.enforces_types && holds_all_of(wanted, found) &&
                                            !holds_all_of(found, wanted) &&
                                            !holds_declared(engine_, found, column.type)});
  }
  return mappings;
}

db::TableInfo SqlTables::foresee(const TargetSpec& source_spec, const std::string& stored) {
  db::TableInfo table = find(source_spec.target).value_or(db::TableInfo{.name = source_spec.target});
  const NamedSpec named(column_names(source_spec, stored, table), source_spec);
  const TargetSpec& spec = named.spec();
  const Schema layout = lay_out(*spec.schema, spec.load, engine_);
  db::Alteration change;
  if (!table.columns.empty()) {
    change = plan(spec, table, shape_of(spec, stored, table), layout).change;
    if (change.empty()) return table;
  }
  for (db::ColumnInfo& column : table.columns) column.name = std::string(change.new_name(column.name));
  const std::vector<std::string> types = database_.ddl().types_for(layout);
  std::vector<db::ColumnInfo> loaded;
  for (const Column& column : spec.schema->columns) {
    const db::Replacement* const replacement = change.replacement(column.name);
    const Type wanted = engine_.parse_type(replacement != nullptr ? replacement->type : types[loaded.size()]);
    const db::ColumnInfo* const present = table.column(column.name);
    const bool stays =
        present != nullptr && replacement == nullptr &&
        (std::ranges::count(change.widened, column.name) == 0 || holds_all_of(present->type, wanted));
    loaded.push_back(stays ? *present : db::ColumnInfo{.name = column.name, .type = wanted});
  }
  table.columns = std::move(loaded);
  return table;
}

std::optional<Contents> SqlTables::contents(const TargetSpec& source_spec, const std::string& stored) {
  if (source_spec.load == Load::kAppend) return std::nullopt;
  const db::TableInfo table = find(source_spec.target).value_or(db::TableInfo());
  const ColumnNames names = column_names(source_spec, stored, table);
  const NamedSpec named(names, source_spec);
  const TargetSpec& spec = named.spec();
  Contents result{.engine = route_.sink.engine};
  Schema read;
  std::vector<bool> is_read;
  for (const Column& column : spec.schema->columns) {
    const db::ColumnInfo* const found = table.column(column.name);
    is_read.push_back(found != nullptr);
    result.types.push_back(found != nullptr ? found->type : column.type);
    if (found == nullptr) {
      result.missing_columns.push_back(source_spec.schema->columns[is_read.size() - 1].name);
    } else {
      read.columns.push_back({.name = column.name, .type = found->type});
    }
  }
  const std::string_view end = end_column(spec.load);
  const std::string ours = shard_condition(database_, table, *spec.schema);
  const std::string clauses =
      where({ours, table.column(end) == nullptr ? "" : fmt::format("t.{} IS NULL", end)});
  result.is_empty = read.columns.empty() || !has_own_rows(table, *spec.schema);
  result.each = [=, this](const VisitRow& visit) {
    if (read.columns.empty()) return;
    database_.reader(table, read)->read_where(clauses, [&](std::string_view row) {
      visit(read.columns.size() == is_read.size() ? row : std::string_view(spread(row, is_read)));
      return true;
    });
  };
  return result;
}

void SqlTables::prefetch(const std::vector<TargetSpec>& specs) {
  std::vector<TableName> targets;
  targets.reserve(specs.size());
  for (const TargetSpec& spec : specs) targets.push_back(spec.target);
  try {
    database_.cache().prefetch(targets);
  } catch (const Error& error) {  // Any other comes again, for the table that causes it.
    if (error.fault() == Fault::kTransient) throw;
  }
  for (const TargetSpec& spec : specs) {
    const db::TableInfo* const table = database_.cache().described(spec.target);
    if (table != nullptr && !spec.schema->shard.empty()) shards_[table->name].insert(spec.schema->shard);
  }
}

void SqlTables::end_prefetch() {
  database_.cache().clear();
  shards_.clear();
}

bool SqlTables::has_own_rows(const db::TableInfo& table, const Schema& schema) {
  const auto select = [&](const db::TableInfo& from, const Schema& of) {
    return database_.dialect().limited(fmt::format("SELECT 1 FROM {} {}", database_.from(from),
                                                   where({shard_condition(database_, from, of)})),
                                       1);
  };
  const std::string origin = schema.shard.empty() ? "" : schema.columns.back().name;
  const auto selects = [&](const db::TableInfo& each) {
    std::vector<std::string> statements;
    const auto shards = shards_.find(each.name);
    if (shards == shards_.end() && origin.empty()) statements.push_back(select(each, schema));
    if (shards == shards_.end() || origin.empty()) return statements;
    for (const std::string& shard : shards->second)
      statements.push_back(select(each, {.columns = {{.name = origin}}, .shard = shard}));
    return statements;
  };
  return !database_.cache().ask_each(table, "rows/" + origin, select(table, schema), selects).empty();
}

bool SqlTables::has_rows(const db::TableInfo& table, std::string_view clauses) {
  return !database_.query_first(1, fmt::format("SELECT 1 FROM {} {}", database_.from(table), clauses))
              .empty();
}

void SqlTables::check_own_columns(const db::TableInfo& table, const Reshaping& next) {
  const auto is_own = [&](const std::string& name) { return !next.shape.owns(next.change.successor(name)); };
  if (std::ranges::none_of(table.columns, is_own, &db::ColumnInfo::name)) return;
  for (const std::string& name : database_.writing().required_columns(table)) {
    if (!is_own(name)) continue;
    throw Error(Fault::kOperatorAction,
                fmt::format(R"(column "{}" of target {} is NOT NULL and has no default, but is not loaded)",
                            name, table.name.text()),
                "give it a default, or let it accept NULL");
  }
}

db::TableInfo SqlTables::describe(const TableName& name) {
  if (std::optional<db::TableInfo> table = database_.find_table(name)) return std::move(*table);
  throw Error(Fault::kTransient, fmt::format("target {} was dropped just now", name.text()));
}

void SqlTables::create(const std::vector<TargetSpec>& source_specs, std::vector<std::string>& stored,
                       const std::function<void()>& commit) {
  std::unique_lock turn(shared_targets(), std::defer_lock);
  for (const TargetSpec& spec : source_specs) {
    if (spec.schema->shard.empty()) continue;
    if (!turn) turn.lock();
    database_.cache().forget(spec.target);
  }
  prefetch(source_specs);
  std::vector<db::NewTable> tables;
  for (std::size_t at = 0; at < source_specs.size(); ++at) {
    if (find(source_specs[at].target)) continue;
    const ColumnNames names = column_names(source_specs[at], stored[at], {});
    const NamedSpec named(names, source_specs[at]);
    const TargetSpec& spec = named.spec();
    tables.push_back({.name = spec.target, .schema = lay_out(*spec.schema, spec.load, engine_)});
    stored[at] = first_stored_shape(spec, tables.back().schema, names);
    if (spec.load != Load::kHistory) continue;
    tables.back().null_key = spec.schema->key_names();
    tables.back().null_column = kValidTo;
  }
  commit();
  for (const db::NewTable& table : tables) database_.cache().forget(table.name);
  database_.ddl().create_tables(tables);
  prefetch(source_specs);
}

std::optional<SqlTables::Fitted> SqlTables::fit_unaltered(const TargetSpec& source_spec,
                                                          const std::string& stored) {
  const std::optional<db::TableInfo> table = find(source_spec.target);
  if (!table || !stored_view_updates(stored, *table).empty()) return std::nullopt;
  const ColumnNames names = column_names(source_spec, stored, *table);
  const NamedSpec named(names, source_spec);
  const TargetSpec& spec = named.spec();
  const Schema layout = lay_out(*spec.schema, spec.load, engine_);
  const Shape before = shape_of(spec, stored, *table);
  if (!dropped_to_widen(spec, *table, before).columns.empty()) return std::nullopt;
  Reshaping next = reshape_target(database_, *table, before, layout, spec);
  // Planning for these reads the target's rows, which fit() would do again.
  if (!next.handovers.empty() || !next.key_twins.empty()) return std::nullopt;
  plan_replacements(route_, database_, *table, spec, layout, next);
  if (!next.change.empty()) return std::nullopt;
  names.record(next.shape);
  if (spec.load == Load::kHistory) {
    const std::unique_lock turn = take_turn(spec);
    index_open_versions(spec, *table);
  }
  return Fitted{*table, std::move(next.shape), names};
}

SqlTables::Fitted SqlTables::fit(const TargetSpec& source_spec, std::string stored, const SaveShape& save) {
  if (std::optional<Fitted> unaltered = fit_unaltered(source_spec, stored)) {
    save(encode_shape(unaltered->shape));
    return std::move(*unaltered);
  }
  const std::unique_lock turn = take_turn(source_spec);
  if (turn) database_.cache().forget(source_spec.target);
  const std::optional<db::TableInfo> found = find(source_spec.target);
  const ColumnNames names = column_names(source_spec, stored, found.value_or(db::TableInfo()));
  const NamedSpec named(names, source_spec);
  const TargetSpec& spec = named.spec();
  const Schema layout = lay_out(*spec.schema, spec.load, engine_);
  database_.cache().forget(spec.target);
  if (!found) {
    stored = first_stored_shape(spec, layout, names);
    save(stored);
    database_.ddl().create_table(spec.target, layout);
  }
  db::TableInfo table = found ? *found : describe(spec.target);
  // A kill may have come between an alteration and these.
  update_views(route_, database_, stored_view_updates(stored, table));
  const Shape before = shape_of(spec, stored, table);
  if (const Schema wider = dropped_to_widen(spec, table, before); !wider.columns.empty()) {
    alter(spec, table, wider, {.change = {.widened = wider.column_names()}});
    table = describe(spec.target);
  }
  Reshaping next = plan(spec, table, before, layout);
  names.record(next.shape);
  if (!next.change.empty()) {
    const std::vector<std::string> view_updates = database_.ddl().view_updates(table, next.change);
    save(encode_shape(before, table, next.shape, view_updates));
    try {
      alter(spec, table, layout, next);
    } catch (const Error& error) {
      // What a person changes in the table next must not be taken for this alteration.
      if (error.fault() != Fault::kTransient) save(encode_shape(before));
      throw;
    }
    update_views(route_, database_, view_updates);
  }
  save(encode_shape(next.shape));
  Fitted fitted{next.change.empty() ? table : describe(spec.target), next.shape, names};
  if (spec.load == Load::kHistory) index_open_versions(spec, fitted.table);
  return fitted;
}

Reshaping SqlTables::plan(const TargetSpec& spec, const db::TableInfo& table, const Shape& before,
                          const Schema& layout) {
  Reshaping next = reshape_target(database_, table, before, layout, spec);
  plan_replacements(route_, database_, table, spec, layout, next);
  return next;
}

// A new version closes the open one. By the primary key alone, finding that takes reading all of the key's.
void SqlTables::index_open_versions(const TargetSpec& spec, const db::TableInfo& table) {
  try {
    database_.ddl().index_nulls(table, spec.schema->key_names(), std::string(kValidTo));
  } catch (const Error& error) {  // The history is right without it, so a role that may only write goes on.
    if (error.fault() == Fault::kTransient) throw;
    log::warn(
        fmt::format("{}: target {} gets no index on its open versions, so a key with many loads slowly: {}",
                    route_.describe(), spec.target.text(), error.what()));
  }
}

void SqlTables::alter(const TargetSpec& spec, const db::TableInfo& table, const Schema& layout,
                      const Reshaping& next) {
  const auto stuck = [&](std::string_view reason) {
    return Error(Fault::kOperatorAction,
                 fmt::format("the key is now ({}), and target {} {}", join(spec.schema->key_names()),
                             spec.target.text(), reason),
                 "rename or drop the target, and it is filled anew; or undo the change");
  };
  if (next.change.has_new_key && spec.load == Load::kHistory && has_rows(table, {}))
    throw stuck("is a history by the old one");
  if (next.change.has_new_key && !shard_condition(database_, table, *spec.schema).empty() &&
      has_rows(table, {}))
    throw stuck("has other shards by the old one");
  const auto is_key = [&](const Handover& each) { return layout.is_key(each.position); };
  const bool changes_key = next.change.has_new_key || std::ranges::any_of(next.handovers, is_key);
  try {
    database_.ddl().alter_table(table, layout, next.change);
  } catch (const Error& error) {
    if (!changes_key || error.fault() != Fault::kRejected)
      throw error.within("altering target " + spec.target.text());
    // Each reload has emptied a target that has no key, with whatever else its rows held.
    const bool holds_more = next.holds_more && !(is_numbered(layout) && table.keys.empty());
    if (holds_more || spec.load != Load::kUpsert || route_.keeps_other_rows() || !layout.shard.empty())
      throw stuck("holds rows that it does not tell apart");
    db::Transaction emptying(database_);  // All of the rows are loaded again.
    database_.writing().writer(table, table.schema_of({table.columns[0].name}))->clear();
    emptying.commit();
    database_.ddl().alter_table(table, layout, next.change);
  }
}

}  // namespace tailrace::sinks
