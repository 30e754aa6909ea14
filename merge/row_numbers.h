#pragma once

#include <deque>
#include <span>
#include <string>
#include <vector>

#include "model/report.h"
#include "model/row_id.h"
#include "stream/checkpoint.h"

namespace tailrace::merge {

// Gives numbers to the rows that a log reports of tables without a key; see model/row_id.h.
//
// No count of equal rows is stored. Their numbers have no gap, so a search of the row index finds the last.
class RowNumbers {
 public:
  RowNumbers(const stream::Stream& stream, stream::Checkpoint& checkpoint)
      : stream_(stream), checkpoint_(checkpoint) {}

  // Returns the same reports with their numbers, which last as long as this object. The checkpoint must have
  // no rows yet. Call it once.
  std::span<const Report> number(std::span<const Report> run);

 private:
  // The rows of one table that are equal to each other.
  struct Equals {
    const Schema* schema = nullptr;
    std::string key;
    RowNumber count = 0;   // There are at least so many.
    RowNumber absent = 0;  // The lowest number that is known to be free, or 0.
  };
  struct Unnumbered {
    std::size_t at = 0;
    const Schema* schema = nullptr;
    std::size_t equals = 0;
  };

  void group(std::span<const Report> run);
  void count(std::span<Equals> of_one_table);
  [[nodiscard]] std::vector<bool> find(const std::vector<Equals*>& wanted) const;
  void assign(Report& report, Equals& equals);

  const stream::Stream& stream_;
  stream::Checkpoint& checkpoint_;
  std::vector<Unnumbered> unnumbered_;
  std::vector<Equals> equals_;  // By table, then key.
  std::vector<Report> reports_;
  std::deque<std::string> bytes_;
};

}  // namespace tailrace::merge
