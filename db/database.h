#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "db/catalog_cache.h"
#include "db/dialect.h"
#include "db/engine.h"
#include "db/roles/catalog.h"
#include "db/roles/ddl.h"
#include "db/roles/reading.h"
#include "db/roles/triggering.h"
#include "db/roles/writing.h"
#include "db/script.h"

namespace tailrace::db {

// One connection, used by one thread. Calls that wait throw Interrupted once a stop is requested.
// The objects that it makes borrow the connection, and copy what they need of their arguments.
//
// This much is a read-only source. An engine that can do more also derives its class from Writing, Ddl or
// Triggering.
class Database : public Catalog, public Reading {
 public:
  // Each throws Fault::kConfig if the engine lacks the role.
  [[nodiscard]] Writing& writing();
  [[nodiscard]] Ddl& ddl();
  [[nodiscard]] Triggering& triggering();

  virtual TextRows query(const std::string& sql) = 0;
  // The first rows of one SELECT.
  TextRows query_first(std::uint64_t limit, const std::string& select) {
    return query(dialect().limited(select, limit));
  }
  // Runs many SELECTs in few round trips. One that fails has no result, and query() tells why. After several
  // failures, the rest have none either.
  std::vector<std::optional<TextRows>> query_each(std::span<const std::string> selects);
  [[nodiscard]] CatalogCache& cache() { return cache_; }
  // Returns the number of rows changed. This and begin() throw as writing() does, unless they are overridden.
  virtual std::uint64_t execute(const std::string& sql);
  virtual void begin();
  virtual void commit() { execute("COMMIT"); }
  // Does nothing outside a transaction.
  virtual void rollback() {}

  // It lasts as long as the connection. The functions after it are short for its own.
  [[nodiscard]] virtual const Dialect& dialect() const = 0;
  [[nodiscard]] std::string quote(std::string_view name) const { return dialect().quote(name); }
  [[nodiscard]] std::string quote_table(const TableName& name) const { return dialect().quote_table(name); }
  [[nodiscard]] std::string quote_all(const std::vector<std::string>& names,
                                      std::string_view prefix = {}) const {
    return dialect().quote_all(names, prefix);
  }
  [[nodiscard]] std::string literal(std::string_view text) const { return dialect().quote_text(text); }
  [[nodiscard]] std::string from(const TableInfo& table) const { return dialect().from(table); }

  // As the server's own client takes it.
  virtual std::string spell(const Script& script) { return script.text(); }
  // Outside a transaction: moves the views, indexes and constraints of one column to another. Both keep their
  // values.
  void move_dependents(const TableInfo& table, const std::string& from, const std::string& to);

 private:
  // The results of the SELECTs before the first that fails.
  virtual std::vector<TextRows> query_until_error(std::span<const std::string> selects);

  CatalogCache cache_{*this};
};

// The error for writing through an engine that lacks Writing.
[[nodiscard]] Error read_only(std::string_view engine);

// Rolls back unless commit() was reached.
class Transaction {
 public:
  explicit Transaction(Database& database) : database_(database) { database_.begin(); }
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction();

  void commit() { database_.commit(); }

 private:
  Database& database_;
};

}  // namespace tailrace::db
