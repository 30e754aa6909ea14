#pragma once

#include <functional>

#include "flows/fields.h"
#include "flows/spill/spool.h"
#include "model/row.h"

namespace tailrace::flows {

// The rows of a step that may not write yet, each with its number in the input.
class WaitingRows {
 public:
  explicit WaitingRows(std::filesystem::path folder) : spool_(std::move(folder)) {}

  void add(Row row, std::uint64_t number) {
    record_.clear();
    put_row(record_, row);
    put_value(record_, Value::integer(static_cast<std::int64_t>(number)));
    spool_.add(record_);
  }

  void each(const std::function<void(Row, std::uint64_t number)>& visit) const {
    Spool::Cursor cursor(spool_);
    std::vector<Value> values;
    for (std::string_view record; cursor.next(record);) {
      const Row row = read_row(values, record);
      visit(row.first(row.size() - 1), static_cast<std::uint64_t>(row.back().number));
    }
  }

 private:
  Spool spool_;
  std::string record_;
};

}  // namespace tailrace::flows
