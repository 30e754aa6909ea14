#pragma once

#include "db/database.h"
#include "sinks/capabilities.h"
#include "sinks/naming/column_names.h"
#include "sinks/sql/values/value_fitter.h"

namespace tailrace::sinks {

// A sink in a SQL database, for the code that writes beside its rows: hiding, purging and the topic loader.
class SqlSink : public Sink, public ReadBack, public RowIsolation, public TableCatalog {
 public:
  SqlSink() : Sink({.atomicity = Atomicity::kTransaction, .reads_before = false}) {}

  virtual db::Database& database() = 0;
  // `table` is the spec's target, and has no columns if that is missing. The metadata must have been read.
  [[nodiscard]] virtual ColumnNames column_names(const TargetSpec& spec,
                                                 const db::TableInfo& table) const = 0;
  // Begins the transaction that flush() commits, unless it has begun.
  virtual void begin() = 0;
  // For the rows of the spec's schema, in its target as prepare() would leave that. It changes nothing.
  virtual ValueFitter value_fitter(const TargetSpec& spec) = 0;
  // Those that were committed since the last call.
  virtual ReplacedValues take_replaced() = 0;
};

// The route's sink is a database.
[[nodiscard]] std::unique_ptr<SqlSink> connect_sql(const Route& route, Intent intent);

}  // namespace tailrace::sinks
