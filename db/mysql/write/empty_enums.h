#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "db/mysql/database.h"
#include "db/mysql/write/literals.h"

namespace tailrace::db::mysql {

// Writes the empty value of an ENUM, which has the number 0 and no label. Strict mode refuses it, so rows
// with it are written outside that mode, and every other warning then counts as the error that it would be.
class EmptyEnums {
 public:
  EmptyEnums(Mysql& database, const std::vector<Literals>& columns);

  [[nodiscard]] bool occur_in(std::span<const Change> changes) const;
  // Comes before execute(). Returns how many rows a statement may have, for the server to keep its warnings.
  [[nodiscard]] std::size_t make_room_for_warnings();
  // Throws Fault::kRejected if it has changed any other value. The caller must then roll back.
  void execute(std::string sql) const;
  // The same, but the statement then counts as failed.
  void queue(std::string sql) const;

 private:
  Mysql& database_;
  std::vector<std::size_t> positions_;
  std::vector<std::string> expected_;  // How the warnings for those columns start.
  std::size_t columns_;
  std::optional<std::size_t> most_warnings_;
};

}  // namespace tailrace::db::mysql
