// Reads rows from SQLite. Columns are qualified, because a bare quoted name that is no column reads as text.

#include <fmt/core.h>

#include "db/sqlite/database.h"

namespace tailrace::db::sqlite {
namespace {

class Reader final : public TableReader {
 public:
  Reader(Sqlite& database, const TableInfo& table, const Schema& schema)
      : database_(database),
        select_(fmt::format("SELECT {} FROM {} t", database.quote_all(schema.column_names(), "t."),
                            database.from(table))),
        key_(database.quote_all(schema.key_names(), "t.")),
        marks_(placeholders(schema.key.size())) {}

  void read_first(std::uint64_t limit, std::string_view clauses, const VisitRow& visit) override {
    read(query(limit, clauses), {}, visit);
  }

  void read_page(const Page& page, const VisitRow& visit) override {
    const std::string clauses = page_clauses(page, fmt::format("({}) > ({})", key_, marks_), key_);
    read(query(page.limit, clauses) + skip_clause(page), page.after, visit);
  }

  void read_keys(std::span<const std::string_view> keys, const VisitRow& visit) override {
    // A statement that is under way keeps one snapshot open for all the lookups, and takes no write lock.
    Statement(database_, "SELECT 1 FROM sqlite_master").run([&] {
      Statement lookup(database_, fmt::format("{} WHERE ({}) = ({})", select_, key_, marks_));
      bool wanted = true;
      for (std::size_t at = 0; wanted && at < keys.size(); ++at) {
        lookup.bind_row(keys[at]);
        lookup.run([&] {
          lookup.encode(row_);
          return wanted = visit(row_);
        });
      }
      return false;
    });
  }

 private:
  [[nodiscard]] std::string query(std::uint64_t limit, std::string_view clauses) const {
    return dialect().limited(fmt::format("{} {}", select_, clauses), limit);
  }

  void read(const std::string& sql, std::string_view parameters, const VisitRow& visit) {
    Statement statement(database_, sql);
    statement.bind_row(parameters);
    statement.run([&] {
      statement.encode(row_);
      return visit(row_);
    });
  }

  Sqlite& database_;
  std::string select_;
  std::string key_;
  std::string marks_;
  std::string row_;
};

}  // namespace

std::unique_ptr<TableReader> Sqlite::reader(const TableInfo& table, const Schema& schema) {
  return std::make_unique<Reader>(*this, table, schema);
}

}  // namespace tailrace::db::sqlite
