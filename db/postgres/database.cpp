#include "db/postgres/database.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/text.h"
#include "db/metadata_table.h"
#include "db/postgres/snapshot.h"
#include "db/postgres/type_mapping.h"
#include "db/postgres/types.h"
#include "db/spelt_values.h"

namespace tailrace::db::postgres {
namespace {

constexpr int kOldestVersion = 14;
constexpr std::size_t kLongestName = 63;

// By default, a schema with the role's name comes first on the search path. A source may have such a schema.
// Once we have made it for its tables, it must not hide our offsets, or the targets in the schema after it.
constexpr const char* kKeepDefaultSchema = R"(
    SELECT regexp_replace(current_setting('search_path'), '^"\$user", *(.+)', '\1, "$user"')
    WHERE current_schema() <> current_user OR EXISTS (
      SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
      WHERE c.oid = to_regclass($1) AND nspname <> current_user AND pg_get_userbyid(relowner) = current_user))";

void set_planner(Connection& connection, const std::optional<std::string>& value) {
  connection.set({{"enable_hashjoin", value}, {"enable_mergejoin", value}, {"enable_seqscan", value}});
}

// With pglz, compressing a large value takes the server several times as long as storing it. A method that
// somebody has chosen, for the server, the role or a column, stays.
void prefer_lz4(Connection& connection) {
  constexpr const char* kIsUnchosen = R"(
      SELECT FROM pg_catalog.pg_settings
      WHERE name = 'default_toast_compression' AND source = 'default' AND 'lz4' = ANY (enumvals))";
  if (connection.run(kIsUnchosen).rows() > 0) connection.set({{"default_toast_compression", "lz4"}});
}

bool is_system_column(std::string_view name) {
  constexpr std::array<std::string_view, 6> kTaken = {"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"};
  return std::ranges::count(kTaken, name) > 0;
}

void check_column_name(const std::string& name) {
  check_name_length(name);
  if (!is_system_column(name)) return;
  throw Error(Fault::kOperatorAction,
              fmt::format(R"(PostgreSQL keeps the column name "{}" for itself)", name),
              "give the column another name");
}

std::string type_for(Postgres& database, const Schema& schema, const Type& type) {
  if (is_stored_geometry(type)) return database.spatial_type("geometry").value_or("bytea");
  if (schema.engine != kEngine && !type.is_computed) return std::string(widest_type(type.kind));
  if (type.element && type.declared == "text")
    return stand_in(type);  // A loader is not told the array's name.
  const bool is_known = !type.is_user_defined ||
                        database.cache().ask(fmt::format("SELECT to_regtype({}) IS NOT NULL",
                                                         database.literal(type.declared)))[0][0] == "t";
  return is_known ? type.declared : database.spatial_type(type.declared).value_or(stand_in(type));
}

TextRows text_rows(const Result& result) {
  TextRows rows;
  for (int row = 0; row < result.rows(); ++row) {
    rows.emplace_back();
    for (int column = 0; column < result.columns(); ++column) rows.back().push_back(result.text(row, column));
  }
  return rows;
}

std::string numbered_ids(TableSpan tables) {
  std::string ids;
  for (const TableInfo* table : tables) ids += fmt::format("{}{}", ids.empty() ? "" : ",", table->id);
  return fmt::format("unnest('{{{}}}'::oid[]) WITH ORDINALITY wanted (id, place)", ids);
}

std::string select_required_columns(TableSpan tables) {
  constexpr int kBeforeEachInsert = 7;
  return fmt::format(R"(
      SELECT place, attname FROM {0} JOIN pg_attribute ON attrelid = id JOIN pg_type y ON y.oid = atttypid
      WHERE attnum > 0 AND (attnotnull OR typnotnull)
        AND NOT atthasdef AND attidentity = '' AND typdefault IS NULL
        AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = ANY (parts) AND tgtype & {1} = {1})
      ORDER BY attnum)",
                     wanted_tables(tables), kBeforeEachInsert);
}

}  // namespace

Engine engine() {
  return {.spec = {.name = kEngine,
                   .schemes = {"postgresql", "postgres"},
                   .options = {config::password_file_option()}},
          .roles = Roles::of<Postgres>(),
          .dialect = &dialect(),
          .dialect_names = {kEngine},
          .spaces = Spaces::kSchemas,
          .connect = [](const config::Endpoint& endpoint, Purpose purpose, const std::stop_token& stop)
              -> std::unique_ptr<Database> { return std::make_unique<Postgres>(endpoint, purpose, stop); },
          .most_columns = 1600,
          .parse_type = parse_type,
          .instant_type = "timestamp with time zone",
          .database_in = database_in};
}

Postgres::Postgres(const config::Endpoint& endpoint, Purpose purpose, const std::stop_token& stop)
    : connection_(endpoint, Connection::Mode::kSql, stop) {
  if (const int version = connection_.server_version() / 10000; version < kOldestVersion) {
    throw Error(Fault::kOperatorAction, fmt::format("the server is PostgreSQL {}", version),
                fmt::format("use PostgreSQL {} or later", kOldestVersion));
  }
  if (purpose != Purpose::kSource) {
    const Result path = connection_.run(kKeepDefaultSchema, {MetadataRows::table().table});
    if (path.rows() > 0) connection_.set({{"search_path", path.text(0, 0)}});
  }
  if (purpose != Purpose::kTarget) return;
  // Each batch of sorted keys should be looked up in the index. Left alone, the planner scans the table.
  set_planner(connection_, "off");
  prefer_lz4(connection_);
}

std::uint64_t Postgres::execute_as_user(const std::string& sql) {
  connection_.expect_session_state();
  set_planner(connection_, std::nullopt);
  const std::uint64_t rows = execute(sql);
  set_planner(connection_, "off");
  return rows;
}

TextRows Postgres::query(const std::string& sql) { return text_rows(connection_.run(sql)); }

// An error would end the caller's transaction, so within one each is left to query().
std::vector<TextRows> Postgres::query_until_error(std::span<const std::string> selects) {
  std::vector<TextRows> results;
  if (connection_.in_transaction()) return results;
  for (const Result& result : connection_.select_each(selects)) results.push_back(text_rows(result));
  return results;
}

void Postgres::define(const std::string& sql) {
  execute("SELECT pg_advisory_xact_lock(hashtext('tailrace')); " + sql);
}

std::string Postgres::name_session() {
  if (connection_.is_pooled()) return {};  // Ending that session later could end another client's.
  return query(
      fmt::format("SELECT {} FROM pg_stat_activity WHERE pid = pg_backend_pid()", kSessionName))[0][0];
}

void Postgres::end_session(const std::string& name) {
  connection_.run(
      fmt::format(
          "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {} = $1 AND usename = current_user",
          kSessionName),
      {name});
}

void Postgres::lock(const std::string& name) { connection_.lock(name); }

void Postgres::unlock(const std::string& name) { connection_.unlock(name); }

void Postgres::rollback() {
  pipeline_.abandon();
  if (connection_.in_transaction()) execute("ROLLBACK");
}

bool Postgres::is_locked(const TableInfo& table) {
  const std::string query =
      fmt::format("SELECT FROM pg_locks held WHERE mode = 'AccessExclusiveLock' AND {}", kLockIsOnTable);
  return connection_.run(query, {std::to_string(table.id)}).rows() > 0;
}

// A lock on a table that inherits counts for its ancestors.
std::vector<bool> Postgres::are_locked(TableSpan tables) {
  const Result result = connection_.run(R"(
      WITH RECURSIVE above (id) AS (
        SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND relation IS NOT NULL
          AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
        UNION SELECT inhparent FROM pg_inherits JOIN above ON inhrelid = id)
      SELECT id FROM above)");
  std::set<std::uint32_t> ids;
  for (int row = 0; row < result.rows(); ++row) ids.insert(result.oid(row, 0));
  std::vector<bool> locked;
  locked.reserve(tables.size());
  for (const TableInfo* table : tables) locked.push_back(ids.contains(table->id));
  return locked;
}

// The start time tells servers apart however their URLs are spelt, and needs no privilege.
std::string Postgres::identify(const TableName& name) {
  const std::vector<std::string> facts = cache().ask(kSessionFacts)[0];
  return facts[0] + quote_table({name.space.empty() ? facts[1] : name.space, name.table});
}

std::string Postgres::identity() {
  return connection_
      .run(
          "SELECT (system_identifier, oid) FROM pg_control_system(), pg_database WHERE datname = "
          "current_database()")
      .text(0, 0);
}

void Postgres::await_visible(std::string_view tx) {
  const std::optional<Xid> xid = parse_number<Xid>(tx);
  while (xid && !Snapshot::take(connection_).has_ended(*xid)) pause_for(Duration(10), connection_.stop());
}

std::vector<std::string> Postgres::required_columns(const TableInfo& table) {
  std::vector<std::string> names;
  for (const auto& row : cache().ask_all(table, "required columns", select_required_columns))
    names.push_back(row[0]);
  return names;
}

NameRules Postgres::name_rules() const {
  return {.allows = [](std::string_view name) { return name.size() <= kLongestName; },
          .reserves_column = is_system_column};
}

std::vector<std::string> Postgres::types_for(const Schema& schema) {
  std::vector<std::string> types;
  for (const Column& column : schema.columns) {
    check_column_name(column.name);
    types.push_back(type_for(*this, schema, column.type));
  }
  return types;
}

std::string wanted_tables(TableSpan tables) {
  return fmt::format("{} CROSS JOIN {}", numbered_ids(tables), lateral_parts("wanted.id"));
}

// OFFSET keeps the planner from computing the array again for each of its uses.
std::string lateral_parts(std::string_view id) {
  return fmt::format(R"(LATERAL (SELECT array(
      WITH RECURSIVE below (part) AS (
        SELECT {} UNION ALL SELECT inhrelid FROM below JOIN pg_inherits ON inhparent = part
        WHERE (SELECT relispartition FROM pg_class WHERE oid = inhrelid))
      SELECT part FROM below) OFFSET 0) tree (parts))",
                     id);
}

std::string nulls_index_sql(const TableName& table, const std::vector<std::string>& key,
                            const std::string& column) {
  return fmt::format("CREATE INDEX {}{} ON {} ({}) WHERE {} IS NULL", kNullsIndexPrefix, random_id(),
                     dialect().quote_table(table), dialect().quote_all(key), dialect().quote(column));
}

std::string with_partitions(std::uint32_t table_id) {
  return fmt::format("array(SELECT relid::oid FROM pg_partition_tree({0}::oid)) || {0}::oid", table_id);
}

void check_name_length(const std::string& name) {
  if (name.size() <= kLongestName) return;
  throw Error(Fault::kOperatorAction,
              fmt::format("the name \"{}\" is longer than PostgreSQL's {} bytes", name, kLongestName),
              "choose a shorter target, or exclude the column");
}

bool has_state(const Error& error, std::string_view state) {
  return std::string_view(error.what()).ends_with(fmt::format("(SQLSTATE {})", state));
}

bool is_about_encoding(const Error& error) { return has_state(error, "22021") || has_state(error, "22P05"); }

std::string printed(std::string_view expression) {
  return fmt::format("CASE WHEN num_nulls({0}) = 0 THEN format('%s', {0}) END", expression);
}

}  // namespace tailrace::db::postgres
