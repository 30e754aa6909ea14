#pragma once

#include <map>
#include <set>
#include <string>

#include "db/roles/ddl.h"
#include "sinks/naming/spelling.h"
#include "sinks/sql/shape.h"

namespace tailrace::sinks {

// What one SQL target calls the columns of its source table.
//
// A column that the target's shape knows keeps its name. Any other takes the target's column that
// unambiguously answers to it, else its name in the sink's style, and else a distinct_name().
class ColumnNames {
 public:
  ColumnNames() = default;
  // `table` has no columns if the target is missing. No two columns of `newest` get one name.
  ColumnNames(NameStyle style, const db::NameRules& rules, const Schema& newest, const db::TableInfo& table,
              const Shape& shape);

  // Also for a name that only an earlier version has.
  [[nodiscard]] std::string of(const std::string& source) const;
  [[nodiscard]] Schema in_target(Schema version) const;
  // Whether the target has the column now, or has kept it since the source dropped it.
  [[nodiscard]] bool has(const std::string& source) const { return targets_.contains(source); }
  // Each name under which the target may have these columns. One that has() no name may have had several.
  [[nodiscard]] std::set<std::string> all_of(const std::set<std::string>& sources) const;
  // The source's name for the values in a column of the target, which may be a NAME_dropped_N copy.
  [[nodiscard]] std::string source_of(const std::string& column) const;

  // Stores the source's names in a shape that was made for in_target() of the newest version.
  void record(Shape& shape) const;

 private:
  class Chooser;

  [[nodiscard]] std::string distinct(const std::string& source) const;
  [[nodiscard]] std::string usual(const std::string& source) const;

  NameStyle style_ = NameStyle::kKeep;
  db::NameRules rules_;
  std::map<std::string, std::string> targets_;  // By the source's name.
  std::map<std::string, std::string> sources_;  // By the target's name.
};

// A spec whose schema has the target's names for its columns, as the code that writes SQL needs it.
class NamedSpec {
 public:
  NamedSpec(const ColumnNames& names, TargetSpec spec)
      : spec_(std::move(spec)), schema_(names.in_target(*spec_.schema)) {
    spec_.schema = &schema_;
  }
  NamedSpec(const NamedSpec&) = delete;
  NamedSpec& operator=(const NamedSpec&) = delete;
  ~NamedSpec() = default;

  [[nodiscard]] const TargetSpec& spec() const { return spec_; }

 private:
  TargetSpec spec_;
  Schema schema_;
};

}  // namespace tailrace::sinks
