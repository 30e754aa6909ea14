#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "db/alteration.h"
#include "db/table_info.h"

namespace tailrace::db {

constexpr std::uint64_t kAllRows = UINT64_MAX;

// Where an engine's comments, quotes and statements end, beyond the rules of standard SQL.
struct Syntax {
  bool dashes_need_space = false;  // 1--1 has no comment.
  bool hash_comments = false;
  bool nested_comments = false;
  bool dollar_quotes = false;         // $tag$text$tag$
  bool escape_strings = false;        // E'text\n'
  bool backslash_escapes = false;     // In every quoted text.
  bool bracket_names = false;         // [name]
  bool runs_many_statements = false;  // In one call, with semicolons between them.
};

// What an engine computes exactly as our expressions do, so that a flow may leave it to the database. What an
// engine does not claim here is computed by us.
struct Pushdown {
  std::set<Kind> exact_kinds;  // Values of these kinds compare as ours do.
  bool arithmetic = false;     // + - * and avg on numeric, which never overflows or rounds.
  bool like = false;
  bool sorts_text = false;      // ORDER BY and GROUP BY go by the whole of a long text.
  bool combines_text = false;   // ||, CASE and coalesce take texts of different collations.
  bool standard_types = false;  // It has each type of standard_type(), under that name.
  // A comparison under Dialect::bytewise() uses no index, so an equality is worth repeating without.
  bool repeats_text_equality = false;
};

// How an engine spells SQL. It uses no connection, and assumes the settings of ours. Any thread may use it.
// What has a default here is standard SQL; where engines have no common form, the default throws.
class Dialect {
 public:
  struct Traits {
    std::string_view engine;
    char name_quote = '"';
    Syntax syntax;
    Pushdown pushdown;
    std::string_view settings;       // The statements that give another client the settings of ours.
    std::string_view table_options;  // What follows the columns in the definition of a table that we create.
    std::string_view overriding;     // What lets an INSERT set an identity column. It ends with a space.
  };
  // Pairs of an expression and the kind that its values should have.
  using Expected = std::vector<std::pair<std::string, Kind>>;

  explicit Dialect(Traits traits) : traits_(std::move(traits)) {}
  virtual ~Dialect() = default;

  [[nodiscard]] const Traits& traits() const { return traits_; }
  [[nodiscard]] const Syntax& syntax() const { return traits_.syntax; }
  [[nodiscard]] const Pushdown& pushdown() const { return traits_.pushdown; }

  [[nodiscard]] std::string quote(std::string_view name) const;
  [[nodiscard]] std::string quote_table(const TableName& name) const;
  [[nodiscard]] std::string quote_all(const std::vector<std::string>& names,
                                      std::string_view prefix = {}) const;
  // A text of our own, for a connection of ours.
  [[nodiscard]] virtual std::string quote_text(std::string_view text) const;
  // A user's value, which also survives the engine's own client. Throws Fault::kRejected for a value that the
  // engine has no form for.
  [[nodiscard]] virtual std::string literal(const Value& value) const;
  // The same, with its type where the engine would otherwise guess one.
  [[nodiscard]] virtual std::string typed_literal(const Value& value, const Type& /*computed*/) const {
    return literal(value);
  }

  // What stands after FROM to read the table's own rows.
  [[nodiscard]] virtual std::string from(const TableInfo& table) const;
  // Makes a statement that starts with SELECT give at most `rows` rows, which may be 0 or kAllRows.
  [[nodiscard]] std::string limited(const std::string& select, std::uint64_t rows) const {
    return rows == kAllRows ? select : with_limit(select, rows);
  }
  // Makes an expression of text compare by its code points.
  [[nodiscard]] virtual std::string bytewise(std::string_view text) const;
  // The text of any expression, which compares byte by byte.
  [[nodiscard]] virtual std::string as_text(std::string_view expression) const;
  // A condition for a row that has a value of another kind. Empty where types are enforced.
  [[nodiscard]] virtual std::string has_misfit(const Expected& /*values*/) const { return {}; }

  // For a column that holds every value of a computed type.
  [[nodiscard]] virtual std::string column_type(const Type& computed) const;
  [[nodiscard]] std::string create_table(
      const TableName& name, const Schema& schema,
      const std::function<std::string(std::size_t position)>& type_name) const;
  // One statement for each column, through free names, so that columns can trade theirs.
  [[nodiscard]] std::string rename_columns(const TableName& table, const Alteration& change) const;

 protected:
  [[nodiscard]] virtual std::string with_limit(const std::string& select, std::uint64_t rows) const = 0;
  // How literal() writes a value that goes in quotes.
  [[nodiscard]] virtual std::string text_literal(std::string_view text) const { return quote_text(text); }
  [[nodiscard]] static std::string text_of(const Value& value);
  // Whether it is NaN or an infinity.
  [[nodiscard]] static bool is_special_number(const Value& value);

 private:
  [[nodiscard]] Error unsupported(std::string_view ability) const;

  Traits traits_;
};

// As put_text(), but a timestamp has a space before its time, as in SQL.
void put_sql_text(std::string& out, const Value& value);

// Whether a query has the word ORDER.
[[nodiscard]] bool may_be_ordered(std::string_view sql);

}  // namespace tailrace::db
