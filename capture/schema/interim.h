#pragma once

#include "capture/schema/alignment.h"
#include "capture/schema/binding.h"

namespace tailrace::capture {

// The logged column at a position, as it must be decoded. Nothing if it cannot be.
using DescribeLogged = std::function<std::optional<db::ColumnInfo>(std::size_t position, const ColumnMatch&)>;

// What becomes of rows that were logged under another definition than the present one.
//
// They keep the columns of their time: the present version's, without those that were added later, and with
// those that were dropped or replaced since. A transform gets its present input, with the latter behind it.
struct Interim {
  Schema version;  // Equal to the present one if that will do.
  std::vector<Binding::Input> inputs;
  // For a transformed table: where each column of `version` stands in the transform's output, if that is
  // followed by the rest of the inputs.
  std::vector<std::size_t> outputs;
  // By column id: a type that would hold the logged values too, where the present version has no room for
  // them.
  std::map<std::uint32_t, Type> wider;
  bool is_as_planned = false;  // The rows lack nothing, and no value is converted.
};

// Nothing if the rows lack their key, or if a hidden value could be taken for another.
[[nodiscard]] std::optional<Interim> plan_interim(const Table& table, const stream::HiddenColumns& hidden,
                                                  const std::vector<ColumnMatch>& matches,
                                                  const DescribeLogged& describe);

}  // namespace tailrace::capture
