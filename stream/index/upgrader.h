#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stream/catalog/catalog.h"

namespace tailrace::stream {

// What has changed about a table since a row was stored.
struct VersionGap {
  bool has_other_version = false;
  bool has_other_transform = false;
  bool has_other_formula = false;       // Of a column that goes on.
  bool compares_other_columns = false;  // So an equal fingerprint does not mean an equal row.
  bool reuses_name = false;   // The row has a value in a column that is gone, and none in its namesake.
  bool hides_values = false;  // A column that is not compared is new, or has another formula.
};

// A stored row keeps the version that it was written in. This gives it the columns of another.
class Upgrader {
 public:
  explicit Upgrader(const Catalog& catalog) : catalog_(catalog) {}

  // A column that `from` lacks is NULL. The result lasts until the next call, unless it is `row` itself.
  std::string_view upgrade(std::string_view row, SchemaId from, const Schema& to) {
    return from == to.id || row.empty() ? row : rearrange(row, from, to);
  }
  // `row` is empty if only its fingerprint is known.
  VersionGap gap(std::string_view row, SchemaId from, const Schema& to) {
    return from == to.id ? VersionGap() : measure(row, from, to);
  }

 private:
  void compare(SchemaId from, const Schema& to);
  VersionGap measure(std::string_view row, SchemaId from, const Schema& to);
  std::string_view rearrange(std::string_view row, SchemaId from, const Schema& to);

  const Catalog& catalog_;
  SchemaId from_ = 0;
  SchemaId to_ = 0;
  std::vector<std::optional<std::size_t>> positions_;  // In `from_`, of each column of `to_`.
  // Where a column of `from_` is gone and one of `to_` has its name: the positions of both.
  std::vector<std::pair<std::size_t, std::size_t>> replaced_;
  VersionGap gap_;
  std::vector<std::string_view> cells_;
  std::string row_;
};

}  // namespace tailrace::stream
