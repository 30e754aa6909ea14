#pragma once

#include "db/database.h"
#include "sinks/capabilities.h"
#include "sinks/naming/column_names.h"

namespace tailrace::sinks {

// A sink in a SQL database, for the code that writes beside its rows: hiding, purging and the topic loader.
class SqlSink : public Sink, public ReadBack, public RowIsolation, public TableCatalog {
 public:
  SqlSink() : Sink({.atomicity = Atomicity::kTransaction}) {}

  virtual db::Database& database() = 0;
  // `table` is the spec's target, and has no columns if that is missing. The metadata must have been read.
  [[nodiscard]] virtual ColumnNames column_names(const TargetSpec& spec,
                                                 const db::TableInfo& table) const = 0;
  // Begins the transaction that flush() commits, unless it has begun.
  virtual void begin() = 0;
};

// The route's sink is a database.
[[nodiscard]] std::unique_ptr<SqlSink> connect_sql(const Route& route, Intent intent);

}  // namespace tailrace::sinks
