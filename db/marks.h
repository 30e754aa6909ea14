#pragma once

#include <optional>
#include <string>

#include "db/database.h"
#include "model/event.h"

namespace tailrace::db {

// One row of the table _tailrace_marks: how far `owner` has come in its stream.
class MarkRow {
 public:
  MarkRow(Database& database, const std::string& owner);

  static TableName table();

  // Changes nothing.
  std::optional<Mark> read();
  // Creates the table and the row if they are missing, and returns what the row holds.
  Mark read_or_create(const Mark& initial);
  // Throws a passing fault if the row no longer holds `from`: another process moved it.
  void move(const Mark& from, const Mark& to);
  void remove();

  // The statement of remove(), for hints.
  [[nodiscard]] std::string removal() const;

 private:
  Database& database_;
  std::string table_;
  std::string owner_;  // As a literal.
};

}  // namespace tailrace::db
