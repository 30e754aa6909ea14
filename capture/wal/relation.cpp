#include "capture/wal/relation.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "capture/wal/catalog_survey.h"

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
    if (logged != relation.columns.end() && logged->type_id == column.type_id)
      return logged - relation.columns.begin();
    for (std::size_t at = 0; at < relation.computed.size(); ++at) {
      if (relation.computed[at].match.present == &column) return relation.columns.size() + at;
    }
    return std::nullopt;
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

// The former columns that the source has dropped, and whose names it has used again.
std::vector<std::string> replaced_numbers(const Table& table) {
  std::vector<std::string> numbers;
  if (!table.definitions.former) return numbers;
  const db::TableInfo& present = table.plan.info;
  for (const db::ColumnInfo& column : table.definitions.former->info.columns) {
    if (present.column(column.name) != nullptr && column_numbered(present, column.number) == nullptr)
      numbers.push_back(std::to_string(column.number));
  }
  return numbers;
}

// The log gives no numbers, so rows from before and after such a swap look alike. The catalog keeps the
// transaction that dropped a column. One that began earlier and wrote later is taken for earlier, and its
// values still arrive under their names.
std::set<std::uint32_t> replaced_after(const Table& table, db::postgres::Xid xid, db::Database& database) {
  std::set<std::uint32_t> numbers;
  const std::string replaced = join(replaced_numbers(table));
  if (replaced.empty()) return numbers;
  for (const auto& row : database.query(fmt::format("SELECT attnum FROM pg_attribute WHERE attrelid = {} AND "
                                                    "attnum IN ({}) AND age(xmin) < age('{}'::xid)",
                                                    table.plan.info.id, replaced, xid)))
    numbers.insert(parse_number<std::uint32_t>(row[0]).value_or(0));
  return numbers;
}

std::vector<std::string> logged_names(const Relation& relation) {
  std::vector<std::string> names;
  names.reserve(relation.columns.size());
  for (const Relation::Column& column : relation.columns) names.push_back(column.name);
  return names;
}

// An inheriting table, or an earlier one of the same name, numbers its columns in its own way. Generated
// columns stay out of the alignment, because the log may or may not have them.
std::vector<ColumnMatch> match_columns(const Relation& relation, const Table& table, db::postgres::Xid xid,
                                       db::Database& database) {
  const db::TableInfo& present = table.plan.info;
  const db::TableInfo& former = table.definitions.former ? table.definitions.former->info : present;
  if (relation.id != present.id || former.id != present.id)
    return match_by_names(logged_names(relation), former, present);
  const std::set<std::uint32_t> dropped_later = replaced_after(table, xid, database);
  std::vector<ColumnMatch> matches;
  std::vector<std::string> names;
  std::vector<std::size_t> positions;
  for (const Relation::Column& column : relation.columns) {
    const std::optional<ColumnMatch> generated = match_generated(column.name, former, present, dropped_later);
    if (!generated) {
      names.push_back(column.name);
      positions.push_back(matches.size());
    }
    matches.push_back(generated.value_or(ColumnMatch()));
  }
  const auto has_type = [&](std::size_t at, const db::ColumnInfo& column) {
    return has_logged_type(relation.columns[positions[at]], column);
  };
  const std::vector<ColumnMatch> aligned = match_by_numbers(names, former, present, has_type, dropped_later);
  for (std::size_t at = 0; at < aligned.size(); ++at) matches[positions[at]] = aligned[at];
  return matches;
}

// Only the catalog shows that a hidden column has taken another's name and place, or what has become of the
// generated columns. Returns false if the table must lose track.
bool check_against_catalog(const Relation& relation, Table& table, db::postgres::Xid xid,
                           const CatalogLookup& lookup) {
  const bool needs_definition = !is_as_in_catalog(relation, table.plan.info) || table.plan.hides_columns();
  if (lookup.survey->confirms(table, relation.id, needs_definition, xid)) return true;
  // A migration is in the log before the catalog shows it, and holds its lock until then.
  if (lookup.database->is_locked(table.plan.info)) lookup.database->await_visible(std::to_string(xid));
  if (needs_definition || lookup.expressions->column_names(relation.id) != generated_names(table.plan.info)) {
    if (!lookup.migrations->look_again(table, std::to_string(xid))) return false;
  }
  lookup.expressions->refresh(table);
  return true;
}

// Whether the rows, which are logged as the catalog says, get just the plan's generated columns.
bool computes_as_planned(const Relation& relation) {
  return std::ranges::all_of(relation.computed, [](const ComputedColumn& column) {
    return column.match.present != nullptr && column.match.present->type == column.info.type;
  });
}

std::optional<Binding> bind_columns(Relation& relation, Table& table, db::postgres::Xid xid,
                                    const CatalogLookup& lookup) {
  if (lookup.migrations == nullptr) return bind_as_planned(relation, table);
  if (!relation.is_checked && !check_against_catalog(relation, table, xid, lookup)) return std::nullopt;
  relation.is_checked = true;
  const db::TableInfo& present = table.plan.info;
  const bool may_be_older = table.definitions.former.has_value();
  std::vector<ColumnMatch> matches = may_be_older || !is_as_in_catalog(relation, present)
                                         ? match_columns(relation, table, xid, *lookup.database)
                                         : match_by_names(logged_names(relation), present, present);
  relation.computed = computed_columns(relation, table, matches, lookup.expressions->of(table), xid);
  if (is_as_in_catalog(relation, present) && replaced_numbers(table).empty() &&
      !(may_be_older && table.plan.hides_columns()) && computes_as_planned(relation)) {
    if (std::optional<Binding> binding = bind_as_planned(relation, table); binding || !may_be_older)
      return binding;
  }
  for (const ComputedColumn& column : relation.computed) matches.push_back(column.match);
  return lookup.migrations->bind(
      table, matches, [&](std::size_t at, const ColumnMatch& match) -> std::optional<db::ColumnInfo> {
        if (at >= relation.columns.size()) return relation.computed[at - relation.columns.size()].info;
        return describe_logged(relation.columns[at], match, *lookup.database);
      });
}

}  // namespace

Relation Relation::read(ByteReader& in) {
  Relation relation{.id = in.fixed<std::uint32_t>(),
                    .name = {std::string(in.terminated()), std::string(in.terminated())}};
  relation.has_full_identity = in.byte() == 'f';
  relation.columns.resize(in.fixed<std::uint16_t>());
  for (Column& column : relation.columns) {
    column.in_identity = (in.byte() & 1U) != 0;
    column.name = in.terminated();
    column.type_id = in.fixed<std::uint32_t>();
    column.modifier = in.fixed<std::int32_t>();
  }
  return relation;
}

std::optional<Binding> bind(Relation& relation, Table& table, db::postgres::Xid xid,
                            const CatalogLookup& lookup) {
  std::optional<Binding> binding = bind_columns(relation, table, xid, lookup);
  // The identity that counts for a partitioned table is that of each partition.
  if (!binding || table.plan.info.kind == db::TableKind::kPartitioned) return binding;
  if (binding->schema->key.empty()) return relation.has_full_identity ? binding : std::nullopt;
  const bool has_identity = std::ranges::all_of(binding->schema->key, [&](std::size_t part) {
    const std::size_t at = binding->inputs[part].position.value_or(SIZE_MAX);
    return at < relation.columns.size() ? relation.columns[at].in_identity : relation.has_full_identity;
  });
  return has_identity ? binding : std::nullopt;
}

}  // namespace tailrace::capture::wal
