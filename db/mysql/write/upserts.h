#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "db/mysql/database.h"
#include "db/mysql/write/empty_enums.h"
#include "db/mysql/write/literals.h"

namespace tailrace::db::mysql {

// Does what TableWriter::upsert() promises, by statements of many rows each.
class Upserts {
 public:
  Upserts(Mysql& database, const TableInfo& table, const Schema& schema, std::vector<Literals> columns);

  void write(std::span<const Change> changes);
  // For Pipelining::queues_writes().
  void queue(std::span<const Change> changes, bool probably_new);

 private:
  struct Statement {
    std::string bytes;  // Its SQL, or the values for the prepared one.
    std::size_t rows = 0;
    bool is_prepared = false;
  };

  struct Form {
    std::string_view ending;  // What follows the rows.
    std::string sql_to_prepare;
    std::size_t prepared_rows = 0;  // 0 if nothing is prepared.
  };

  void write_rest(std::span<const Change> changes, std::size_t& written);
  void write_with_empty_enums(std::span<const Change> changes, std::size_t& written);
  void run_prepared(const std::function<void(Connection&)>& queue);
  [[nodiscard]] Form form_for(std::string_view ending, std::size_t prepared_rows) const;
  [[nodiscard]] std::size_t rows_to_prepare_ahead(std::span<const Change> changes) const;
  // All three take rows from the front. The last gives none if they are too few or too large.
  [[nodiscard]] Statement statement_for(std::span<const Change> changes, const Form& form) const;
  [[nodiscard]] Statement spell_some(std::span<const Change> changes, std::string_view ending) const;
  [[nodiscard]] Statement bind_some(std::span<const Change> changes, std::size_t rows) const;
  [[nodiscard]] Error too_large(std::string_view row, std::size_t statement_bytes) const;

  Mysql& database_;
  std::string insert_;
  std::string on_duplicate_;
  Error collision_;
  std::vector<Literals> columns_;
  std::vector<Literals> unquoted_;  // Empty if nothing can be prepared.
  std::vector<bool> is_binary_;
  EmptyEnums empty_enums_;
};

}  // namespace tailrace::db::mysql
