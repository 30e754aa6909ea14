// Reads rows by binary COPY, which streams and costs the server least.

#include <fmt/core.h>

#include "base/text.h"
#include "db/postgres/comparison.h"
#include "db/postgres/database.h"
#include "db/postgres/money.h"
#include "db/postgres/types.h"
#include "model/row.h"
#include "model/value_text.h"

namespace tailrace::db::postgres {
namespace {

class Reader final : public TableReader {
 public:
  Reader(Postgres& database, const TableInfo& table, const Schema& schema)
      : database_(database), from_(database.from(table) + " t") {
    std::vector<std::string> expressions;
    for (const Column& column : schema.columns) {
      const ColumnInfo* const info = table.column(column.name);
      if (info == nullptr || info->type.kind != column.type.kind) throw changed_column(column.name);
      columns_.push_back(*info);
      const std::string name = "t." + database.quote(column.name);
      expressions.push_back(column.type.kind == Kind::kOther ? printed(name) : name);
    }
    select_ = join(expressions);
    for (const std::size_t position : schema.key) {
      key_.push_back("t." + database.quote(columns_[position].name));
      key_types_.push_back(columns_[position].type);
      comparisons_.emplace_back(database.cache(), columns_[position]);
    }
  }

  void read_first(std::uint64_t limit, std::string_view clauses, const VisitRow& visit) override {
    read(query(limit, clauses), visit);
  }

  void read_page(const Page& page, const VisitRow& visit) override {
    const std::string past =
        page.after.empty() ? "" : sorts_after(comparisons_, key_, literals(page.after, false));
    read(query(page.limit, page_clauses(page, past, join(key_))) + skip_clause(page), visit);
  }

  // The first row of the list gives the others their types.
  void read_keys(std::span<const std::string_view> keys, const VisitRow& visit) override {
    std::vector<std::string> rows;
    for (const std::string_view key : keys)
      rows.push_back(fmt::format("({})", join(literals(key, rows.empty()))));
    std::vector<std::string> same;
    same.reserve(key_.size());
    for (std::size_t at = 0; at < key_.size(); ++at)
      same.push_back(comparisons_[at].sql(key_[at], "=", fmt::format("v.column{}", at + 1)));
    read_where(
        fmt::format("WHERE EXISTS (SELECT FROM (VALUES {}) v WHERE {})", join(rows), join(same, " AND ")),
        visit);
  }

 private:
  [[nodiscard]] std::string query(std::uint64_t limit, std::string_view clauses) const {
    return database_.dialect().limited(fmt::format("SELECT {} FROM {} {}", select_, from_, clauses), limit);
  }

  void read(const std::string& sql, const VisitRow& visit) {
    try {
      copy(sql, visit);
    } catch (const Error& error) {
      if (!is_about_encoding(error)) throw;
      throw Error(Fault::kOperatorAction, error.what(),
                  "mend the text that has no form in UTF-8, or exclude its column");
    }
  }

  // Binary fields do not say their types, so a query without rows tells those first. That also locks the
  // table before COPY takes its snapshot, to which a table that was rewritten in between would look empty.
  // Sent as one string, the two share a transaction and a round trip.
  void copy(const std::string& sql, const VisitRow& visit) {
    constexpr std::size_t kHeaderBytes = 19;
    std::size_t skip = kHeaderBytes;
    bool wanted = true;
    database_.connection().copy_out(
        fmt::format("SELECT {} FROM {} LIMIT 0; COPY ({}) TO STDOUT (FORMAT binary)", select_, from_, sql),
        [&](std::string_view message) {
          ByteReader fields(message);
          fields.take(std::exchange(skip, 0));
          wanted = wanted && fields.fixed<std::int16_t>() >= 0 && visit(decode(fields));
        },
        [this](const Result& shape) { check_types(shape); });
  }

  // The server cannot tell the type of a composite value from what it is compared with.
  [[nodiscard]] std::vector<std::string> literals(std::string_view key, bool with_types) const {
    std::vector<std::string> values;
    for (RowReader reader(key); !reader.done();) {
      const Value value = reader.next();
      const bool is_typed = with_types || value.kind == Kind::kOther;
      std::string text = to_text(value);
      if (const Type& type = key_types_[values.size()]; is_rescaled_money(type))
        text = money_for_server(type, text).value_or(text);
      values.push_back(database_.literal(text) +
                       (is_typed ? "::" + comparisons_[values.size()].base_type() : ""));
    }
    return values;
  }

  void check_types(const Result& shape) const {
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
  std::vector<std::string> key_;
  std::vector<Type> key_types_;
  std::vector<Comparison> comparisons_;
  std::string select_;
  std::vector<ColumnInfo> columns_;
  std::string row_;
};

}  // namespace

std::unique_ptr<TableReader> Postgres::reader(const TableInfo& table, const Schema& schema) {
  return std::make_unique<Reader>(*this, table, schema);
}

}  // namespace tailrace::db::postgres
