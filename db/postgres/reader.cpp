// Reads rows by binary COPY, which streams and costs the server least.

#include <fmt/core.h>

#include "db/postgres/database.h"
#include "db/postgres/types.h"
#include "model/row.h"
#include "model/text.h"

namespace tailrace::db::postgres {
namespace {

class Reader final : public TableReader {
 public:
  Reader(Postgres& database, const TableInfo& table, const Schema& schema)
      : database_(database),
        from_(database.from(table) + " t"),
        key_(database.quote_all(schema.key_names(), "t.")) {
    std::vector<std::string> expressions;
    for (const Column& column : schema.columns) {
      const ColumnInfo* const info = table.column(column.name);
      if (info == nullptr || info->type.kind != column.type.kind) throw changed_column(column.name);
      columns_.push_back(*info);
      const std::string name = "t." + database.quote(column.name);
      expressions.push_back(column.type.kind == Kind::kOther ? printed(name) : name);
    }
    select_ = join(expressions);
    for (const std::size_t position : schema.key) key_types_.push_back(columns_[position].cast);
  }

  void read_where(std::string_view clauses, const VisitRow& visit) override {
    constexpr std::size_t kHeaderBytes = 19;
    Transaction transaction(database_);
    lock_and_check_types();
    std::size_t skip = kHeaderBytes;
    bool wanted = true;
    database_.connection().copy_out(
        fmt::format("COPY (SELECT {} FROM {} {}) TO STDOUT (FORMAT binary)", select_, from_, clauses),
        [&](std::string_view message) {
          ByteReader fields(message);
          fields.take(std::exchange(skip, 0));
          wanted = wanted && fields.fixed<std::int16_t>() >= 0 && visit(decode(fields));
        });
    transaction.commit();
  }

  void read_page(const Page& page, const VisitRow& visit) override {
    read_where(page_clauses(page, fmt::format("({}) > ({})", key_, literals(page.after, false)), key_),
               visit);
  }

  // The first row of the list gives the others their types.
  void read_keys(std::span<const std::string_view> keys, const VisitRow& visit) override {
    std::vector<std::string> rows;
    for (const std::string_view key : keys) rows.push_back(fmt::format("({})", literals(key, rows.empty())));
    read_where(fmt::format("WHERE ({}) IN (VALUES {})", key_, join(rows)), visit);
  }

 private:
  [[nodiscard]] std::string literals(std::string_view key, bool with_types) const {
    std::vector<std::string> values;
    for (RowReader reader(key); !reader.done();) {
      values.push_back(database_.literal(to_text(reader.next())) +
                       (with_types ? "::" + key_types_[values.size()] : ""));
    }
    return join(values);
  }

  // Binary fields do not say their types, so those are checked first. That also locks the table before
  // COPY takes its snapshot, to which a table that was rewritten in between would look empty.
  void lock_and_check_types() {
    const Result shape = database_.connection().run(fmt::format("SELECT {} FROM {} LIMIT 0", select_, from_));
    int at = 0;
    for (const ColumnInfo& column : columns_) {
      const std::uint32_t type = shape.column_type(at++);
      if (column.type.kind != Kind::kOther && type != column.base_id) throw changed_column(column.name);
    }
  }

  std::string_view decode(ByteReader& fields) {
    row_.clear();
    for (const ColumnInfo& column : columns_) {
      const auto size = fields.fixed<std::int32_t>();
      if (size < 0) {
        put_value(row_, {});
      } else {
        put_from_binary(row_, column, fields.take(static_cast<std::size_t>(size)));
      }
    }
    return row_;
  }

  Postgres& database_;
  std::string from_;
  std::string key_;
  std::vector<std::string> key_types_;
  std::string select_;
  std::vector<ColumnInfo> columns_;
  std::string row_;
};

}  // namespace

std::unique_ptr<TableReader> Postgres::reader(const TableInfo& table, const Schema& schema) {
  return std::make_unique<Reader>(*this, table, schema);
}

}  // namespace tailrace::db::postgres
