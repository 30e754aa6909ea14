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
      if (info == nullptr || info->type.kind != column.type.kind) throw changed(column.name);
      columns_.push_back(*info);
      const std::string name = "t." + database.quote(column.name);
      expressions.push_back(column.type.kind == Kind::kOther ? printed(name) : name);
    }
    select_ = join(expressions);
  }

  void read_after(std::string_view after, std::size_t limit, const VisitRow& visit) override {
    const std::string where = after.empty() ? "" : fmt::format("WHERE ({}) > ({})", key_, literals(after));
    copy(fmt::format("SELECT {} FROM {} {} ORDER BY {} LIMIT {}", select_, from_, where, key_, limit),
         [&](ByteReader& fields) { return visit(decode(fields)); });
  }

  void read_keys(std::span<const std::string_view> keys, const VisitMatch& visit) override {
    std::vector<std::string> lookups;
    for (const std::string_view key : keys) {
      lookups.push_back(fmt::format("SELECT {}, {} FROM {} WHERE ({}) = ({})", lookups.size(), select_, from_,
                                    key_, literals(key)));
    }
    copy(join(lookups, " UNION ALL ") + " ORDER BY 1", [&](ByteReader& fields) {
      fields.take(4);
      const std::size_t position = fields.fixed<std::uint32_t>();
      return visit(position, decode(fields));
    });
  }

 private:
  static Error changed(const std::string& column) {
    return {Fault::kNeedsPerson, fmt::format("column \"{}\" was changed while it was being read", column),
            "run `tailrace check`"};
  }

  [[nodiscard]] std::string literals(std::string_view key) const {
    std::vector<std::string> values;
    for (RowReader reader(key); !reader.done();) values.push_back(database_.literal(to_text(reader.next())));
    return join(values);
  }

  // Binary fields do not say their types, so those are checked first. That also locks the table before
  // COPY takes its snapshot, to which a table that was rewritten in between would look empty.
  void lock_and_check_types() {
    const Result shape = database_.connection().run(fmt::format("SELECT {} FROM {} LIMIT 0", select_, from_));
    int at = 0;
    for (const ColumnInfo& column : columns_) {
      const std::uint32_t type = shape.column_type(at++);
      if (column.type.kind != Kind::kOther && type != column.base_id) throw changed(column.name);
    }
  }

  void copy(const std::string& query, const std::function<bool(ByteReader&)>& visit) {
    constexpr std::size_t kHeaderBytes = 19;
    Transaction transaction(database_);
    lock_and_check_types();
    std::size_t skip = kHeaderBytes;
    bool wanted = true;
    database_.connection().copy_out(fmt::format("COPY ({}) TO STDOUT (FORMAT binary)", query),
                                    [&](std::string_view message) {
                                      ByteReader fields(message);
                                      fields.take(std::exchange(skip, 0));
                                      wanted = wanted && fields.fixed<std::int16_t>() >= 0 && visit(fields);
                                    });
    transaction.commit();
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
  std::string select_;
  std::vector<ColumnInfo> columns_;
  std::string row_;
};

}  // namespace

std::unique_ptr<TableReader> Postgres::reader(const TableInfo& table, const Schema& schema) {
  return std::make_unique<Reader>(*this, table, schema);
}

}  // namespace tailrace::db::postgres
