#pragma once

#include <map>

#include "db/database.h"
#include "db/mysql/client/connection.h"
#include "db/mysql/grants.h"
#include "db/roles/pipelining.h"
#include "db/roles/value_checking.h"

namespace tailrace::db::mysql {

// MariaDB too.
constexpr std::string_view kEngine = "mysql";

[[nodiscard]] Engine engine();
[[nodiscard]] const Dialect& dialect();

class Mysql final : public Database,
                    public Writing,
                    public Ddl,
                    public Triggering,
                    public ValueChecking,
                    public Pipelining {
 public:
  Mysql(const config::Endpoint& endpoint, Purpose purpose, const std::stop_token& stop);

  [[nodiscard]] Connection& connection() { return connection_; }
  [[nodiscard]] const Address& address() const { return address_; }
  [[nodiscard]] bool is_mariadb() const { return is_mariadb_; }
  [[nodiscard]] const std::string& default_space() const { return default_space_; }
  [[nodiscard]] std::size_t longest_statement() const { return longest_statement_; }
  // How many bytes of rows or keys to put in a statement whose other text has `bytes`.
  [[nodiscard]] std::size_t room_beside(std::size_t bytes) const;
  // As the server stores it: with its database, and in lower case where names are folded.
  [[nodiscard]] TableName resolve(const TableName& name) const;
  [[nodiscard]] Grants grants();
  // Throws if the table's engine has none.
  void check_has_transactions(const TableName& table);
  // Runs a statement that gives up soon if another connection holds its table.
  void execute_impatiently(const std::string& sql, std::chrono::seconds patience);

  std::uint64_t execute(const std::string& sql) override { return connection_.execute(sql); }
  TextRows query(const std::string& sql) override { return connection_.query(sql); }
  void begin() override;
  void commit() override;
  void rollback() override;
  [[nodiscard]] const Dialect& dialect() const override { return mysql::dialect(); }
  std::uint64_t execute_as_user(const std::string& sql) override { return execute(sql); }
  void define(const std::string& sql) override { execute(sql); }
  bool has_utf8() override { return true; }  // Dialect::bytewise() converts to it.
  std::string spell(const Script& script) override;
  bool is_locked(const TableInfo& table) override;
  std::vector<bool> are_locked(TableSpan tables) override;
  std::string name_session() override;
  void end_session(const std::string& name) override;
  void lock(const std::string& name) override;
  void unlock(const std::string& name) override;
  std::vector<std::string> generation_inputs(const TableInfo& table, const ColumnInfo& column) override;
  std::string identify(const TableName& name) override;
  void check_writable(const TableName& name, bool exists) override;
  std::vector<std::string> required_columns(const TableInfo& table) override;

  // In catalog.cpp, foreign_keys.cpp, log_position.cpp, and the files of their own names.
  std::vector<ListedTable> list_tables() override;
  std::vector<TableInfo> describe(const std::vector<TableName>& names) override;
  TableInfo describe_query(const std::string& sql) override;
  void enforce_foreign_keys(bool enforces) override;
  std::vector<ForeignKey> foreign_keys(const TableName& table) override;
  ForeignKeys silent_foreign_keys(const TableName& table) override;
  std::set<TableName> with_silent_foreign_keys(const std::vector<TableName>& tables) override;
  void await_visible(std::string_view tx) override;
  [[nodiscard]] NameRules name_rules() const override;
  std::vector<std::string> types_for(const Schema& schema) override;
  void create_table(const TableName& name, const Schema& schema) override;
  void create_tables(std::span<const NewTable> tables) override;
  std::unique_ptr<TableReader> reader(const TableInfo& table, const Schema& schema) override;
  std::unique_ptr<TableWriter> writer(const TableInfo& table, const Schema& schema) override;
  std::vector<ValueCheck> value_checks(const TableInfo& table, const Schema& rows) override;
  std::unique_ptr<Triggers> triggers(std::string_view owner) override;
  std::unique_ptr<Activity> activity() override;

  // In write/queueing.cpp.
  void queue(const std::string& sql, std::optional<std::uint64_t> rows) override;
  void queue_begin() override;
  void queue_commit() override;
  [[nodiscard]] std::uint64_t position() const override { return connection_.position(); }
  void await() override { connection_.await(); }
  // A writer's statement: queued if queues_writes(), and otherwise awaited.
  void write(std::string sql);
  // Whether the catalog lists the table's triggers for our user, going by the grants at the first call.
  [[nodiscard]] bool sees_triggers_of(const TableName& table);
  // Set once rows that were probably new have met old ones. Such rows are upserted from then on.
  [[nodiscard]] const std::shared_ptr<bool>& has_failed_insert() const { return has_failed_insert_; }

  // In alter/.
  void alter_table(const TableInfo& table, const Schema& schema, const Alteration& change) override;
  void check_alteration(const TableInfo& table, const Schema& schema, const Alteration& change) override;
  std::vector<std::string> view_updates(const TableInfo& table, const Alteration& change) override;
  std::vector<std::string> views_on(const TableInfo& table, const std::string& column) override;
  void index_nulls(const TableInfo& table, const std::vector<std::string>& key,
                   const std::string& column) override;

 private:
  std::vector<TextRows> query_until_error(std::span<const std::string> selects) override;

  Address address_;
  Connection connection_;
  bool is_mariadb_ = false;
  bool folds_names_ = false;
  // From the last with_silent_foreign_keys(). Each is used once, by silent_foreign_keys().
  std::map<TableName, std::string> read_definitions_;
  bool in_transaction_ = false;
  bool is_committing_ = false;
  std::optional<Grants> writer_grants_;
  std::shared_ptr<bool> has_failed_insert_ = std::make_shared<bool>(false);
  std::string default_space_;
  std::size_t longest_statement_ = 0;
};

// The assignments that keep an UPDATE from setting the columns that have ON UPDATE CURRENT_TIMESTAMP.
// Each starts with a comma.
[[nodiscard]] std::string keeping_times(Mysql& database, const TableInfo& table, const std::string& except);

}  // namespace tailrace::db::mysql
