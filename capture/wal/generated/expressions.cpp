#include "capture/wal/generated/expressions.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/tagged.h"
#include "capture/wal/requirements.h"
#include "db/postgres/expression_inputs.h"

namespace tailrace::capture::wal {
namespace {

using db::postgres::Connection;
using db::postgres::kInputNumbers;
using db::postgres::Result;
using ExpressionList = std::vector<GenerationExpression>;

// The columns of the relations $1, each with the type under all its domains.
constexpr std::string_view kBaseTypes = R"(
    WITH RECURSIVE under AS (
      SELECT attrelid, attnum, atttypid AS type, atttypmod AS modifier
      FROM pg_attribute WHERE attrelid = ANY ($1::oid[]) AND attnum > 0 AND NOT attisdropped
      UNION ALL
      SELECT attrelid, attnum, t.typbasetype, t.typtypmod FROM under JOIN pg_type t ON t.oid = type AND t.typtype = 'd'),
    base AS (SELECT under.* FROM under JOIN pg_type t ON t.oid = type AND t.typtype <> 'd'))";

// The expressions `p` that the partitions have for the column `a`, if their trees differ from that of `d`.
constexpr std::string_view kOtherTrees = R"(
    FROM (WITH RECURSIVE below (id) AS (
            SELECT a.attrelid
            UNION ALL
            SELECT c.oid FROM below JOIN pg_inherits i ON i.inhparent = id JOIN pg_class c ON c.oid = i.inhrelid AND c.relispartition)
          SELECT id FROM below) below
    JOIN pg_attribute pa ON pa.attrelid = below.id AND pa.attname = a.attname
    JOIN pg_attrdef p ON p.adrelid = pa.attrelid AND p.adnum = pa.attnum,
    regexp_replace(p.adbin::text, ':location -?\d+', '', 'g') tree
    WHERE tree <> regexp_replace(d.adbin::text, ':location -?\d+', '', 'g'))";

// An expression runs with the privileges of our role. Whoever owns a function that it calls, or a type that
// can have checks, could use them. So that owner must have them already.
constexpr std::string_view kRunsForeignCode = R"(
    EXISTS (
      SELECT FROM pg_roles r WHERE NOT r.rolsuper AND NOT pg_has_role(r.oid, current_user, 'MEMBER') AND r.oid IN (
        SELECT proowner FROM regexp_matches(d.adbin::text, 'funcid (\d+)', 'g') m JOIN pg_proc f ON f.oid = m[1]::oid
        UNION ALL
        SELECT t.typowner FROM pg_type t LEFT JOIN pg_type element ON element.oid = t.typelem
        WHERE coalesce(element.typtype, t.typtype) <> 'e' AND t.oid IN (
          SELECT m[1]::oid FROM regexp_matches(d.adbin::text, ':(?:resulttype|consttype|row_typeid|array_typeid) (\d+)', 'g') m
          UNION ALL
          SELECT type FROM base WHERE base.attrelid = a.attrelid AND (base.attnum = a.attnum OR base.attnum = ANY (inputs))))))";

// What the expression `d` uses that is not built in. PostgreSQL 14 lists that under the column.
constexpr std::string_view kDependencies = R"(
    FROM pg_depend WHERE refclassid <> 'pg_class'::regclass
      AND (classid, objid, objsubid) IN (('pg_attrdef'::regclass, d.oid, 0), ('pg_class'::regclass, a.attrelid, a.attnum)))";

// Their present names. The tree has ids, but the SQL has names, which after a renaming would fail or stand
// for something else.
constexpr std::string_view kUsedNames = R"(
    ARRAY(SELECT concat((pg_identify_object(refclassid, refobjid, 0)).identity,
                        ARRAY(SELECT enumlabel FROM pg_type t JOIN pg_enum ON enumtypid IN (t.oid, t.typelem)
                              WHERE refclassid = 'pg_type'::regclass AND t.oid = refobjid ORDER BY enumsortorder))
          {} ORDER BY 1),
    ARRAY(SELECT format_type(type, -1) FROM base
          WHERE base.attrelid = a.attrelid AND (base.attnum = a.attnum OR base.attnum = ANY (inputs)) ORDER BY base.attnum))";

// An expression as far as it can be read without a lock, so without its SQL and its inputs.
struct ListedExpression {
  GenerationExpression outline;
  bool runs_foreign_code = false;
};

std::vector<ListedExpression> list_expressions(Connection& connection, const std::vector<std::string>& ids) {
  const Result result =
      connection.run(fmt::format(R"({}
      SELECT a.attrelid, a.attnum, a.attname, a.atttypid, d.xmin, {},
             hashtextextended(concat(d.adbin, a.attname, a.atttypid, a.atttypmod, {},
               ARRAY(SELECT concat(i.attname, i.atttypid, i.attcollation::regcollation) FROM pg_attribute i
                     WHERE i.attrelid = a.attrelid AND i.attnum = ANY (inputs) ORDER BY i.attnum),
               ARRAY(SELECT DISTINCT tree {} ORDER BY 1)), 0),
             EXISTS (SELECT {})
      FROM pg_attribute a JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum, LATERAL (SELECT ARRAY({})) i (inputs)
      WHERE a.attrelid = ANY ($1::oid[]) AND a.attgenerated <> '' AND NOT a.attisdropped ORDER BY 1, 2)",
                                 kBaseTypes, kRunsForeignCode, fmt::format(kUsedNames, kDependencies),
                                 kOtherTrees, kDependencies, kInputNumbers),
                     {db::postgres::array_literal(ids)});
  std::vector<ListedExpression> listed;
  listed.reserve(static_cast<std::size_t>(result.rows()));
  for (int row = 0; row < result.rows(); ++row) {
    listed.push_back({{.relation = result.oid(row, 0),
                       .number = result.oid(row, 1),
                       .name = result.text(row, 2),
                       .type_id = result.oid(row, 3),
                       .signature = result.text(row, 5) + result.text(row, 6),
                       .set_by = result.oid(row, 4),
                       .uses_renamable = result.flag(row, 7)},
                      result.flag(row, 5)});
  }
  return listed;
}

// Printing an expression waits for a migration that holds the table. The log does not say which partition a
// row is in, so the expression must be the same for all, and must not read `tableoid`.
void read_sql(Connection& connection, GenerationExpression& expression) {
  const Result result = connection.run(fmt::format(R"({}
      SELECT format('(%s)::%s', pg_get_expr(d.adbin, d.adrelid), format_type(own.type, own.modifier)),
             i.attnum, i.attname, i.atttypid, format_type(base.type, -1), nullif(i.attcollation, 0)::regcollation, i.attlen = -1
      FROM pg_attribute a JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
      JOIN pg_class c ON c.oid = a.attrelid JOIN base own ON own.attnum = a.attnum
      LEFT JOIN (pg_attribute i JOIN base USING (attrelid, attnum)) ON i.attnum IN ({})
      WHERE a.attrelid = ANY ($1::oid[]) AND a.attnum = $2::int2 AND NOT (c.relkind = 'p' AND d.adbin::text ~ ':varattno -')
        AND NOT EXISTS (SELECT {} AND pg_get_expr(p.adbin, p.adrelid) <> pg_get_expr(d.adbin, d.adrelid))
      ORDER BY i.attnum)",
                                                   kBaseTypes, kInputNumbers, kOtherTrees),
                                       {db::postgres::array_literal({std::to_string(expression.relation)}),
                                        std::to_string(expression.number)});
  for (int row = 0; row < result.rows(); ++row) {
    expression.sql = result.text(row, 0);
    if (result.oid(row, 1) == 0) continue;  // It reads no column.
    expression.inputs.push_back({.number = result.oid(row, 1),
                                 .name = result.text(row, 2),
                                 .type_id = result.oid(row, 3),
                                 .cast = result.text(row, 4),
                                 .collation = result.text(row, 5),
                                 .is_toastable = result.flag(row, 6)});
  }
}

bool reads_generated(const Plan& plan, const std::string& name) {
  const db::ColumnInfo* const column = plan.info.column(name);
  return column != nullptr && column->generated &&
         std::ranges::count(plan.schema.columns, name, &Column::name) > 0;
}

bool holds_rows_of(const Plan& plan, std::uint32_t relation) {
  return relation == plan.info.id || std::ranges::count(plan.info.heir_ids, relation) > 0;
}

// For the generated columns that are read, by the id of their table.
std::map<std::uint32_t, std::vector<ListedExpression>> list_read_expressions(
    Connection& connection, const std::vector<Plan*>& plans) {
  std::multimap<std::uint32_t, const Plan*> by_relation;
  for (const Plan* plan : plans) {
    const auto is_read = [&](const db::ColumnInfo& column) {
      return column.generated && reads_generated(*plan, column.name);
    };
    if (std::ranges::none_of(plan->info.columns, is_read)) continue;
    by_relation.emplace(plan->info.id, plan);
    for (const std::uint32_t heir : plan->info.heir_ids) by_relation.emplace(heir, plan);
  }
  std::map<std::uint32_t, std::vector<ListedExpression>> found;
  std::vector<std::string> ids;
  ids.reserve(by_relation.size());
  for (const auto& [id, plan] : by_relation) ids.push_back(std::to_string(id));
  if (ids.empty()) return found;
  for (const ListedExpression& listed : list_expressions(connection, ids)) {
    for (auto [each, end] = by_relation.equal_range(listed.outline.relation); each != end; ++each) {
      if (reads_generated(*each->second, listed.outline.name)) found[each->second->info.id].push_back(listed);
    }
  }
  return found;
}

bool is_of_same_column(const GenerationExpression& one, const GenerationExpression& other) {
  return one.relation == other.relation && one.number == other.number;
}

bool is_among(const ExpressionList& known, const GenerationExpression& outline) {
  return std::ranges::any_of(known, [&](const GenerationExpression& each) {
    return is_of_same_column(each, outline) && each.ended_by == 0 && each.signature == outline.signature;
  });
}

bool has_unknown(const std::vector<ListedExpression>& listed, const ExpressionList& known) {
  return std::ranges::any_of(listed,
                             [&](const ListedExpression& each) { return !is_among(known, each.outline); });
}

std::vector<Plan*> plans_of(const std::vector<Table*>& tables) {
  std::vector<Plan*> plans;
  plans.reserve(tables.size());
  for (Table* table : tables) plans.push_back(&table->plan);
  return plans;
}

ExpressionList read_new_expressions(Connection& connection, const std::vector<ListedExpression>& listed,
                                    const ExpressionList& known) {
  ExpressionList found;
  for (const ListedExpression& each : listed) {
    if (is_among(known, each.outline)) continue;
    found.push_back(each.outline);
    if (!each.runs_foreign_code) read_sql(connection, found.back());
  }
  return found;
}

// 0 while the column is generated, and once the whole table is gone.
db::postgres::Xid dropped_by(Connection& connection, const GenerationExpression& expression) {
  const Result result = connection.run(
      "SELECT xmin FROM pg_attribute WHERE attrelid = $1::oid AND attnum = $2::int2 AND (attisdropped OR "
      "attgenerated = '')",
      {std::to_string(expression.relation), std::to_string(expression.number)});
  return result.rows() == 0 ? 0 : result.oid(0, 0);
}

std::string expressions_key(const Table& table) {
  return fmt::format("wal/generated/{}", table.schema->table_id);
}

}  // namespace

bool has_outdated_names(const SourceContext& context, const GenerationExpression& expression) {
  if (!expression.uses_renamable) return false;
  const auto is_respelt = [&](const ListedExpression& now) {
    return is_of_same_column(now.outline, expression) && now.outline.set_by == expression.set_by &&
           now.outline.signature != expression.signature;
  };
  return std::ranges::any_of(list_expressions(connection_of(context), {std::to_string(expression.relation)}),
                             is_respelt);
}

void GenerationExpressions::attach(const std::vector<Table*>& tables) {
  Connection& connection = connection_of(context_);
  auto listed = list_read_expressions(connection, plans_of(tables));
  for (Table* table : tables) {
    const std::vector<ListedExpression>& own = listed[table->plan.info.id];
    if (has_unknown(own, known(*table)) && context_.database.is_locked(table->plan.info)) continue;
    update(*table, read_new_expressions(connection, own, known(*table)));
    if (table->phase == Phase::kFollowing && !table->definitions.former) forget_unused(*table);
  }
}

std::set<std::string> GenerationExpressions::column_names(std::uint32_t relation) const {
  const Result result = connection_of(context_).run(
      "SELECT attname FROM pg_attribute WHERE attrelid = $1::oid AND attgenerated <> '' AND NOT attisdropped",
      {std::to_string(relation)});
  std::set<std::string> names;
  for (int row = 0; row < result.rows(); ++row) names.insert(result.text(row, 0));
  return names;
}

std::set<const Table*> GenerationExpressions::with_news(const std::vector<Table*>& tables) {
  auto listed = list_read_expressions(connection_of(context_), plans_of(tables));
  std::set<const Table*> found;
  for (const Table* table : tables) {
    const bool may_have_lost_one = table->definitions.former && !known(*table).empty();
    if (may_have_lost_one || has_unknown(listed[table->plan.info.id], known(*table))) found.insert(table);
  }
  return found;
}

void GenerationExpressions::refresh(Table& table) {
  Connection& connection = connection_of(context_);
  auto listed = list_read_expressions(connection, {&table.plan});
  update(table, read_new_expressions(connection, listed[table.plan.info.id], known(table)));
}

ExpressionList& GenerationExpressions::known(const Table& table) {
  const auto [found, is_new] = by_table_.try_emplace(table.schema->table_id);
  if (is_new)
    found->second =
        decode_list<ExpressionList>(context_.stream.metadata(expressions_key(table)).value_or(""));
  return found->second;
}

void GenerationExpressions::update(Table& table, const ExpressionList& present) {
  ExpressionList& all = known(table);
  bool has_changed = !present.empty();
  for (const GenerationExpression& next : present) {
    // After a rename, it is the same expression in other words.
    std::erase_if(all, [&](const GenerationExpression& each) {
      return is_of_same_column(each, next) && each.set_by == next.set_by;
    });
    for (GenerationExpression& each : all) {
      if (!is_of_same_column(each, next) || each.ended_by != 0) continue;
      each.ended_by = next.set_by;
      table.notice_migration(context_.builder);
    }
    all.push_back(next);
  }
  for (GenerationExpression& each : all) {
    if (each.ended_by != 0 || !table.definitions.former) continue;
    each.ended_by = dropped_by(connection_of(context_), each);
    has_changed = has_changed || each.ended_by != 0;
  }
  if (has_changed) save(table);
}

void GenerationExpressions::forget_unused(Table& table) {
  const auto is_unused = [&](const GenerationExpression& each) {
    return each.ended_by != 0 || !holds_rows_of(table.plan, each.relation) ||
           !reads_generated(table.plan, each.name);
  };
  if (std::erase_if(known(table), is_unused) > 0) save(table);
}

void GenerationExpressions::save(const Table& table) {
  context_.builder.batch().set_metadata(expressions_key(table), encode_list(known(table)));
}

void explain_uncomputed_columns(const SourceContext& context, const std::vector<Plan*>& plans) {
  auto listed = list_read_expressions(connection_of(context), plans);
  for (Plan* plan : plans) {
    for (const ListedExpression& each : listed[plan->info.id]) {
      if (!each.runs_foreign_code || each.outline.relation != plan->info.id) continue;
      plan->notes.push_back(fmt::format(
          "where the log lacks the generated column \"{}\", it is read from the table and may be newer than "
          "its row, because its expression would run another role's code with our privileges; to have it "
          "computed, let a superuser own the functions and types that it uses",
          each.outline.name));
    }
  }
}

}  // namespace tailrace::capture::wal
