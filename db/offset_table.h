#pragma once

#include <optional>
#include <string>

#include "db/database.h"
#include "model/event.h"

namespace tailrace::db {

// One row of the table _tailrace_marks: how far `owner` has come in its stream.
class OffsetRow {
 public:
  OffsetRow(Database& database, const std::string& owner);

  static TableName table(const std::string& space = {});

  // Changes nothing.
  std::optional<StreamOffset> read();
  // Creates the table and the row if they are missing, and returns what the row holds.
  StreamOffset read_or_create(const StreamOffset& initial);
  // Throws a transient fault if the row no longer holds `from`: another process moved it.
  void move(const StreamOffset& from, const StreamOffset& to);
  // For a caller that runs it in its own way: the statement of move(), and the error if it matches no row.
  [[nodiscard]] std::string moving(const StreamOffset& from, const StreamOffset& to) const;
  [[nodiscard]] Error moved_by_another() const;
  void remove();

  // The statements that create the table in `space`, and that remove the row.
  [[nodiscard]] std::string definition(const std::string& space = {}) const;
  [[nodiscard]] std::string removal(const std::string& space = {}) const;
  // Whether the table is there, and not only for other users.
  bool is_readable();
  // Whether no other owner has a row in it.
  bool is_alone();

 private:
  Database& database_;
  std::string table_;
  std::string owner_;  // As a literal.
};

}  // namespace tailrace::db
