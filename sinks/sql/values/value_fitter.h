#pragma once

#include <optional>
#include <string>
#include <vector>

#include "db/database.h"
#include "db/roles/value_checking.h"
#include "sinks/replaced_values.h"
#include "sinks/sink.h"

namespace tailrace::sinks {

[[nodiscard]] config::OptionSpec unfit_values_option();

// Replaces the values that a target's columns cannot hold: a zero date by NULL, and others as `unfit_values`
// says. Writes and comparisons both go through it, so they agree. It never changes a key, and it uses the
// connection only while it is made. Each thread needs a copy of its own.
class ValueFitter {
 public:
  // What is wrong with one value of a row.
  struct Finding {
    std::string column;
    Error error;  // With the hint for it.
    bool is_key = false;
    bool is_zero_date = false;
    bool is_replaced = false;
  };

  // `rows` has the target's names. Columns that the table lacks are left alone.
  ValueFitter(const Route& route, db::Database& database, const db::TableInfo& table, const Schema& rows,
              const std::vector<std::string>& key);

  // Whether fit() returns every row as it is.
  [[nodiscard]] bool is_idle() const { return watched_.empty(); }
  // Whether examine() finds nothing in any row.
  [[nodiscard]] bool holds_all() const { return columns_.empty(); }

  // The row itself, or another that lasts until the next call. A value that may not be replaced stays, for
  // the writer to reject.
  std::string_view fit(std::string_view row, ReplacedValues& replaced);
  [[nodiscard]] std::vector<Finding> examine(std::string_view row);

 private:
  enum class Policy : std::uint8_t { kError, kNull, kNearest };

  struct Checked {
    std::size_t position = 0;
    db::ColumnInfo column;
    db::ValueCheck check;
    bool is_key = false;
    bool lacks_zero_date = false;
    bool takes_amount = false;  // It is a number, and its values are money.

    [[nodiscard]] std::optional<Error> refusal(const Value& value) const;
  };

  std::optional<Value> replacement(const Checked& checked, const Value& value, ReplacedValues& replaced);
  [[nodiscard]] std::string hint_for(const Checked& checked, const Value& value) const;

  Policy policy_ = Policy::kError;
  bool is_shard_;
  std::vector<Checked> columns_;      // Those that may refuse a value, in the order of the row.
  std::vector<std::size_t> watched_;  // Those among them whose values may be replaced.
  std::string row_;
  std::string scratch_;
};

}  // namespace tailrace::sinks
