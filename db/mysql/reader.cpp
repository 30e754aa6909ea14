#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "db/mysql/database.h"
#include "db/mysql/keys.h"
#include "db/mysql/types.h"
#include "model/row.h"

namespace tailrace::db::mysql {
namespace {

// An ENUM or a SET sorts by its numbers, but compares with text as text. An ENUM is compared by number, so
// that its index serves. The catalog shows some characters of labels as "?", and then that cannot be done.
bool goes_by_number(const ColumnInfo& column) {
  return column.cast == "enum" && column.type.builtin.find('?') == std::string::npos;
}

// Where a collation does not pad, MariaDB still pads a CHAR in its index. 'a' then sorts after 'a\t', but
// compares as less.
bool goes_by_spelling(const ColumnInfo& column, bool is_mariadb) {
  if (column.cast != "char")
    return (column.cast == "enum" || column.cast == "set") && !goes_by_number(column);
  return is_mariadb && (column.collation.find("_nopad_") != std::string::npos ||
                        column.collation.find("_0900_") != std::string::npos);
}

class Reader final : public TableReader {
 public:
  Reader(Mysql& database, const TableInfo& table, const Schema& schema) : connection_(database.connection()) {
    std::vector<std::string> expressions;
    for (const Column& column : schema.columns) {
      const ColumnInfo* const info = table.column(column.name);
      if (info == nullptr || info->type.kind != column.type.kind) throw changed_column(column.name);
      columns_.push_back(*info);
      expressions.push_back(selected(*info, "t." + database.quote(column.name)));
    }
    select_ = fmt::format("SELECT {} FROM {} t ", join(expressions), database.from(table));
    condition_bytes_ = database.room_beside(select_.size());
    for (const std::size_t position : schema.key) {
      const ColumnInfo& column = columns_[position];
      const std::string name = "t." + database.quote(column.name);
      key_.emplace_back(column, column.type);
      order_.push_back(goes_by_spelling(column, database.is_mariadb()) ? spelling(name) : name);
    }
  }

  void read_first(std::uint64_t limit, std::string_view clauses, const VisitRow& visit) override {
    read(dialect().limited(select_ + std::string(clauses), limit), visit);
  }

  void read_page(const Page& page, const VisitRow& visit) override {
    const std::string clauses = page_clauses(page, past(page.after), join(order_));
    read(dialect().limited(select_ + clauses, page.limit) + skip_clause(page), visit);
  }

  void read_keys(std::span<const std::string_view> keys, const VisitRow& visit) override {
    if (!matcher_) matcher_.emplace(connection_, key_);
    matcher_->match(keys, Match::kCollated, condition_bytes_, [&](const std::string& condition) {
      bool wanted = true;
      read_where("WHERE " + condition, [&](std::string_view row) { return wanted = visit(row); });
      return wanted;
    });
  }

 private:
  void read(std::string sql, const VisitRow& visit) {
    connection_.stream(std::move(sql), [&](Connection::Cells cells) {
      row_.clear();
      for (std::size_t at = 0; at < cells.size(); ++at) {
        if (!cells[at]) {
          put_value(row_, {});
        } else if (!put_from_text(row_, columns_[at], cells[at].value_or(""))) {
          throw changed_column(columns_[at].name);
        }
      }
      return visit(row_);
    });
  }

  // Spelt out, because the server uses no index for (a, b) > (x, y).
  [[nodiscard]] std::string past(std::string_view key) const {
    std::vector<std::string> choices;
    std::string equal_so_far;
    for (RowReader values(key); !values.done();) {
      const Literals& column = key_[choices.size()];
      const std::string& name = order_[choices.size()];
      std::string literal;
      column.put(literal, values.next());
      if (goes_by_number(column.column())) {
        literal = fmt::format("FIELD({}, {}", spelling(literal),
                              column.column().type.builtin.substr(sizeof("enum")));
      }
      choices.push_back(fmt::format("{}{} > {}", equal_so_far, name, literal));
      equal_so_far += fmt::format("{} = {} AND ", name, literal);
    }
    return join(choices, " OR ");
  }

  Connection& connection_;
  std::string select_;
  std::size_t condition_bytes_ = 0;
  std::vector<ColumnInfo> columns_;
  std::vector<Literals> key_;
  std::optional<KeyMatcher> matcher_;
  std::vector<std::string> order_;
  std::string row_;
};

}  // namespace

std::unique_ptr<TableReader> Mysql::reader(const TableInfo& table, const Schema& schema) {
  return std::make_unique<Reader>(*this, table, schema);
}

}  // namespace tailrace::db::mysql
