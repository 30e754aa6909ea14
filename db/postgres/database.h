#pragma once

#include "db/database.h"
#include "db/postgres/connection.h"
#include "db/postgres/pipeline.h"
#include "db/roles/enum_types.h"
#include "db/roles/key_deferring.h"
#include "db/roles/pipelining.h"
#include "db/roles/value_checking.h"

namespace tailrace::db::postgres {

constexpr std::string_view kEngine = "postgresql";

[[nodiscard]] Engine engine();
[[nodiscard]] const Dialect& dialect();

class Postgres final : public Database,
                       public Writing,
                       public Pipelining,
                       public Ddl,
                       public Triggering,
                       public KeyDeferring,
                       public ValueChecking,
                       public EnumTypes {
 public:
  Postgres(const config::Endpoint& endpoint, Purpose purpose, const std::stop_token& stop);

  [[nodiscard]] Connection& connection() { return connection_; }

  std::uint64_t execute(const std::string& sql) override { return connection_.run(sql).changed_rows(); }
  std::uint64_t execute_as_user(const std::string& sql) override;
  TextRows query(const std::string& sql) override;
  void define(const std::string& sql) override;
  void begin() override { execute("BEGIN"); }
  void rollback() override;
  [[nodiscard]] const Dialect& dialect() const override { return postgres::dialect(); }
  bool has_utf8() override { return query("SHOW server_encoding")[0][0] == "UTF8"; }
  bool is_locked(const TableInfo& table) override;
  std::vector<bool> are_locked(TableSpan tables) override;
  std::string name_session() override;
  void end_session(const std::string& name) override;
  void lock(const std::string& name) override;
  void unlock(const std::string& name) override;
  std::vector<std::string> generation_inputs(const TableInfo& table, const ColumnInfo& column) override;
  std::string identify(const TableName& name) override;
  std::string identity() override;
  void await_visible(std::string_view tx) override;
  std::vector<std::string> required_columns(const TableInfo& table) override;
  [[nodiscard]] NameRules name_rules() const override;
  std::vector<std::string> types_for(const Schema& schema) override;

  // In create_table.cpp.
  void create_table(const TableName& name, const Schema& schema) override;
  void create_tables(std::span<const NewTable> tables) override;

  // In pipeline.cpp.
  void queue(const std::string& sql, std::optional<std::uint64_t> rows) override;
  void queue_begin() override;
  void queue_commit() override;
  [[nodiscard]] std::uint64_t position() const override;
  void await() override;
  // A count that the writers of one table share.
  [[nodiscard]] std::uint64_t& new_rows(std::uint32_t table_id) { return new_rows_[table_id]; }

  // In foreign_keys.cpp.
  void enforce_foreign_keys(bool enforces) override;
  std::vector<ForeignKey> foreign_keys(const TableName& table) override;
  void check_deferred() override { execute("SET CONSTRAINTS ALL IMMEDIATE"); }
  [[nodiscard]] bool enforces_foreign_keys() const { return enforces_foreign_keys_; }

  // In write/deferred_key.cpp.
  std::vector<DeferredKey> deferred_keys(std::string_view owner) override;
  std::vector<DeferredKey> defer_keys(const std::vector<TableName>& tables, std::string_view owner) override;
  KeyProgress build_key(std::uint32_t table_id, KeyProgress so_far) override;
  void remove_duplicates(std::uint32_t table_id) override;

  // In user_types.cpp.
  std::optional<EnumType> enum_under(const Type& type) override;
  void add_labels(const EnumType& type, const std::vector<std::string>& labels) override;
  // How this database spells a type of PostGIS, such as geometry(Point,4326). Nothing if it has no such type.
  std::optional<std::string> spatial_type(std::string_view spelling);

  // In alter/.
  void alter_table(const TableInfo& table, const Schema& schema, const Alteration& change) override;
  void check_alteration(const TableInfo& table, const Schema& schema, const Alteration& change) override;
  std::vector<std::string> views_on(const TableInfo& table, const std::string& column) override;
  void index_nulls(const TableInfo& table, const std::vector<std::string>& key,
                   const std::string& column) override;

  // In catalog.cpp, and in the files of their own names.
  std::vector<ListedTable> list_tables() override;
  std::vector<TableInfo> describe(const std::vector<TableName>& names) override;
  TableInfo describe_query(const std::string& sql) override;
  void check_writable(const TableName& name, bool exists) override;
  std::unique_ptr<TableReader> reader(const TableInfo& table, const Schema& schema) override;
  std::unique_ptr<TableWriter> writer(const TableInfo& table, const Schema& schema) override;
  std::vector<ValueCheck> value_checks(const TableInfo& table, const Schema& rows) override;
  std::unique_ptr<Triggers> triggers(std::string_view owner) override;
  std::unique_ptr<Activity> activity() override;

 private:
  std::vector<TextRows> query_until_error(std::span<const std::string> selects) override;

  Connection connection_;
  Pipeline pipeline_{connection_};
  std::map<std::uint32_t, std::uint64_t> new_rows_;
  bool enforces_foreign_keys_ = false;
  bool has_left_replica_ = false;
  std::optional<bool> starts_as_replica_;
};

// SQL that is true if the row `held` of pg_locks is about the table with the id $1, or one that inherits from
// it.
constexpr std::string_view kLockIsOnTable =
    "held.database = (SELECT oid FROM pg_database WHERE datname = current_database()) AND "
    "held.relation IN (WITH RECURSIVE below (id) AS (SELECT $1::oid UNION SELECT inhrelid FROM pg_inherits "
    "JOIN below ON inhparent = id) SELECT id FROM below)";

// What identify() and check_writable() ask of the session. It is one query so that it takes one round trip.
constexpr const char* kSessionFacts = R"(
    SELECT (pg_postmaster_start_time(), current_database()), current_schema(), quote_ident(session_user),
           pg_is_in_recovery(), current_setting('transaction_read_only')::bool)";

// For CatalogCache::ask_all(): a FROM item with the `place` and the `id` of each table, and in `parts` the
// ids of itself and of its partitions. It locks none of them.
[[nodiscard]] std::string wanted_tables(TableSpan tables);
// A FROM item that adds `parts` for the table with this id.
[[nodiscard]] std::string lateral_parts(std::string_view id);

// The statement that creates the index of index_nulls().
[[nodiscard]] std::string nulls_index_sql(const TableName& table, const std::vector<std::string>& key,
                                          const std::string& column);

// SQL for an array of the ids of a table and of all its partitions.
[[nodiscard]] std::string with_partitions(std::uint32_t table_id);

// Throws for a name that the server would cut short without an error.
void check_name_length(const std::string& name);

// Whether the server raised the error with this SQLSTATE.
[[nodiscard]] bool has_state(const Error& error, std::string_view state);

// Whether the server could not convert some text between its encoding and UTF-8.
[[nodiscard]] bool is_about_encoding(const Error& error);

// SQL for the text that the type of `expression` prints. A cast to text differs for some types.
[[nodiscard]] std::string printed(std::string_view expression);

}  // namespace tailrace::db::postgres
