#pragma once

#include <map>
#include <vector>

#include "stream/catalog/hidden_columns.h"

namespace tailrace::flows {

// A column that is retyped, or swapped for a twin, is a new one in the stream. Rows that were stored before
// have its values in the column that it has replaced.
class FormerColumns {
 public:
  struct Source {
    std::size_t present = 0;  // The positions in the two versions.
    std::size_t former = 0;
  };

  FormerColumns(const stream::HiddenColumns& hidden, SchemaPtr present);

  // Where a row of `version` has values for the present columns, the latest first. None is hidden.
  const std::vector<Source>& sources_in(const Schema& version);

 private:
  [[nodiscard]] bool is_excluded(std::uint32_t id) const;
  [[nodiscard]] bool may_show(const Column& former, const Column& present) const;

  const stream::HiddenColumns& hidden_;
  SchemaPtr present_;
  std::map<std::uint32_t, std::vector<std::uint32_t>> replaced_;  // By the ids of columns, the latest first.
  std::map<SchemaId, std::vector<Source>> sources_;
};

}  // namespace tailrace::flows
