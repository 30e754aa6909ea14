#pragma once

#include <filesystem>

#include "db/database.h"
#include "db/roles/value_checking.h"

struct sqlite3;
struct sqlite3_stmt;

namespace tailrace::db::sqlite {

constexpr std::string_view kEngine = "sqlite";

[[nodiscard]] Engine engine();
[[nodiscard]] const Dialect& dialect();

class Sqlite final : public Database, public Writing, public Ddl, public Triggering, public ValueChecking {
 public:
  // An empty path gives a scratch database, which spills into a file that has no name.
  Sqlite(const std::filesystem::path& path, Purpose purpose, std::stop_token stop);

  [[nodiscard]] sqlite3* handle() const { return handle_.get(); }
  // Throws the error behind a result code, unless it means success.
  void check(int code) const;
  // Whether another connection has the write lock. Finding that it has not takes the lock for an instant.
  bool is_being_written();
  // Whether the table is STRICT.
  bool is_strict(const TableName& name);

  std::uint64_t execute(const std::string& sql) override;
  TextRows query(const std::string& sql) override;
  void begin() override;
  void rollback() override;
  [[nodiscard]] const Dialect& dialect() const override { return sqlite::dialect(); }
  void define(const std::string& sql) override { execute(sql); }
  bool has_utf8() override { return query("PRAGMA encoding")[0][0] == "UTF-8"; }
  bool resolves_conflicts(const TableName& table) override;
  std::string source_advice() override;
  std::vector<std::string> generation_inputs(const TableInfo& table, const ColumnInfo& column) override;
  std::string identify(const TableName& name) override;
  void check_writable(const TableName& name, bool exists) override;
  std::vector<std::string> required_columns(const TableInfo& table) override;
  [[nodiscard]] NameRules name_rules() const override {
    return {.folds_tables = true, .folds_columns = true};
  }
  std::vector<std::string> types_for(const Schema& schema) override;
  void create_table(const TableName& name, const Schema& schema) override;

  // In foreign_keys.cpp.
  void enforce_foreign_keys(bool enforces) override;
  std::vector<ForeignKey> foreign_keys(const TableName& table) override;
  void check_deferred() override;
  std::uint64_t execute_as_user(const std::string& sql) override;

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
  std::unique_ptr<TableReader> reader(const TableInfo& table, const Schema& schema) override;
  std::unique_ptr<TableWriter> writer(const TableInfo& table, const Schema& schema) override;
  std::vector<ValueCheck> value_checks(const TableInfo& table, const Schema& rows) override;
  std::unique_ptr<Triggers> triggers(std::string_view owner) override;
  std::unique_ptr<Activity> activity() override;

  void check_not_moved() const;

 private:
  std::filesystem::path path_;
  std::filesystem::path file_;  // Where the links in the path led when it was opened.
  std::stop_token stop_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

class Statement {
 public:
  Statement(const Sqlite& database, const std::string& sql);

  // Parameters count from 1. The value is NULL, an integer, a float, text or bytes, and is copied.
  void bind(int parameter, const Value& value);
  // Binds the values of an encoded row, from parameter 1 on.
  void bind_row(std::string_view row);

  // Runs it, and calls `visit` for each row until that returns false. It holds no lock afterwards.
  void run(const std::function<bool()>& visit = nullptr);

  [[nodiscard]] std::string name(int column) const;
  // Empty for an expression.
  [[nodiscard]] std::string declared_type(int column) const;

  // These read the current row.
  [[nodiscard]] int columns() const;
  [[nodiscard]] Value value(int column) const;
  // Replaces `row` with the encoded values from `first_column` on.
  void encode(std::string& row, int first_column = 0) const;

 private:
  const Sqlite& database_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
};

// How a column converts what is stored in it. SQLite derives this from the declared type.
enum class Affinity : std::uint8_t { kInteger, kText, kNone, kReal, kNumeric };

[[nodiscard]] Affinity affinity_of(std::string_view declared);

// "?1, ?2, ..."
[[nodiscard]] std::string placeholders(std::size_t count);

}  // namespace tailrace::db::sqlite
