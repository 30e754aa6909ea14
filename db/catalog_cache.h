#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/error.h"
#include "db/roles/catalog.h"

namespace tailrace::db {

class Database;

// Lets code that looks at one table at a time cost a constant number of round trips for any number of them.
//
// The caller first names the tables that it will look at. The first question of each kind about one of them
// is then put to the server for all, and the answers are kept until clear(). Before that, and about any other
// table, each question goes straight to the server. Whoever changes a table meanwhile must forget() it.
class CatalogCache {
 public:
  // Lets the cache keep answers, and clears it at its end unless it was in use before.
  class Scope {
   public:
    explicit Scope(CatalogCache& cache) : cache_(cache), was_active_(std::exchange(cache.is_active_, true)) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      if (!was_active_) cache_.clear();
    }

   private:
    CatalogCache& cache_;
    bool was_active_;
  };

  using SelectForAll = std::function<std::string(TableSpan)>;
  using SelectFor = std::function<std::string(const TableInfo&)>;
  using SelectsFor = std::function<std::vector<std::string>(const TableInfo&)>;

  explicit CatalogCache(Database& database) : database_(database) {}

  // Adds tables, which need not exist, and describes those that are not known yet.
  void prefetch(const std::vector<TableName>& names);
  // Adds a table that has been described already.
  void expect(const TableInfo& table);
  // Returns whether anything was known of the table.
  bool forget(const TableName& name);
  void forget_answer(const std::string& sql) { answers_.erase(sql); }
  void clear();

  // As Catalog::find_table().
  std::optional<TableInfo> find(const TableName& name);
  // Null unless the table was prefetched under this name, and exists. It never asks the server.
  [[nodiscard]] const TableInfo* described(const TableName& name) const;

  // A query that concerns no table, such as one for the server's settings.
  TextRows ask(const std::string& sql);
  // The table's rows in a catalog query for many tables. Its first column is the place of the table among
  // them, from 1, and is left out of the result. `kind` names the query.
  TextRows ask_all(const TableInfo& table, const std::string& kind, const SelectForAll& select);
  // For a query that takes a statement for each table. One that fails does so only for its own table.
  TextRows ask_each(const TableInfo& table, const std::string& kind, const SelectFor& select);
  // The same for `sql`, where a table may have several statements of the kind, or none.
  TextRows ask_each(const TableInfo& table, const std::string& kind, const std::string& sql,
                    const SelectsFor& selects);

 private:
  struct Entry {
    TableInfo table;
    std::set<std::string> kinds;              // Those that have been asked.
    std::map<std::string, TextRows> answers;  // By kind, or by statement.
  };

  const std::string& identity_of(const TableName& name);
  Entry* entry_of(const TableInfo& table);
  std::vector<Entry*> entries_without(const std::string& kind);

  Database& database_;
  bool is_active_ = false;
  std::map<TableName, std::string> identities_;
  std::map<std::string, std::optional<TableName>>
      names_;                           // By identity. Nothing for a table that is missing.
  std::map<TableName, Entry> entries_;  // By the name that describe() gives.
  std::map<std::string, std::variant<TextRows, Error>> answers_;
};

}  // namespace tailrace::db
