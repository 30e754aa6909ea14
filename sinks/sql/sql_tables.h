#pragma once

#include <map>
#include <set>

#include "db/database.h"
#include "sinks/capabilities.h"
#include "sinks/naming/column_names.h"
#include "sinks/sql/shape.h"

namespace tailrace::sinks {

// The targets of a SQL sink: looks at them, creates them and alters them. It never loads a row.
// `stored` is the sink's metadata entry for a target's shape.
class SqlTables {
 public:
  struct Fitted {
    db::TableInfo table;
    Shape shape;
    ColumnNames names;
  };
  // Commits a new metadata entry.
  using SaveShape = std::function<void(const std::string& stored)>;

  SqlTables(const Route& route, db::Database& database)
      : route_(route), engine_(db::engine_of(route.sink)), database_(database) {}

  // As those of the sink.
  void prefetch(const std::vector<TargetSpec>& specs);
  void end_prefetch();
  TargetFacts inspect(const TargetSpec& source_spec, const std::string& stored);
  std::vector<Mapping> map_types(const TargetSpec& source_spec, const std::string& stored);
  std::optional<Contents> contents(const TargetSpec& source_spec, const std::string& stored);
  [[nodiscard]] ColumnNames column_names(const TargetSpec& spec, const std::string& stored,
                                         const db::TableInfo& table) const;

  // The target with the loaded columns that fit() would leave it. Those that it would make or change have
  // only a name and a type.
  db::TableInfo foresee(const TargetSpec& source_spec, const std::string& stored);
  // Creates the target, or makes it fit the spec.
  Fitted fit(const TargetSpec& source_spec, std::string stored, const SaveShape& save);
  // What fit() would return, if it had nothing to create or alter. The caller stores the shape.
  std::optional<Fitted> fit_unaltered(const TargetSpec& source_spec, const std::string& stored);
  // Creates those that are missing, as far as the database lets it. Each of `stored` belongs to a spec, and
  // gets its first shape. `commit` must then store them, before any table is created.
  void create(const std::vector<TargetSpec>& source_specs, std::vector<std::string>& stored,
              const std::function<void()>& commit);

 private:
  std::optional<db::TableInfo> find(const TableName& name) { return database_.cache().find(name); }
  db::TableInfo describe(const TableName& name);
  bool has_rows(const db::TableInfo& table, std::string_view clauses);
  // As of the first such look since prefetch().
  bool has_own_rows(const db::TableInfo& table, const Schema& schema);
  void check_own_columns(const db::TableInfo& table, const Reshaping& next);
  Reshaping plan(const TargetSpec& spec, const db::TableInfo& table, const Shape& before,
                 const Schema& layout);
  void index_open_versions(const TargetSpec& spec, const db::TableInfo& table);
  void alter(const TargetSpec& spec, const db::TableInfo& table, const Schema& layout, const Reshaping& next);

  Route route_;
  const db::Engine& engine_;
  db::Database& database_;
  std::map<TableName, std::set<std::string>> shards_;  // Of the prefetched targets that have any.
};

}  // namespace tailrace::sinks
