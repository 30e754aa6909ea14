#include "capture/wal/relation.h"

#include <fmt/core.h>

#include <algorithm>

namespace tailrace::capture::wal {
namespace {

// The catalog has the modifier of a domain's base type, and the log has none.
bool has_logged_type(const Relation::Column& logged, const db::ColumnInfo& column) {
  return logged.type_id == column.type_id &&
         (column.type_id != column.base_id || logged.modifier == column.modifier);
}

bool is_as_in_catalog(const Relation& relation, const db::TableInfo& table) {
  auto logged = relation.columns.begin();
  for (const db::ColumnInfo& column : table.columns) {
    const bool is_logged = logged != relation.columns.end() && logged->name == column.name;
    if (is_logged ? !has_logged_type(*logged++, column) : !column.generated) return false;
  }
  return logged == relation.columns.end();
}

std::optional<Binding> bind_as_planned(const Relation& relation, const Table& table) {
  return Binding::as_planned(table, [&](const db::ColumnInfo& column) -> std::optional<std::size_t> {
    const auto logged = std::ranges::find(relation.columns, column.name, &Relation::Column::name);
    if (logged == relation.columns.end() || logged->type_id != column.type_id) return std::nullopt;
    return logged - relation.columns.begin();
  });
}

std::optional<db::ColumnInfo> describe_logged(const Relation::Column& logged, const ColumnMatch& match,
                                              db::Database& database) {
  for (const db::ColumnInfo* known : {match.present, match.former}) {
    if (known != nullptr && has_logged_type(logged, *known)) return *known;
  }
  if (match.present == nullptr && match.former == nullptr) return std::nullopt;
  std::optional<db::ColumnInfo> column;
  const std::optional<Error> error = survive(database, [&] {  // The type may have been dropped.
    const std::string type =
        database.query(fmt::format("SELECT format_type({}, {})", logged.type_id, logged.modifier))[0][0];
    column = database.describe_query("SELECT NULL::" + type).columns.at(0);
  });
  return error ? std::nullopt : column;
}

// An inheriting table, or an earlier one of the same name, numbers its columns in its own way.
std::vector<ColumnMatch> match_columns(const Relation& relation, const Table& table) {
  std::vector<std::string> names;
  names.reserve(relation.columns.size());
  for (const Relation::Column& column : relation.columns) names.push_back(column.name);
  const db::TableInfo& present = table.plan.info;
  const db::TableInfo& former = table.definitions.former ? table.definitions.former->info : present;
  if (relation.id != present.id || former.id != present.id) return match_by_names(names, former, present);
  return match_by_numbers(names, former, present, [&](std::size_t at, const db::ColumnInfo& column) {
    return has_logged_type(relation.columns[at], column);
  });
}

std::optional<Binding> bind_columns(Relation& relation, Table& table, std::string_view tx,
                                    const CatalogLookup& lookup) {
  if (lookup.migrations == nullptr) return bind_as_planned(relation, table);
  // A hidden column may have taken another's name and place, which only the catalog shows.
  if (!relation.is_checked && (!is_as_in_catalog(relation, table.plan.info) || table.plan.hides_columns())) {
    if (!lookup.migrations->look_again(table, tx)) return std::nullopt;
    check_format(*table.schema, lookup.is_binary);
  }
  relation.is_checked = true;
  if (is_as_in_catalog(relation, table.plan.info) &&
      !(table.definitions.former && table.plan.hides_columns()))
    return bind_as_planned(relation, table);
  return lookup.migrations->bind(
      table, match_columns(relation, table), [&](std::size_t at, const ColumnMatch& match) {
        const std::optional<db::ColumnInfo> column =
            describe_logged(relation.columns[at], match, *lookup.database);
        return column && column->type.kind == Kind::kOther && lookup.is_binary ? std::nullopt : column;
      });
}

}  // namespace

Relation Relation::read(ByteReader& in) {
  Relation relation{.id = in.fixed<std::uint32_t>(),
                    .name = {std::string(in.terminated()), std::string(in.terminated())}};
  in.byte();  // The kind of replica identity.
  relation.columns.resize(in.fixed<std::uint16_t>());
  for (Column& column : relation.columns) {
    column.in_identity = (in.byte() & 1U) != 0;
    column.name = in.terminated();
    column.type_id = in.fixed<std::uint32_t>();
    column.modifier = in.fixed<std::int32_t>();
  }
  return relation;
}

std::optional<Binding> bind(Relation& relation, Table& table, std::string_view tx,
                            const CatalogLookup& lookup) {
  std::optional<Binding> binding = bind_columns(relation, table, tx, lookup);
  // The identity that counts for a partitioned table is that of each partition.
  if (!binding || table.plan.info.kind == db::TableKind::kPartitioned) return binding;
  const bool has_identity = std::ranges::all_of(binding->schema->key, [&](std::size_t part) {
    return relation.columns.at(binding->inputs[part].position.value_or(SIZE_MAX)).in_identity;
  });
  return has_identity ? binding : std::nullopt;
}

void check_format(const Schema& schema, bool is_binary) {
  if (is_binary && std::ranges::count(schema.columns, Kind::kOther,
                                      [](const Column& column) { return column.type.kind; }) > 0)
    throw Error(Fault::kTransient, "a new table has a type that must be read as text");
}

}  // namespace tailrace::capture::wal
