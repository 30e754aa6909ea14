#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "db/alteration.h"
#include "db/table_info.h"

namespace tailrace::db {

// Which names the tables and columns of a database can have.
struct NameRules {
  bool (*allows)(std::string_view name) = nullptr;  // Null if it takes any.
  bool folds_tables = false;                        // Names that differ only by their case are one.
  bool folds_columns = false;
  bool (*reserves_column)(std::string_view name) = nullptr;  // Null if the server keeps no name for itself.
};

struct NewTable {
  TableName name;
  Schema schema;
  // If it is to have the index of Ddl::index_nulls(), which an engine may leave to that call.
  std::vector<std::string> null_key;
  std::string null_column;
};

// Creates and alters tables. A SQL sink needs this role, and so does a flow that creates its table.
class Ddl {
 public:
  virtual ~Ddl() = default;

  [[nodiscard]] virtual NameRules name_rules() const { return {}; }
  // For CREATE ... IF NOT EXISTS, which two connections must not run at once.
  virtual void define(const std::string& sql) = 0;
  // The types that create_table() chooses. Throws if there can be no such table.
  virtual std::vector<std::string> types_for(const Schema& schema) = 0;
  // Creates a table that holds every value of `schema` exactly, with its key as the primary key.
  virtual void create_table(const TableName& name, const Schema& schema) = 0;
  // The same for many, in few round trips. One that the server refuses is left out, and create_table() tells
  // why.
  virtual void create_tables(std::span<const NewTable> tables);
  // Makes all of the change or none, outside a transaction. Types and key are those that create_table() would
  // choose for `schema`.
  virtual void alter_table(const TableInfo& table, const Schema& schema, const Alteration& change) = 0;
  // Throws what alter_table() would, as far as that can be told without changing or blocking anything.
  virtual void check_alteration(const TableInfo& /*table*/, const Schema& /*schema*/,
                                const Alteration& /*change*/) {}
  // Where views cannot follow within alter_table(): the statements to run after it. Each can be repeated.
  virtual std::vector<std::string> view_updates(const TableInfo& /*table*/, const Alteration& /*change*/) {
    return {};
  }
  // The names of the views that read the column themselves.
  virtual std::vector<std::string> views_on(const TableInfo& /*table*/, const std::string& /*column*/) {
    return {};
  }
  // Outside a transaction: sees to an index that finds the rows of a key in which `column` is NULL, without
  // reading the key's other rows.
  virtual void index_nulls(const TableInfo& /*table*/, const std::vector<std::string>& /*key*/,
                           const std::string& /*column*/) {}
};

// The names of the indexes from index_nulls() start with this.
constexpr std::string_view kNullsIndexPrefix = "_tailrace_open_";

// Whether to give a column of the type `present` the type `wanted`.
[[nodiscard]] bool should_widen(const Type& present, const Type& wanted);

// The error for something of a user's, such as `view report`, that keeps a target from being altered.
[[nodiscard]] Error cannot_follow(std::string_view object, std::string_view reason, std::string_view drop_sql,
                                  std::string_view create_sql);
// The error for a Replacement that must convert every value, and cannot.
[[nodiscard]] Error inexact_conversion(const Replacement& replacement);

}  // namespace tailrace::db
