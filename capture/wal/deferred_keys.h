#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "capture/plan.h"
#include "model/report.h"

namespace tailrace::capture::wal {

// Whether only a deferrable constraint keeps these columns unique.
[[nodiscard]] bool is_deferrable(const db::TableInfo& table, const std::vector<std::string>& key);

// One transaction's changes to a table whose key is deferrable.
//
// Until the commit, several rows may have one key. `UPDATE t SET id = id + 1` first moves row 1 to key 2, and
// then the row that was there to key 3. Reported in that order, the second move would remove the first row.
// So the changes are collected, the whole old row tells which of a key's rows has left, and only the net
// effect is reported.
class DeferredKeys {
 public:
  explicit DeferredKeys(SchemaPtr schema) : schema_(std::move(schema)) {}

  // Returns the key that the row had before the transaction, which is empty if it was inserted since.
  std::string remove(const std::string& key, std::string_view row);
  // `first_key` is what remove() has returned for the row, or empty for an insert.
  void add(const std::string& key, std::string row, ReportKind kind, std::string first_key);

  // Hands over one report for each key that has gained or lost a row.
  void report(const std::function<void(const Report&)>& visit) const;

  [[nodiscard]] const Schema& schema() const { return *schema_; }
  // About the memory that it takes.
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  struct Arrival {
    std::size_t order = 0;
    ReportKind kind = ReportKind::kRow;
    std::string first_key;
  };
  // By their rows, since a statement may give all rows of a table one key.
  using Arrivals = std::multimap<std::string, Arrival, std::less<>>;
  struct KeyChanges {
    Arrivals arrivals;        // Those that are still here.
    bool is_vacated = false;  // By the row that had the key before the transaction.

    [[nodiscard]] const Arrivals::value_type& last() const;
  };

  KeyChanges& changes_to(const std::string& key);
  [[nodiscard]] std::string_view moved_from(const KeyChanges& changes) const;

  SchemaPtr schema_;
  std::map<std::string, KeyChanges> keys_;
  std::size_t bytes_ = 0;
  std::size_t added_ = 0;
};

}  // namespace tailrace::capture::wal
