#pragma once

#include <string>
#include <string_view>

#include "model/schema.h"

namespace tailrace::db {

// How an engine spells names, values and types. It needs no connection, and assumes the settings of ours.
class Dialect {
 public:
  explicit Dialect(std::string_view engine) : engine_(engine) {}

  [[nodiscard]] const std::string& engine() const { return engine_; }
  [[nodiscard]] bool is_postgres() const;
  [[nodiscard]] bool is_mysql() const;

  [[nodiscard]] std::string name(std::string_view text) const;
  // Throws Fault::kRejected for a value that the engine has no form for.
  [[nodiscard]] std::string literal(const Value& value) const;
  // The same, with its type where the engine would otherwise guess one.
  [[nodiscard]] std::string typed_literal(const Value& value, const Type& computed) const;
  // For a column that holds every value of a computed type.
  [[nodiscard]] std::string column_type(const Type& computed) const;
  // A text that compares by its code points.
  [[nodiscard]] std::string bytewise(std::string_view text) const;
  // The statements that give another client those settings.
  [[nodiscard]] std::string_view settings() const;
  // A query that finds a row if the table may answer a conflict by ignoring or replacing rows. It is empty if
  // no table of the engine can.
  [[nodiscard]] std::string finding_conflict_clause(const TableName& table) const;

 private:
  [[nodiscard]] std::string quoted(std::string_view text) const;

  std::string engine_;
};

// Whether a query has the word ORDER.
[[nodiscard]] bool may_be_ordered(std::string_view sql);

}  // namespace tailrace::db
