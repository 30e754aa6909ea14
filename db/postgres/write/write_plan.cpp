#include "db/postgres/write/write_plan.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "db/exact.h"
#include "db/postgres/comparison.h"
#include "db/postgres/type_mapping.h"
#include "db/postgres/types.h"
#include "model/widening.h"

namespace tailrace::db::postgres {
namespace {

// Whether two keys that we tell apart, such as 1.0 and 1.00, can be equal in this column.
bool has_loose_equality(const ColumnInfo& column) {
  const Kind kind = column.type.kind;
  if (kind == Kind::kDecimal || column.base_id == oid::kBpchar) return column.modifier < 0;
  return kind == Kind::kFloat32 || kind == Kind::kFloat64 || kind == Kind::kJson || kind == Kind::kOther;
}

// Whether the column may equate keys that the source tells apart, as citext or a collation may 'a' and 'A'.
bool may_fold(const ColumnInfo& column, const Type& origin) {
  if (column.type == origin && has_loose_equality(column)) return false;
  return column.type.kind == Kind::kText || column.type.kind == Kind::kOther;
}

std::string spelt_alike(const std::string& one, const std::string& other) {
  return fmt::format(R"({}::text COLLATE "C" = {}::text COLLATE "C")", one, other);
}

// A value that is assigned to itself is not compressed and stored out of line again.
std::string sparing(const ColumnInfo& column, const std::string& old, const std::string& next) {
  if (column.type_id != oid::kText && column.type_id != oid::kBytea) return next;
  return fmt::format("CASE WHEN {0} = {1}{2} THEN {0} ELSE {1} END", old, next,
                     column.type_id == oid::kText ? R"( COLLATE "C")" : "");
}

std::string all_of(const std::vector<std::string>& conditions) {
  return conditions.empty() ? "true" : join(conditions, " AND ");
}

// Those that fire before each row is updated.
std::string find_update_triggers(const TableInfo& table) {
  constexpr int kBeforeEachUpdate = 19;
  return fmt::format("SELECT 1 FROM pg_trigger WHERE tgrelid = ANY ({0}) AND tgtype & {1} = {1}",
                     table.kind == TableKind::kPartitioned ? with_partitions(table.id)
                                                           : fmt::format("'{{{}}}'::oid[]", table.id),
                     kBeforeEachUpdate);
}

// Conditions that relate the row `t` of the target to a row or a key `v`.
struct Matches {
  std::vector<std::string> row;
  std::vector<std::string> key;
  std::vector<std::string> exact_key;  // Beyond `key`.
  // What else must hold for `t` to be updated, from `v` and in ON CONFLICT.
  std::vector<std::string> same_as_row;
  std::vector<std::string> same_as_excluded;
};

// The encoder leaves these types to the server, which rounds and cuts them without a word. The conditions are
// true if it would do so to the text `x`.
std::vector<std::string> signs_of_loss(CatalogCache& cache, const ColumnInfo& column, const Type& origin,
                                       bool is_from_postgres) {
  const std::string& type = column.type.builtin;
  if (column.type.kind != Kind::kOther || type == "text" || column.type.family == TypeFamily::kMoney)
    return {};
  if (is_from_postgres && holds_all_of(parse_type(type), parse_type(origin.builtin))) return {};
  const std::string plain = "x::" + Comparison(cache, column).base_type();
  std::vector<std::string> signs;
  if (column.modifier >= 0) signs.push_back(fmt::format("x::{} <> {}", type, plain));
  if (type == "name" || type == R"("char")" || (is_from_postgres && origin.kind == Kind::kOther))
    signs.push_back(printed(plain) + R"( <> x COLLATE "C")");
  return signs;
}

class Planner {
 public:
  Planner(Postgres& database, const TableInfo& table, const WriteFacts& facts)
      : database_(database), from_(database.from(table)), facts_(facts) {}

  WritePlan run(const TableInfo& table, const Schema& schema) {
    for (const Column& column : schema.columns)
      add_column(*table.column(column.name), column.type, schema.engine == kEngine);
    for (const std::size_t position : schema.key) add_key_column(schema, position);
    plan_by_key();
    plan_upsert(table, schema);
    if (!plan_.key.empty()) plan_checks(table);
    return std::move(plan_);
  }

 private:
  void add_column(const ColumnInfo& column, const Type& origin, bool is_from_postgres) {
    const std::vector<std::string> signs = signs_of_loss(database_.cache(), column, origin, is_from_postgres);
    if (!signs.empty()) {
      plan_.lossy.push_back(
          {plan_.row.size(),
           fmt::format("SELECT FROM unnest($1::text[]) x WHERE {} LIMIT 1", join(signs, " OR "))});
    }
    plan_.row.emplace_back(column, is_from_postgres);
  }

  void add_key_column(const Schema& schema, std::size_t position) {
    const ColumnInfo& column = plan_.row[position].column();
    const Type& type = schema.columns[position].type;
    const std::string name = "t." + database_.quote(column.name);
    const std::string in_row = fmt::format("v.c{}", position);
    const std::string in_key = fmt::format("v.c{}", plan_.key.size());
    const Comparison comparison(database_.cache(), column);
    matches_.row.push_back(comparison.sql(name, "=", in_row));
    matches_.key.push_back(comparison.sql(name, "=", in_key));
    // A scan reports the new spelling of a key before it deletes the old one, which must not hit the new.
    if (has_loose_equality(column) && column.type == type)
      matches_.exact_key.push_back(fmt::format("{} = {}", printed(name), printed(in_key)));
    if (may_fold(column, type)) {
      matches_.exact_key.push_back(spelt_alike(name, in_key));
      matches_.same_as_row.push_back(spelt_alike(name, in_row));
      matches_.same_as_excluded.push_back(spelt_alike(name, "excluded." + database_.quote(column.name)));
    }
    if (mixes_kinds(schema, position)) plan_.row[position].refuse_conversions();
    if (column.base_id == oid::kBpchar && !type.pads_on_reading()) plan_.row[position].refuse_padding();
    plan_.key.push_back(plan_.row[position]);
  }

  void plan_by_key() {
    const std::string has_key = all_of(matches_.key);
    plan_.has_exact_key = all_of(matches_.exact_key);
    // After a TRUNCATE, a reader with an older snapshot would see the table empty.
    plan_.clear = "DELETE FROM " + from_;
    plan_.remove = fmt::format("DELETE FROM {} t USING {} WHERE {} AND {}", from_, unnested(plan_.key),
                               has_key, plan_.has_exact_key);
    plan_.take =
        fmt::format("DELETE FROM {} t USING {} WHERE {} AND ", from_, unnested(plan_.key, true), has_key);
    std::vector<std::string> assignments;
    for (std::size_t at = plan_.key.size(); at < plan_.row.size(); ++at)
      assignments.push_back(fmt::format("{} = v.c{}", database_.quote(plan_.row[at].column().name), at));
    plan_.stamp = fmt::format("UPDATE {} t SET {} FROM {} WHERE {} AND {} AND ", from_, join(assignments),
                              unnested(plan_.row), has_key, plan_.has_exact_key);
  }

  void plan_upsert(const TableInfo& table, const Schema& schema) {
    std::vector<std::string> from_array;
    std::vector<std::string> from_array_sparingly;
    std::vector<std::string> from_conflict;
    std::vector<std::string> by_position(plan_.row.size());
    for (std::size_t at = 0; at < plan_.row.size(); ++at) {
      if (schema.is_key(at) && !has_loose_equality(plan_.row[at].column())) continue;
      const std::string name = database_.quote(plan_.row[at].column().name);
      if (std::ranges::count(facts_.identity_columns, plan_.row[at].column().name) > 0) {
        // No UPDATE can set a column that is GENERATED ALWAYS AS IDENTITY, so the old row is in the way.
        matches_.same_as_row.push_back(fmt::format("t.{} = v.c{}", name, at));
        matches_.same_as_excluded.push_back(fmt::format("t.{0} = excluded.{0}", name));
      } else {
        by_position[at] = from_array.emplace_back(fmt::format("{} = v.c{}", name, at));
        from_array_sparingly.push_back(fmt::format(
            "{} = {}", name, sparing(plan_.row[at].column(), "t." + name, fmt::format("v.c{}", at))));
        from_conflict.push_back(fmt::format("{0} = excluded.{0}", name));
      }
    }
    const std::string target = database_.quote_table(table.name);
    const std::string names = database_.quote_all(schema.column_names());
    plan_.upsert = fmt::format("INSERT INTO {} AS t ({}) OVERRIDING SYSTEM VALUE SELECT * FROM {}", target,
                               names, unnested(plan_.row));
    plan_.insert = plan_.upsert;
    // ON CONFLICT refuses such a key, and COPY may not notice that a row is there.
    plan_.lacks_arbiter =
        facts_.has_temporal_key || std::ranges::any_of(table.keys, [&](const UniqueKey& key) {
          return key.deferrable && std::ranges::is_permutation(key.columns, schema.key_names());
        });
    plan_.copies_text = std::ranges::any_of(plan_.row, &Encoder::needs_cast);
    if (!plan_.lacks_arbiter) {
      plan_.copy = fmt::format("COPY {} ({}) FROM STDIN (FORMAT {})", target, names,
                               plan_.copies_text ? "text" : "binary");
    }
    if (plan_.key.empty()) return;

    if (plan_.lacks_arbiter) {
      plan_.upsert +=
          fmt::format(" WHERE NOT EXISTS (SELECT FROM {} t WHERE {})", from_, all_of(matches_.row));
    } else {
      plan_.upsert +=
          fmt::format(" ON CONFLICT ({}) DO {}", database_.quote_all(schema.key_names()),
                      from_conflict.empty() ? "NOTHING"
                                            : fmt::format("UPDATE SET {} WHERE {}", join(from_conflict),
                                                          all_of(matches_.same_as_excluded)));
    }
    if (from_array.empty()) return;
    const auto update = [&](const std::vector<std::string>& assignments) {
      return fmt::format("UPDATE {} t SET {} FROM {} WHERE {} AND {}", from_, join(assignments),
                         unnested(plan_.row), all_of(matches_.row), all_of(matches_.same_as_row));
    };
    plan_.update = update(from_array);
    plan_.update_wide = update(from_array_sparingly);
    plan_masking(table, schema, std::move(by_position));
  }

  // A trigger that rewrites a value would be given its own result, where it expects the source's value. So
  // once there is one, the statement changes nothing. Only an upsert with an arbiter can then step in.
  void plan_masking(const TableInfo& table, const Schema& schema, std::vector<std::string> assignments) {
    if (plan_.lacks_arbiter || facts_.has_update_trigger) return;
    WritePlan::Masking& masking = plan_.masking;
    for (std::size_t at = 0; at < assignments.size(); ++at) {
      if (schema.is_key(at) || assignments[at].empty()) masking.always_sent.push_back(at);
    }
    masking.table = from_;
    masking.assignments = std::move(assignments);
    masking.condition = fmt::format("{} AND {} AND NOT EXISTS ({})", all_of(matches_.row),
                                    all_of(matches_.same_as_row), find_update_triggers(table));
  }

  void plan_checks(const TableInfo& table) {
    const std::string find =
        fmt::format("SELECT FROM {} t, {} WHERE {}", from_, unnested(plan_.row), all_of(matches_.row));
    if (!matches_.same_as_row.empty())
      plan_.find_folded = fmt::format("{} AND NOT ({}) LIMIT 1", find, all_of(matches_.same_as_row));
    // The server checks a deferrable constraint at the commit, too late to name the row, and for a replica
    // never.
    for (const UniqueKey& key : table.keys) {
      if (!key.deferrable) continue;
      std::vector<std::string> same;
      same.reserve(key.columns.size());
      for (const std::string& name : key.columns) {
        same.push_back(Comparison(database_.cache(), *table.column(name))
                           .sql("o." + database_.quote(name), "=", "t." + database_.quote(name)));
      }
      plan_.deferred.push_back(
          {join(key.columns),
           fmt::format("{} AND EXISTS (SELECT FROM {} o WHERE {} AND (o.tableoid, o.ctid) <> "
                       "(t.tableoid, t.ctid)) LIMIT 1",
                       find, from_, all_of(same))});
    }
    plan_.may_collide = facts_.has_temporal_key || !plan_.deferred.empty() || facts_.has_further_index;
  }

  Postgres& database_;
  std::string from_;  // Without the tables that inherit from the target.
  const WriteFacts& facts_;
  Matches matches_;
  WritePlan plan_;
};

}  // namespace

WritePlan plan_writes(Postgres& database, const TableInfo& table, const WriteFacts& facts,
                      const Schema& schema) {
  return Planner(database, table, facts).run(table, schema);
}

}  // namespace tailrace::db::postgres
