// A row trigger per table, whose function records the keys of changed rows in a delta table.
//
// The function must not fail the application's write. It reads the key inside an exception block, as a
// column may have been renamed. It writes outside that block, where no row costs a subtransaction id.
//
// It runs with our privileges, and anyone may put it on a table: the owner must be able to, for new
// partitions. So it does nothing for any other table, whose types could bring casts of their own.
//
// Unlike a partition, an inheriting table does not get its parent's triggers, so each is given its own.

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "db/postgres/database.h"
#include "db/postgres/online_ddl.h"
#include "db/postgres/types.h"

namespace tailrace::db::postgres {
namespace {

// For an administrator's script. While it waits for a table's lock, the application waits behind it.
constexpr const char* kShortWait = "SET LOCAL lock_timeout = '2s'; ";

// A key that is kept as text must be spelt as in our own connections.
constexpr const char* kSpelling =
    "SET DateStyle = ISO SET IntervalStyle = postgres SET TimeZone = 'UTC' SET extra_float_digits = 3 "
    "SET bytea_output = hex SET lc_monetary = 'C'";

std::string_view noted_type(const ColumnInfo& column) {
  return kind_of(column.base_id) == Kind::kOther ? "text" : builtin_name(column.base_id);
}

std::string heir_array(const TableInfo& table) {
  return fmt::format("{{{}}}", fmt::join(table.heir_ids, ","));
}

class PostgresTriggers final : public Triggers {
 public:
  PostgresTriggers(Postgres& database, std::string_view owner)
      : database_(database), names_(owner), space_(database.activity()->own_space()) {}

  std::string check(const TableInfo& table) override {
    const Result facts = database_.connection().run(fmt::format(R"(
        SELECT pg_has_role(relowner, 'USAGE'), quote_ident(current_user), relowner::regrole,
               (SELECT ftrelid::regclass FROM pg_foreign_table WHERE c.relkind = 'p'
                  AND c.oid IN (SELECT relid::oid FROM pg_partition_ancestors(ftrelid)) LIMIT 1)
        FROM pg_class c WHERE oid = {})",
                                                                table.id));
    if (facts.rows() == 0) throw Error(Fault::kTransient, "the table was dropped just now");
    if (const std::string part = facts.text(0, 3); !part.empty()) {
      throw Error(
          Fault::kOperatorAction,
          fmt::format("its partition {} is a foreign table, whose rows change without our triggers", part),
          R"(use capture = "compare")");
    }
    check_heirs(table);
    if (facts.flag(0, 0) || !creates()) return {};
    throw Error(Fault::kOperatorAction,
                fmt::format("role {} does not own the table, so it could not remove a trigger again",
                            facts.text(0, 1)),
                fmt::format("GRANT {} TO {}", facts.text(0, 2), facts.text(0, 1)));
  }

  Installation install(const TableInfo& table, const Schema& schema) override {
    const TableName name{space_, names_.delta(table.name)};
    const std::string delta = database_.quote_table(name);
    const std::string body = function_body(table, schema, delta);
    Result found = look(table, name, body);
    if (!found.flag(0, 0)) {
      create(table, schema, name, body);
      found = look(table, name, body);
    }
    permit(*database_.activity(), "SELECT, DELETE", name);
    const std::string id = found.text(0, 1);
    Storage storage = database_.activity()->storage({&table});
    std::string marks;
    for (const StoragePart& part : storage[table.name]) marks += part.mark + " ";
    return {.id = id,
            .storage = digest(marks),
            .delta = server_delta(database_, name, schema, id, [delta](const std::string& ids) {
              return fmt::format("DELETE FROM {} WHERE id = ANY ('{{{}}}')", delta, ids);
            })};
  }

  void remove_except(const std::vector<TableName>& tables) override {
    const auto is_stray = names_.is_stray(tables);
    for (const auto& row : database_.query(fmt::format(R"(
        SELECT name, n.nspname
        FROM (SELECT relname, relnamespace FROM pg_class WHERE relkind = 'r'
              UNION SELECT proname, pronamespace FROM pg_proc) o (name, space) JOIN pg_namespace n ON n.oid = space
        WHERE name BETWEEN '{0}' AND '{0}g')",
                                                       names_.prefix()))) {
      if (is_stray(row[0])) remove({row[1], row[0]});
    }
  }

 private:
  Result read_heirs(const TableInfo& table) {
    return database_.connection().run(R"(
        SELECT format('%s.%I', relnamespace::regnamespace, relname), relkind = 'f', pg_has_role(relowner, 'USAGE'),
               quote_ident(current_user), relowner::regrole
        FROM pg_class WHERE oid = ANY ($1::oid[]) ORDER BY oid)",
                                      {heir_array(table)});
  }

  void check_heirs(const TableInfo& table) {
    if (table.heir_ids.empty()) return;
    const Result heirs = read_heirs(table);
    for (int row = 0; row < heirs.rows(); ++row) {
      if (heirs.flag(row, 1)) {
        throw Error(
            Fault::kOperatorAction,
            fmt::format("its inheriting table {} is a foreign table, whose rows change without our triggers",
                        heirs.text(row, 0)),
            R"(use capture = "compare")");
      }
      if (heirs.flag(row, 2) || !creates()) continue;
      throw Error(
          Fault::kOperatorAction,
          fmt::format("role {} does not own its inheriting table {}", heirs.text(row, 3), heirs.text(row, 0)),
          fmt::format("GRANT {} TO {}", heirs.text(row, 4), heirs.text(row, 3)));
    }
  }

  bool is_ours_to_run(const std::string& sql) {
    return may_run({fmt::format("BEGIN; {}{}; COMMIT", kShortWait, sql)});
  }

  void remove(const TableName& name) {
    if (!is_ours_to_run(removal(name))) return;
    const Result found = database_.connection().run(
        "SELECT DISTINCT tgrelid FROM pg_trigger WHERE tgfoid = to_regprocedure($1) AND tgparentid = 0",
        {database_.quote_table(name) + "()"});
    std::vector<std::string> tables;
    tables.reserve(static_cast<std::size_t>(found.rows()));
    for (int row = 0; row < found.rows(); ++row) tables.push_back(found.text(row, 0));
    run_online_ddl(database_, tables, TableLock::kAgainstAll, removal(name));
  }

  [[nodiscard]] std::string removal(const TableName& name) const {
    return fmt::format("DROP FUNCTION IF EXISTS {0}() CASCADE; DROP TABLE IF EXISTS {0}",
                       database_.quote_table(name));
  }

  // Whether all is in place, and the installation's id. A trigger's row gets a new xmin each
  // time that it is switched off or on.
  Result look(const TableInfo& table, const TableName& name, const std::string& body) {
    return database_.connection().run(
        R"(
        WITH RECURSIVE tree AS (
          SELECT unnest($1::oid || $5::oid[]) AS oid
          UNION ALL
          SELECT c.oid FROM tree JOIN pg_inherits i ON i.inhparent = tree.oid JOIN pg_class c ON c.oid = i.inhrelid AND c.relispartition)
        SELECT to_regclass($2) IS NOT NULL AND bool_and(coalesce(t.tgenabled = 'A' AND p.prosrc = $4, false)),
               concat(to_regclass($2)::oid, ' ', md5(string_agg(concat(t.oid, ':', t.xmin, ':', p.xmin), ' ' ORDER BY c.oid)))
        FROM tree JOIN pg_class c USING (oid)
        LEFT JOIN pg_trigger t ON t.tgrelid = c.oid AND t.tgname = $3 LEFT JOIN pg_proc p ON p.oid = t.tgfoid)",
        {std::to_string(table.id), database_.quote_table(name), name.table, body, heir_array(table)});
  }

  [[nodiscard]] std::string function_body(const TableInfo& table, const Schema& schema,
                                          const std::string& delta) const {
    std::string variables;
    std::string reads;
    std::vector<std::string> olds;
    std::vector<std::string> news;
    for (const std::string& name : schema.key_names()) {
      const ColumnInfo& column = *table.column(name);
      for (const auto& [record, list] : {std::pair("OLD", &olds), std::pair("NEW", &news)}) {
        const std::string field = fmt::format("{}.{}", record, database_.quote(name));
        list->push_back(fmt::format("{}_{}", record, list->size()));
        variables += fmt::format("{} {}; ", list->back(), noted_type(column));
        reads += fmt::format("{} := {}; ", list->back(),
                             kind_of(column.base_id) == Kind::kOther ? printed(field) : field);
      }
    }
    return fmt::format(
        R"(
DECLARE {0}
BEGIN
  IF TG_RELID <> {6}{7} AND (pg_partition_root(TG_RELID) = pg_partition_root({6})) IS NOT TRUE THEN RETURN NULL; END IF;
  IF to_regclass({1}) IS NULL THEN RETURN NULL; END IF;
  BEGIN {2}EXCEPTION WHEN OTHERS THEN NULL; END;
  IF TG_OP = 'DELETE' OR TG_OP = 'UPDATE' AND record_image_ne(ROW({4}), ROW({5})) THEN
    INSERT INTO {3} VALUES (DEFAULT, {4});
  END IF;
  IF TG_OP <> 'DELETE' THEN INSERT INTO {3} VALUES (DEFAULT, {5}); END IF;
  RETURN NULL;
END)",
        variables, database_.literal(delta), reads, delta, join(olds), join(news),
        fmt::format("'{}'::oid", table.id),
        table.heir_ids.empty() ? "" : fmt::format(" AND TG_RELID <> ALL ('{}'::oid[])", heir_array(table)));
  }

  // ALWAYS, so that it also fires for rows that a subscription or a restore writes.
  [[nodiscard]] std::string trigger_sql(const TableName& name, const std::string& quoted_table) const {
    return fmt::format(R"(;
        CREATE OR REPLACE TRIGGER {0} AFTER INSERT OR UPDATE OR DELETE ON {1} FOR EACH ROW EXECUTE FUNCTION {2}();
        ALTER TABLE {1} ENABLE ALWAYS TRIGGER {0})",
                       name.table, quoted_table, database_.quote_table(name));
  }

  void create(const TableInfo& table, const Schema& schema, const TableName& name, const std::string& body) {
    std::string columns;
    bool has_text_form = false;
    for (std::size_t at = 0; at < schema.key.size(); ++at) {
      const Column& column = schema.columns[schema.key[at]];
      columns += fmt::format(", k{} {}", at, noted_type(*table.column(column.name)));
      has_text_form = has_text_form || column.type.kind == Kind::kOther;
    }
    std::string sql = fmt::format(R"(
        CREATE TABLE {0} (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY{1});
        CREATE FUNCTION {0}() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp {2} AS {3})",
                                  database_.quote_table(name), columns, has_text_form ? kSpelling : "",
                                  database_.literal(body));
    sql += trigger_sql(name, database_.quote_table(table.name));
    const Result heirs = read_heirs(table);
    for (int row = 0; row < heirs.rows(); ++row) sql += trigger_sql(name, heirs.text(row, 0));
    if (!is_ours_to_run(removal(name) + ";" + sql)) return;
    // Apart, as they take different locks. The scan that follows finds what changes in between.
    remove(name);
    std::vector<std::string> locked = {std::to_string(table.id)};
    for (const std::uint32_t id : table.heir_ids) locked.push_back(std::to_string(id));
    run_online_ddl(database_, locked, TableLock::kAgainstWriters, sql);
  }

  Postgres& database_;
  TriggerNames names_;
  std::string space_;
};

}  // namespace

std::unique_ptr<Triggers> Postgres::triggers(std::string_view owner) {
  return std::make_unique<PostgresTriggers>(*this, owner);
}

}  // namespace tailrace::db::postgres
