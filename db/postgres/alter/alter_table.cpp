// Alters a target in one transaction.

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "db/postgres/alter/attempt.h"
#include "db/postgres/alter/conversion.h"
#include "db/postgres/alter/dependents.h"
#include "db/postgres/key_index.h"
#include "db/postgres/type_mapping.h"
#include "model/row_id.h"
#include "model/widening.h"

namespace tailrace::db::postgres {
namespace {

// While a statement waits for a long query, every other query of the table waits for it.
constexpr std::string_view kImpatience = "SET LOCAL lock_timeout = '2s';";

// Users' own queries run here, when a materialized view is refreshed.
constexpr std::string_view kUsualSettings =
    "SET LOCAL enable_hashjoin = DEFAULT; SET LOCAL enable_mergejoin = DEFAULT; "
    "SET LOCAL enable_seqscan = DEFAULT; SET LOCAL row_security = DEFAULT;";

bool is_too_narrow(const Type& present, const std::string& wanted) {
  // An enum or a domain counts as narrower than what stands in for it.
  const Type stand_in = parse_type(present.builtin);
  return present.is_user_defined ? holds_all_of(parse_type(wanted), stand_in)
                                 : should_widen(stand_in, parse_type(wanted));
}

class TableAlterer {
 public:
  TableAlterer(Postgres& database, const TableInfo& table, const Schema& schema, const Alteration& change)
      : database_(database),
        table_(table),
        schema_(schema),
        change_(change),
        name_(database.quote_table(table.name)),
        conversions_(database, table),
        relaxed_(change.relaxed) {
    const std::vector<std::string> types = database.types_for(schema);
    for (std::size_t at = 0; at < types.size(); ++at) wanted_[schema.columns[at].name] = types[at];
    for (const std::string& name : change.widened) {
      if (is_too_narrow(column(name).type, wanted_.at(name))) retyped_[name] = wanted_.at(name);
    }
    for (const Replacement& each : change.replaced) retyped_[each.name] = each.type;
  }

  void check() {
    if (!retyped_.empty() || !change_.renamed.empty() || !change_.added.empty() || change_.has_new_key)
      check_owner();
    const std::map<std::string, std::string> types = types_for_views();
    if (types.empty()) return;
    const Transaction unused(database_);
    database_.execute(std::string(kImpatience));
    check_views(database_, table_, types);
  }

  void run(const std::string& renames) {
    Transaction transaction(database_);
    database_.execute(fmt::format("{}{}", kImpatience, kUsualSettings));
    lock();
    if (!renames.empty()) database_.execute(renames);
    stop_computing();
    std::vector<std::string> names;
    names.reserve(retyped_.size());
    for (const auto& [name, type] : retyped_) names.push_back(name);
    Dependents dependents(database_, table_, change_, names);
    dependents.drop();
    change_columns();
    dependents.restore();
    transaction.commit();
  }

 private:
  void check_owner() {
    const TextRows owners =
        database_.query(fmt::format("SELECT relowner::regrole, quote_ident(current_user) FROM pg_class WHERE "
                                    "oid = {} AND NOT pg_has_role(relowner, 'USAGE')",
                                    table_.id));
    if (owners.empty()) return;
    throw Error(
        Fault::kOperatorAction, fmt::format("the role must be owner of table {}", table_.name.table),
        fmt::format("GRANT {0} TO {1}; or ALTER TABLE {2} OWNER TO {1}", owners[0][0], owners[0][1], name_));
  }

  // By its new name.
  [[nodiscard]] const ColumnInfo& column(const std::string& name) const {
    return *std::ranges::find(table_.columns, name,
                              [&](const ColumnInfo& each) { return change_.new_name(each.name); });
  }

  // By their present names, the columns whose views are made again, and the types that those will see.
  [[nodiscard]] std::map<std::string, std::string> types_for_views() const {
    std::map<std::string, std::string> types;
    for (const auto& [name, type] : retyped_) types[column(name).name] = type;
    for (const Move& move : change_.moved)
      types[move.from] = retyped_.contains(move.to) ? retyped_.at(move.to) : column(move.to).type.declared;
    return types;
  }

  // A query locks a view before what the view reads. In the other order, we could deadlock with it.
  void lock() {
    std::vector<std::string> columns;
    for (const auto& [name, type] : types_for_views()) columns.push_back(name);
    if (columns.empty()) return;
    const std::vector<View> views = views_above(database_, table_, columns);
    for (const View& view : views | std::views::reverse) run_for(database_, view.definition, view.set_owner);
    database_.execute("LOCK TABLE " + name_);
  }

  void alter(const std::vector<std::string>& clauses) {
    if (!clauses.empty()) database_.execute(fmt::format("ALTER TABLE {} {}", name_, join(clauses)));
  }

  void stop_computing() {
    for (const Replacement& each : change_.replaced) {
      if (column(each.name).generated)
        alter({fmt::format("ALTER {} DROP EXPRESSION", database_.quote(each.name))});
    }
  }

  // The expressions of one ALTER all see the row as it was, and no trigger fires for them.
  void change_columns() {
    if (change_.has_new_key) drop_key();
    for (const std::string& name : change_.added)
      clauses_.push_back(fmt::format("ADD {} {}", database_.quote(name), wanted_.at(name)));
    for (const auto& [name, type] : retyped_) retype(name, type);
    relax();
    const bool adds_key = change_.has_new_key && !schema_.key.empty();
    const bool needs_stand_in = adds_key && table_.kind == TableKind::kPartitioned && is_numbered(schema_);
    if (adds_key && !needs_stand_in)
      clauses_.push_back(fmt::format("ADD PRIMARY KEY ({})", database_.quote_all(schema_.key_names())));
    alter(clauses_);
    if (needs_stand_in) add_key_index();
    conversions_.clean_up();
    // A default that the new type cannot hold is left out. We write the column in every row.
    for (const std::string& sql : defaults_) try_statement(database_, sql);
    for (const Move& move : change_.moved) {
      alter({move.drops ? "DROP " + move.parked
                        : fmt::format("RENAME {} TO {}", move.parked, database_.quote(move.from))});
    }
  }

  void drop_key() {
    for (const auto& row : database_.query(fmt::format(
             "SELECT quote_ident(conname) FROM pg_constraint WHERE conrelid = {} AND contype = 'p'",
             table_.id)))
      clauses_.push_back("DROP CONSTRAINT " + row[0]);
    for (const auto& row : database_.query(
             fmt::format("SELECT indexrelid::regclass FROM pg_index JOIN pg_class c ON c.oid = indexrelid "
                         "WHERE indrelid = {} AND starts_with(relname, '{}')",
                         table_.id, kKeyIndexPrefix)))
      database_.execute("DROP INDEX " + row[0]);
  }

  // Like a primary key, it is refused while the table has rows without ids.
  void add_key_index() {
    for (const std::string& name : schema_.key_names())
      alter({fmt::format("ALTER {} SET NOT NULL", database_.quote(name))});
    database_.execute(fmt::format("CREATE INDEX {}{} ON {} ({})", kKeyIndexPrefix, random_id(), name_,
                                  database_.quote_all(schema_.key_names())));
  }

  void retype(const std::string& name, const std::string& type) {
    const ColumnInfo& present = column(name);
    const std::string quoted = database_.quote(name);
    std::string clause = fmt::format("ALTER {} TYPE {}", quoted, type);
    if (!present.collation.empty() && (type == "text" || type.starts_with("character")))
      clause += " COLLATE " + database_.quote(present.collation);
    if (const Replacement* const replacement = change_.replacement(name)) {
      clause += " USING " + new_values(*replacement);
      set_default_aside(name, type);
    } else if (!present.generated) {
      clause += fmt::format(" USING {}::{}", quoted, type);
    } else if (database_.find_table(table_.name).value_or(table_).column(name) == nullptr) {
      return;  // It is computed from another of these columns, and is made again after them.
    }
    clauses_.push_back(clause);
  }

  std::string new_values(const Replacement& each) {
    const ColumnInfo& present = column(each.name);
    const std::string old = database_.quote(each.name);
    if (!each.copy.empty()) {
      const std::string copy = fmt::format("{} ", database_.quote(each.copy));
      alter({"ADD " + copy + present.type.builtin});
      clauses_.push_back(fmt::format("ALTER {0}TYPE {1} USING CASE WHEN {2} THEN {3}::{1} END", copy,
                                     present.type.builtin, each.copied_rows, old));
    }
    std::string value = each.value(
        each.twin.empty() ? "" : conversions_.cast(each.twin, column(each.twin).type.declared, each.type),
        conversions_.exact(old, present.type, each.type));
    const bool is_key = std::ranges::count(schema_.key_names(), each.name) > 0;
    if (each.must_convert || (!present.nullable && !is_key)) {
      const bool loses =
          !database_
               .query(fmt::format("SELECT 1 FROM {} WHERE num_nulls({}) < num_nulls({}) LIMIT 1", name_, old,
                                  value))
               .empty();
      if (loses && each.must_convert) throw inexact_conversion(each);
      if (loses) relaxed_.push_back(each.name);
    }
    return value;
  }

  void set_default_aside(const std::string& name, const std::string& type) {
    const ColumnInfo& present = column(name);
    for (const auto& row : database_.query(fmt::format(
             "SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = {} AND adnum = {}",
             table_.id, present.number))) {
      alter({fmt::format("ALTER {} DROP DEFAULT", database_.quote(name))});
      const std::string value = conversions_.cast(row[0], present.type.declared, type);
      defaults_.push_back(fmt::format("SELECT {0}; ALTER TABLE {1} ALTER {2} SET DEFAULT {0}", value, name_,
                                      database_.quote(name)));
    }
  }

  // An identity column must stay NOT NULL, and fills itself.
  void relax() {
    for (const auto& row : database_.query(fmt::format(
             "SELECT attname FROM pg_attribute WHERE attrelid = {} AND attidentity <> ''", table_.id)))
      std::erase(relaxed_, row[0]);
    for (const std::string& name : relaxed_)
      clauses_.push_back(fmt::format("ALTER {} DROP NOT NULL", database_.quote(name)));
  }

  Postgres& database_;
  const TableInfo& table_;
  const Schema& schema_;
  const Alteration& change_;
  std::string name_;
  Conversions conversions_;
  std::vector<std::string> relaxed_;
  std::map<std::string, std::string> wanted_;  // These two hold types by new name.
  std::map<std::string, std::string> retyped_;
  std::vector<std::string> clauses_;
  std::vector<std::string> defaults_;
};

}  // namespace

void Postgres::alter_table(const TableInfo& table, const Schema& schema, const Alteration& change) {
  TableAlterer(*this, table, schema, change).run(dialect().rename_columns(table.name, change));
}

void Postgres::check_alteration(const TableInfo& table, const Schema& schema, const Alteration& change) {
  TableAlterer(*this, table, schema, change).check();
}

// The name is random because a table that was renamed keeps its index, and names are unique in a schema.
void Postgres::index_nulls(const TableInfo& table, const std::vector<std::string>& key,
                           const std::string& column) {
  const auto select = [&](TableSpan tables) {
    return fmt::format(R"(
        SELECT place, indexrelid, attname FROM {} JOIN pg_index ON indrelid = id
        JOIN pg_attribute ON attrelid = id AND attnum = ANY (indkey)
        WHERE starts_with((SELECT relname FROM pg_class WHERE oid = indexrelid), {}))",
                       wanted_tables(tables), literal(kNullsIndexPrefix));
  };
  const auto has_index = [&] {
    std::map<std::string, std::size_t> key_columns;  // By index.
    for (const auto& row : cache().ask_all(table, "nulls index", select)) {
      if (std::ranges::count(key, row[1]) > 0 && ++key_columns[row[0]] == key.size()) return true;
    }
    return false;
  };
  // Another shard may have made it since the cache has asked.
  if (has_index() || (cache().forget(table.name) && has_index())) return;
  execute(fmt::format("{} {}", kImpatience, nulls_index_sql(table.name, key, column)));
}

}  // namespace tailrace::db::postgres
