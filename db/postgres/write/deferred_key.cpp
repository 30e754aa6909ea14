// Drops a target's primary key for a first load, and builds it again. Each step is a program for the server,
// so that it takes one round trip and one transaction.

#include <fmt/core.h>

#include "base/text.h"
#include "db/postgres/database.h"
#include "db/postgres/key_index.h"
#include "db/postgres/online_ddl.h"

namespace tailrace::db::postgres {
namespace {

// The quoted columns of the constraint `k`.
constexpr std::string_view kConstraintColumns = R"((
    SELECT string_agg(quote_ident(attname), ', ' ORDER BY place)
    FROM unnest(k.conkey) WITH ORDINALITY part (attnum, place)
    JOIN pg_attribute a ON a.attrelid = k.conrelid AND a.attnum = part.attnum))";

// Whether the table `c` is published. Its subscribers need the key, and so does each UPDATE.
constexpr std::string_view kIsPublished = R"((
    EXISTS (SELECT FROM pg_publication) AND EXISTS (
      SELECT FROM pg_publication_tables p
      WHERE p.tablename = c.relname AND p.schemaname = (SELECT nspname FROM pg_namespace WHERE oid = c.relnamespace))))";

// DROP CONSTRAINT itself refuses if a foreign key or a view depends on the key. A crash that loses this
// transaction loses the rows that follow it too. Under temp_file_limit, the key's sort might never finish.
constexpr std::string_view kDropKeys = R"(
    DECLARE one record;
    BEGIN
      SET LOCAL synchronous_commit = off;
      FOR one IN
        SELECT c.oid::regclass AS target, k.conname, {columns} AS columns
        FROM unnest({spaces}::text[], {names}::text[]) wanted (space, name)
        JOIN pg_namespace n ON n.nspname = coalesce(nullif(wanted.space, ''), current_schema())::name
        JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = wanted.name::name
        JOIN pg_constraint k ON k.conrelid = c.oid AND k.contype = 'p'
        JOIN pg_index i ON i.indexrelid = k.conindid JOIN pg_class x ON x.oid = k.conindid
        WHERE c.relkind = 'r' AND c.relreplident = 'd' AND NOT {is_published}
          AND current_setting('temp_file_limit') = '-1'
          AND NOT (c.relispartition OR c.relhassubclass OR c.relhastriggers OR c.relhasrules)
          AND NOT (k.condeferrable OR i.indisclustered) AND i.indnatts = i.indnkeyatts
          AND x.reloptions IS NULL AND x.reltablespace = c.reltablespace
          AND obj_description(k.oid, 'pg_constraint') IS NULL AND obj_description(x.oid, 'pg_class') IS NULL
          AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indexrelid <> x.oid)
          AND NOT EXISTS (
            SELECT FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY (k.conkey) AND NOT (
              (atttypid = ANY ('{{int2, int4, int8, bool, uuid, text, varchar, bytea, date, timestamp, timestamptz}}'::regtype[])
               OR atttypid = ANY ('{{numeric, bpchar}}'::regtype[]) AND atttypmod >= 0)
              AND coalesce((SELECT collisdeterministic FROM pg_collation WHERE oid = attcollation), true)))
      LOOP
        BEGIN
          EXECUTE format('LOCK TABLE ONLY %s NOWAIT', one.target);
          EXECUTE format('ALTER TABLE %s DROP CONSTRAINT %I, ADD CONSTRAINT {marker} CHECK (true OR ROW(%s) IS NULL) NO INHERIT NOT VALID',
                         one.target, one.conname, one.columns);
          EXECUTE format('COMMENT ON CONSTRAINT {marker} ON %s IS %L', one.target, one.conname);
        EXCEPTION WHEN OTHERS THEN NULL;
        END;
      END LOOP;
    END)";

// ADD PRIMARY KEY would keep readers out while it sorts. So the index comes first, and becomes the key under
// a brief lock. The first lock also waits for a build that a killed process has left running. It waits long
// enough for autovacuum to give way.
constexpr std::string_view kBuildKey = R"(
    DECLARE
      target regclass := {id}::oid;
      marker record;
      built name;
      has_key bool;
      wanted text;
      tries int := 0;
    BEGIN
      IF NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = target AND starts_with(conname, '{prefix}')) THEN
        RETURN;
      END IF;
      IF {is_first_try} THEN
        SET LOCAL lock_timeout = '2s';
        EXECUTE format('LOCK TABLE ONLY %s IN SHARE ROW EXCLUSIVE MODE', target);
      END IF;
      SELECT conname, connamespace, obj_description(k.oid, 'pg_constraint') AS key_name, {columns} AS columns
      INTO marker FROM pg_constraint k WHERE conrelid = target AND starts_with(conname, '{prefix}');
      IF NOT FOUND THEN RETURN; END IF;
      has_key := EXISTS (SELECT FROM pg_constraint WHERE conrelid = target AND contype = 'p');
      SELECT relname INTO built FROM pg_index JOIN pg_class c ON c.oid = indexrelid
      WHERE indrelid = target AND starts_with(relname, '{prefix}');
      IF built IS NULL AND NOT has_key THEN
        built := '{prefix}{unique}';
        EXECUTE format('CREATE UNIQUE INDEX %I ON %s (%s)', built, target, marker.columns);
      END IF;
      wanted := coalesce(marker.key_name, 'pkey');
      WHILE EXISTS (SELECT FROM pg_class WHERE relnamespace = marker.connamespace AND relname = wanted::name) LOOP
        tries := tries + 1;
        wanted := left(coalesce(marker.key_name, 'pkey'), CASE WHEN octet_length(marker.key_name) > 58 THEN 14 ELSE 58 END) || tries;
      END LOOP;
      BEGIN
        IF {is_first_try} THEN SET LOCAL lock_timeout = '20ms'; END IF;
        EXECUTE format('ALTER TABLE %s DROP CONSTRAINT %I', target, marker.conname);
        IF NOT has_key THEN
          EXECUTE format('ALTER TABLE %s ADD CONSTRAINT %I PRIMARY KEY USING INDEX %I', target, wanted, built);
        ELSIF built IS NOT NULL THEN
          EXECUTE format('DROP INDEX %s.%I', marker.connamespace::regnamespace, built);
        END IF;
      EXCEPTION WHEN lock_not_available THEN
        IF NOT {is_first_try} THEN RAISE; END IF;
      END;
    END)";

std::string marker_of(std::string_view owner) { return std::string(kDeferredKeyPrefix) + digest(owner, 12); }

std::string select_markers(std::string_view owner) {
  return fmt::format(R"(
      SELECT c.oid, nspname, relname, nspname = current_schema(), conname = '{}'
      FROM pg_constraint JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace
      WHERE contype = 'c' AND starts_with(conname, '{}'))",
                     marker_of(owner), kDeferredKeyPrefix);
}

std::vector<DeferredKey> read_markers(const Result& result) {
  std::vector<DeferredKey> keys;
  keys.reserve(static_cast<std::size_t>(result.rows()));
  for (int row = 0; row < result.rows(); ++row) {
    keys.push_back({.table_id = result.oid(row, 0),
                    .table = {result.text(row, 1), result.text(row, 2)},
                    .in_default_space = result.flag(row, 3),
                    .is_ours = result.flag(row, 4)});
  }
  return keys;
}

// It has no row once the key is complete, and otherwise tells whether every write works.
std::string select_progress(std::uint32_t table_id) {
  return fmt::format(R"(
      SELECT EXISTS (SELECT FROM pg_index JOIN pg_class x ON x.oid = indexrelid WHERE indrelid = c.oid
                     AND (indisprimary OR starts_with(x.relname, '{1}') AND NOT {2}))
      FROM pg_constraint JOIN pg_class c ON c.oid = conrelid WHERE conrelid = {0} AND starts_with(conname, '{1}'))",
                     table_id, kDeferredKeyPrefix, kIsPublished);
}

KeyProgress read_progress(const Result& result) {
  if (result.rows() == 0) return KeyProgress::kComplete;
  return result.flag(0, 0) ? KeyProgress::kIndexed : KeyProgress::kMissing;
}

}  // namespace

std::vector<DeferredKey> Postgres::deferred_keys(std::string_view owner) {
  return read_markers(connection_.run(select_markers(owner)));
}

std::vector<DeferredKey> Postgres::defer_keys(const std::vector<TableName>& tables, std::string_view owner) {
  std::vector<std::string> spaces;
  std::vector<std::string> names;
  for (const TableName& table : tables) {
    spaces.push_back(table.space);
    names.push_back(table.table);
  }
  const std::string program = fmt::format(
      kDropKeys, fmt::arg("columns", kConstraintColumns), fmt::arg("spaces", literal(array_literal(spaces))),
      fmt::arg("names", literal(array_literal(names))), fmt::arg("is_published", kIsPublished),
      fmt::arg("marker", marker_of(owner)));
  try {
    return read_markers(connection_.run(fmt::format("DO {}; {}", literal(program), select_markers(owner))));
  } catch (const Error& error) {  // The role may not use the language, say. The tables load with their keys.
    if (error.fault() == Fault::kTransient) throw;
    return {};
  }
}

KeyProgress Postgres::build_key(std::uint32_t table_id, KeyProgress so_far) {
  const bool is_first_try = so_far != KeyProgress::kIndexed;
  const std::string program =
      "DO " + literal(fmt::format(kBuildKey, fmt::arg("id", table_id), fmt::arg("prefix", kDeferredKeyPrefix),
                                  fmt::arg("is_first_try", is_first_try),
                                  fmt::arg("columns", kConstraintColumns), fmt::arg("unique", random_id())));
  try {
    if (is_first_try) return read_progress(connection_.run(program + "; " + select_progress(table_id)));
    run_online_ddl(*this, {std::to_string(table_id)}, TableLock::kAgainstAll, program);
  } catch (const Error& error) {
    if (has_state(error, "23505")) return KeyProgress::kDuplicates;
    const bool is_locked_out = has_state(error, "55P03") || has_state(error, "40P01") ||
                               std::string_view(error.what()) == table_is_busy().what();
    if (!is_locked_out) throw;
  }
  return read_progress(connection_.run(select_progress(table_id)));
}

void Postgres::remove_duplicates(std::uint32_t table_id) {
  const Result key = connection_.run(fmt::format(
      "SELECT conrelid::regclass, {} FROM pg_constraint k WHERE conrelid = {} AND starts_with(conname, '{}')",
      kConstraintColumns, table_id, kDeferredKeyPrefix));
  if (key.rows() == 0) return;
  execute(fmt::format(R"(
      SET LOCAL lock_timeout = '2s';
      DELETE FROM ONLY {0} WHERE ctid = ANY (array(
        SELECT place FROM (SELECT ctid, row_number() OVER (PARTITION BY {1}) FROM ONLY {0}) rows (place, nth) WHERE nth > 1));
      SET LOCAL lock_timeout = 0)",
                      key.text(0, 0), key.text(0, 1)));
}

}  // namespace tailrace::db::postgres
