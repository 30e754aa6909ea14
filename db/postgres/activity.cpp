#include <fmt/core.h>

#include "db/postgres/database.h"

namespace tailrace::db::postgres {
namespace {

class PostgresActivity final : public Activity {
 public:
  explicit PostgresActivity(Connection& connection) : connection_(connection) {}

  std::string grant_to_read(const TableName& table, const std::vector<std::string>& columns) override {
    if (!guarded_) {
      guarded_ = names(R"(
          SELECT relname FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'f')
            AND (relrowsecurity OR NOT (has_table_privilege(oid, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE'))))");
    }
    if (!guarded_->contains(table.table)) return {};
    const Result grants = connection_.run(R"(
        SELECT concat_ws('; ',
          CASE WHEN NOT has_schema_privilege(n.oid, 'USAGE')
            THEN format('GRANT USAGE ON SCHEMA %I TO %I', nspname, current_user) END,
          CASE WHEN EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attname = ANY ($3::name[])
                                                       AND NOT has_column_privilege(c.oid, attnum, 'SELECT'))
            THEN format('GRANT SELECT ON %I.%I TO %I', nspname, relname, current_user) END,
          CASE WHEN row_security_active(c.oid) THEN format('ALTER ROLE %I BYPASSRLS', current_user) END)
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1 AND relname = $2)",
                                          {table.space, table.table, array_literal(columns)});
    return grants.rows() == 0 ? "" : grants.text(0, 0);
  }

  std::string grant(std::string_view privileges, const TableName& table) override {
    return connection_
        .run("SELECT format('GRANT %s ON %I.%I TO %I', $1::text, $2::text, $3::text, current_user)",
             {std::string(privileges), table.space, table.table})
        .text(0, 0);
  }

  std::string own_space() override { return connection_.run("SELECT current_schema()").text(0, 0); }

  // A limit of -1 is none, and least() passes over NULL.
  ConnectionRoom connection_room() override {
    const Result room = connection_.run(R"(
        SELECT least(
          current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int
            - coalesce(current_setting('reserved_connections', true)::int, 0) - count(*),
          (SELECT nullif(rolconnlimit, -1) FROM pg_roles WHERE rolname = session_user)
            - count(*) FILTER (WHERE usename = session_user),
          (SELECT nullif(datconnlimit, -1) FROM pg_database WHERE datname = current_database())
            - count(*) FILTER (WHERE datname = current_database()))
        FROM pg_stat_activity WHERE datid IS NOT NULL)");
    return {.free = room.number(0, 0), .is_pooled = connection_.is_pooled()};
  }

  CursorFacts cursor_facts(const TableInfo& table, const ColumnInfo& column) override {
    const Result facts = connection_.run(R"(
        WITH def AS (SELECT oid, pg_get_expr(adbin, 0) AS sql FROM pg_attrdef WHERE adrelid = $1::oid AND adnum = $2::int2),
        counter AS (
          SELECT seqcache FROM pg_sequence WHERE seqrelid IN (
            SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND refobjid = $1::oid AND refobjsubid = $2::int2
            UNION SELECT refobjid FROM pg_depend JOIN def ON def.oid = objid WHERE classid = 'pg_attrdef'::regclass))
        SELECT EXISTS (SELECT FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid JOIN pg_am m ON m.oid = c.relam
                       WHERE indrelid = $1::oid AND indkey[0] = $2::int2 AND indisvalid AND indpred IS NULL AND amname = 'btree'),
               EXISTS (SELECT FROM counter) OR EXISTS (SELECT FROM def WHERE sql ~* 'now\(|timestamp\(|(current_|local)timestamp|current_date'),
               EXISTS (SELECT FROM counter WHERE seqcache > 1))",
                                         {std::to_string(table.id), std::to_string(column.number)});
    return {.indexed = facts.flag(0, 0), .by_server = facts.flag(0, 1), .cached = facts.flag(0, 2)};
  }

  ServerClock clock() override {
    const Result now = connection_.run(R"(
        SELECT (extract(epoch FROM now()) * 1000000)::bigint,
               min(extract(epoch FROM (at AT TIME ZONE reset_val) - (at AT TIME ZONE 'UTC')) * 1000000)::bigint
        FROM pg_settings, (VALUES (now()), (now() + '2 hours')) soon (at) WHERE name = 'TimeZone')");
    return {.now = kUnixEpoch + now.number(0, 0), .offset = now.number(0, 1)};
  }

  Instant started_at() override {
    return kUnixEpoch +
           connection_.run("SELECT (extract(epoch FROM pg_postmaster_start_time()) * 1000000)::bigint")
               .number(0, 0);
  }

  std::string blind_spot() override {
    return connection_.run("SELECT pg_is_in_recovery()").flag(0, 0)
               ? "a standby does not see the open transactions of its primary; connect to the primary"
               : "";
  }

  // A snapshot would leave out a transaction that has fixed now() but not yet written. Every role sees the
  // virtual ids. The start times also cover the transactions of one query string, which share their now().
  std::optional<OpenWork> open_work() override {
    return OpenWork{names(R"(
        SELECT name FROM pg_stat_activity a
        LEFT JOIN pg_locks l ON l.pid = a.pid AND l.locktype = 'virtualxid' AND l.mode = 'ExclusiveLock',
        LATERAL (VALUES (l.virtualxid), (CASE WHEN a.state <> 'idle' THEN a.pid || '@' || coalesce(a.xact_start, a.query_start) END)) v (name)
        WHERE name IS NOT NULL AND a.datname = current_database() AND a.pid <> pg_backend_pid() AND a.usesysid IS NOT NULL
          AND a.backend_type IS DISTINCT FROM 'walsender')"),
                    names("SELECT transaction FROM pg_prepared_xacts WHERE database = current_database()")};
  }

  Storage storage(const std::vector<const TableInfo*>& tables) override {
    std::map<std::uint32_t, TableName> by_id;
    std::vector<std::string> ids;
    std::vector<std::string> heirs;
    for (const TableInfo* table : tables) {
      by_id[table->id] = table->name;
      ids.push_back(std::to_string(table->id));
      for (const std::uint32_t heir : table->heir_ids) heirs.push_back(fmt::format("{} {}", table->id, heir));
    }
    // The row in pg_inherits is new after each ATTACH PARTITION or INHERIT, and the file after a TRUNCATE or
    // a rewrite. A crash empties an unlogged table in its file, and resets the statistics. The labels of
    // enums and the attributes of composite types count also within other types.
    const Result parts = connection_.run(R"(
        WITH RECURSIVE tree AS (
          SELECT oid AS root, oid, '' AS path FROM pg_class WHERE oid = ANY ($1::oid[])
          UNION ALL
          SELECT root, c.oid, path || '/' || i.xmin::text
          FROM tree JOIN pg_inherits i ON i.inhparent = tree.oid JOIN pg_class c ON c.oid = i.inhrelid
          WHERE c.relispartition OR concat(root, ' ', c.oid) = ANY ($2::text[])),
        used AS (
          SELECT attrelid, atttypid AS type FROM pg_attribute WHERE attrelid = ANY ($1::oid[]) AND atttypid >= 16384
          UNION
          SELECT used.attrelid, part.type FROM used JOIN pg_type t ON t.oid = used.type, LATERAL (
            SELECT greatest(t.typbasetype, t.typelem)
            UNION ALL SELECT a.atttypid FROM pg_attribute a WHERE a.attrelid = t.typrelid
            UNION ALL SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid)) part (type)
          WHERE part.type >= 16384)
        SELECT root, concat(c.oid, ':', c.relfilenode, path, (SELECT stats_reset FROM pg_stat_archiver WHERE c.relpersistence = 'u')),
               false, c.oid = c.relfilenode, c.oid
        FROM tree JOIN pg_class c USING (oid) WHERE c.relkind <> 'p'
        UNION ALL
        SELECT attrelid, concat(e.oid, '=', e.enumlabel), true, false, e.oid FROM used JOIN pg_enum e ON e.enumtypid = type
        UNION ALL
        SELECT used.attrelid, concat(t.oid, '.', a.attnum), false, false, t.oid
        FROM used JOIN pg_type t ON t.oid = type JOIN pg_attribute a ON a.attrelid = t.typrelid AND a.attnum > 0 AND NOT a.attisdropped
        ORDER BY 1, 2)",
                                         {array_literal(ids), array_literal(heirs)});
    Storage found;
    for (int row = 0; row < parts.rows(); ++row) {
      StoragePart& part =
          found[by_id[parts.oid(row, 0)]].emplace_back(StoragePart{.mark = parts.text(row, 1)});
      if (parts.flag(row, 2)) part.is_unused = [] { return true; };
      if (parts.flag(row, 3))
        part.is_unused = std::bind_front(has_no_pages, std::ref(connection_), parts.text(row, 4));
    }
    return found;
  }

  // Another session's temporary table cannot be read.
  std::vector<Heir> heirs() override {
    const Result result = connection_.run(R"(
        SELECT i.inhparent, c.oid, n.nspname, c.relname, n.nspname = current_schema(), c.relkind = 'r'
        FROM pg_inherits i JOIN pg_class c ON c.oid = i.inhrelid JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE c.relkind IN ('r', 'f') AND NOT c.relispartition AND c.relpersistence <> 't')");
    std::vector<Heir> found;
    found.reserve(static_cast<std::size_t>(result.rows()));
    for (int row = 0; row < result.rows(); ++row) {
      found.push_back({.parent_id = result.oid(row, 0),
                       .id = result.oid(row, 1),
                       .name = {result.text(row, 2), result.text(row, 3)},
                       .in_default_space = result.flag(row, 4),
                       .ordinary = result.flag(row, 5)});
    }
    return found;
  }

 private:
  static bool has_no_pages(Connection& connection, const std::string& id) {
    return connection.run("SELECT pg_relation_size($1::oid) = 0", {id}).flag(0, 0);
  }

  std::set<std::string> names(const std::string& query) {
    const Result result = connection_.run(query);
    std::set<std::string> found;
    for (int row = 0; row < result.rows(); ++row) found.insert(result.text(row, 0));
    return found;
  }

  Connection& connection_;
  std::optional<std::set<std::string>> guarded_;  // The bare names of tables that may not be read whole.
};

}  // namespace

std::unique_ptr<Activity> Postgres::activity() { return std::make_unique<PostgresActivity>(connection_); }

}  // namespace tailrace::db::postgres
