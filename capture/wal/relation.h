#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "capture/schema/migrations.h"
#include "capture/wal/generated/computed_column.h"
#include "db/postgres/printing/type_printer.h"

namespace tailrace::capture::wal {

class CatalogSurvey;

// A table as of the rows that follow in the log.
struct Relation {
  struct Column {
    std::string name;
    std::uint32_t type_id = 0;
    std::int32_t modifier = -1;
    bool in_identity = false;
  };

  std::uint32_t id = 0;
  TableName name;
  std::vector<Column> columns;
  bool has_full_identity = false;
  bool is_checked = false;  // Against the catalog.
  // As of the last binding, whose positions count them after the logged columns.
  std::vector<ComputedColumn> computed;

  static Relation read(ByteReader& in);
};

// What binding needs of the source around a migration. Without it, only rows that fit the plan are bound.
struct CatalogLookup {
  Migrations* migrations = nullptr;
  db::Database* database = nullptr;
  GenerationExpressions* expressions = nullptr;
  CatalogSurvey* survey = nullptr;
  db::postgres::TypePrinter* printer = nullptr;
  bool is_binary = true;  // Whether the log sends values so.
};

// For rows of the transaction `xid`. It may give the table a newer plan. Nothing if the table must lose
// track.
[[nodiscard]] std::optional<Binding> bind(Relation& relation, Table& table, db::postgres::Xid xid,
                                          const CatalogLookup& lookup);

}  // namespace tailrace::capture::wal
