#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "db/dialect.h"
#include "db/table_info.h"

namespace tailrace::db {

// Rows in the source's own key order.
struct Page {
  std::string_view after;  // A key, or empty for the start.
  std::size_t limit = 0;
  std::string_view filter;  // A condition, or empty.
  std::size_t skip = 0;     // How many rows are passed over before the first.
};

// Reads the columns of a schema from its table, as encoded rows that last for one call of the visitor.
// It holds nothing after a read. A visitor ends one early by returning false. In SQL, the table is `t`.
class TableReader {
 public:
  using VisitRow = std::function<bool(std::string_view row)>;

  virtual ~TableReader() = default;

  // These three read from one snapshot. `clauses` is what follows the table in a SELECT.
  virtual void read_first(std::uint64_t limit, std::string_view clauses, const VisitRow& visit) = 0;
  void read_where(std::string_view clauses, const VisitRow& visit) { read_first(kAllRows, clauses, visit); }
  virtual void read_page(const Page& page, const VisitRow& visit) = 0;

  // The rows that the source finds under `keys`, in any order. A key has no NULL.
  virtual void read_keys(std::span<const std::string_view> keys, const VisitRow& visit) = 0;

 protected:
  // What follows the limit of a page's SELECT.
  static std::string skip_clause(const Page& page);
  // The clauses for read_first(). `past` is the condition for `page.after`.
  static std::string page_clauses(const Page& page, const std::string& past, std::string_view order);
};

// Reads the rows of tables and queries, for snapshots and polls. Every engine has this role.
class Reading {
 public:
  virtual ~Reading() = default;

  virtual std::unique_ptr<TableReader> reader(const TableInfo& table, const Schema& schema) = 0;
  // Whether a read of the table would have to wait, as it does for a migration.
  virtual bool is_locked(const TableInfo& /*table*/) { return false; }
  // The same for each of many.
  virtual std::vector<bool> are_locked(TableSpan tables);
  // Returns once later reads see the transaction that the log named `tx`.
  virtual void await_visible(std::string_view /*tx*/) {}
};

// The error of a reader for a column that is no longer as it was described.
[[nodiscard]] Error changed_column(std::string_view name);

}  // namespace tailrace::db
