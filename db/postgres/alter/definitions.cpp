#include "db/postgres/alter/definitions.h"

#include <fmt/core.h>

namespace tailrace::db::postgres {
namespace {

// What a partition has from its parent is dropped and made with the parent's.
constexpr std::string_view kDefinitions = R"(
    WITH object AS (
      SELECT classid, objid, i.identity, obj_description(objid, classid::regclass::name) AS remark
      FROM (SELECT DISTINCT classid, objid FROM ({}) o) o, pg_identify_object(classid, objid, 0) i),
    switch (state, words) AS (VALUES ('D', 'DISABLE'), ('R', 'ENABLE REPLICA'), ('A', 'ENABLE ALWAYS')),
    defined (rank, kind, identity, remark, dropping, making, validating) AS (
      SELECT 1, 'index', identity, remark, NULL, concat(
          replace(pg_get_indexdef(objid), ' ON ONLY ', ' ON '),
          (SELECT format('; ALTER INDEX %s SET TABLESPACE %I', identity, spcname) FROM pg_tablespace WHERE oid = reltablespace),
          CASE WHEN indisclustered THEN format('; ALTER TABLE %s CLUSTER ON %I', indrelid::regclass, relname) END), NULL
      FROM object JOIN pg_index ON classid = 'pg_class'::regclass AND indexrelid = objid JOIN pg_class c ON c.oid = objid
      WHERE NOT relispartition
      UNION ALL
      SELECT CASE contype WHEN 'f' THEN 3 ELSE 1 END, 'constraint', identity, remark,
          format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname),
          format('ALTER TABLE %s ADD CONSTRAINT %I %s%s', conrelid::regclass, conname, pg_get_constraintdef(objid),
                 CASE WHEN defers THEN ' NOT VALID' END),
          CASE WHEN defers THEN format('ALTER TABLE %s VALIDATE CONSTRAINT %I', conrelid::regclass, conname) END
      FROM object JOIN pg_constraint k ON classid = 'pg_constraint'::regclass AND k.oid = objid
      JOIN pg_class c ON c.oid = conrelid, LATERAL (SELECT contype = 'f' AND convalidated AND relkind = 'r') d (defers)
      WHERE conparentid = 0 AND conislocal AND contype IN ('c', 'f', 'p', 'u', 'x')
      UNION ALL
      SELECT 2, 'statistics', identity, remark, NULL, pg_get_statisticsobjdef(objid), NULL
      FROM object WHERE classid = 'pg_statistic_ext'::regclass
      UNION ALL
      SELECT 2, 'trigger', identity, remark, NULL, concat(pg_get_triggerdef(objid),
          (SELECT format('; ALTER TABLE %s %s TRIGGER %I', tgrelid::regclass, words, tgname) FROM switch WHERE state = tgenabled::text)), NULL
      FROM object JOIN pg_trigger g ON classid = 'pg_trigger'::regclass AND g.oid = objid
      WHERE NOT tgisinternal AND tgparentid = 0
      UNION ALL
      SELECT 2, 'rule', identity, remark, NULL, concat(pg_get_ruledef(objid),
          (SELECT format(' ALTER TABLE %s %s RULE %I', ev_class::regclass, words, rulename) FROM switch WHERE state = ev_enabled::text)), NULL
      FROM object JOIN pg_rewrite r ON classid = 'pg_rewrite'::regclass AND r.oid = objid WHERE rulename <> '_RETURN'
      UNION ALL
      SELECT 2, 'policy', identity, remark, NULL, concat(
          'CREATE POLICY ', identity, CASE WHEN NOT polpermissive THEN ' AS RESTRICTIVE' END, ' FOR ',
          CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE' WHEN 'd' THEN 'DELETE' ELSE 'ALL' END,
          ' TO ', (SELECT string_agg(CASE id WHEN 0 THEN 'PUBLIC' ELSE id::regrole::text END, ', ') FROM unnest(polroles) id),
          ' USING (' || pg_get_expr(polqual, polrelid) || ')', ' WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')'), NULL
      FROM object JOIN pg_policy p ON classid = 'pg_policy'::regclass AND p.oid = objid)
    SELECT kind || ' ' || identity, coalesce(dropping, format('DROP %s %s', upper(kind), identity)),
           concat(making, format('; COMMENT ON %s %s IS ', kind, identity) || quote_literal(remark)), validating
    FROM defined ORDER BY rank, identity)";

constexpr std::string_view kColumnSettings = R"(
    SELECT concat(
        format('COMMENT ON COLUMN %s.%I IS ', attrelid::regclass, attname) || quote_literal(col_description(attrelid, attnum)) || ';',
        (SELECT head || 'SET DEFAULT ' || pg_get_expr(adbin, adrelid) || ';' FROM pg_attrdef
         WHERE adrelid = attrelid AND adnum = attnum AND attgenerated = ''),
        CASE WHEN attstattarget >= 0 THEN head || 'SET STATISTICS ' || attstattarget || ';' END,
        head || 'SET (' || array_to_string(attoptions, ', ') || ');')
    FROM pg_attribute, format('ALTER TABLE %s ALTER %I ', attrelid::regclass, attname) head
    WHERE attrelid = {} AND attnum > 0 AND NOT attisdropped AND {} ORDER BY attnum)";

// A grant that the owner did not give is given as its grantor, so that it goes when that role's right does.
constexpr std::string_view kGrants = R"(
    SELECT concat(CASE WHEN grantor <> relowner THEN format('SET LOCAL ROLE %s;', grantor::regrole) END,
        format('GRANT %s%s ON %s TO %s%s;', privilege_type, CASE WHEN attname <> '' THEN format(' (%I)', attname) END,
               c.oid::regclass, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
               CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END),
        CASE WHEN grantor <> relowner THEN format('SET LOCAL ROLE %I;', current_setting('role')) END)
    FROM pg_class c,
         LATERAL (SELECT ''::name, coalesce(relacl, acldefault('r', relowner))
                  UNION ALL SELECT attname, attacl FROM pg_attribute WHERE attrelid = c.oid AND NOT attisdropped) a (attname, acl),
         aclexplode(acl) WITH ORDINALITY g (grantor, grantee, privilege_type, is_grantable, place)
    WHERE c.oid = {} AND {} ORDER BY attname, place)";

std::string concatenated(const TextRows& rows) {
  std::string all;
  for (const auto& row : rows) all += row[0];
  return all;
}

}  // namespace

std::string users_of(Postgres& database, const TableInfo& table, const std::vector<std::string>& columns) {
  return fmt::format(
      "SELECT classid, objid, objsubid FROM pg_depend JOIN pg_attribute ON attrelid = refobjid AND attnum = "
      "refobjsubid WHERE refclassid = 'pg_class'::regclass AND refobjid = ANY ({}) AND attname = ANY ({})",
      with_partitions(table.id), database.literal(array_literal(columns)));
}

std::vector<Definition> definitions_of(Postgres& database, const std::string& objects) {
  std::vector<Definition> found;
  for (const auto& row : database.query(fmt::format(kDefinitions, objects)))
    found.push_back({row[0], row[1], row[2], row[3]});
  return found;
}

std::string column_settings(Postgres& database, std::uint32_t relation, const std::string& condition) {
  return concatenated(database.query(fmt::format(kColumnSettings, relation, condition)));
}

std::string grants_on(Postgres& database, std::uint32_t relation, const std::string& condition) {
  return concatenated(database.query(fmt::format(kGrants, relation, condition)));
}

void run_for(Postgres& database, const Definition& object, const std::string& sql) {
  try {
    if (!sql.empty()) database.execute(sql);
  } catch (const Error& error) {
    if (error.fault() == Fault::kTransient) throw;
    throw cannot_follow(object.label, error.what(), object.drop, object.create);
  }
}

}  // namespace tailrace::db::postgres
