#pragma once

#include <set>
#include <string>
#include <vector>

#include "sinks/hiding/traced_column.h"

namespace tailrace::sinks {

// What one sink holds of a column that is to be purged.
struct Holdings {
  struct InTarget {
    TableName target;
    std::string column;
    std::uint64_t values = 0;
    bool spares_rows = false;        // Some of those values may be in rows of others, and stay.
    bool takes_rows = false;         // The column is in the key, so its rows are deleted.
    std::vector<std::string> views;  // They read a copy, and move to the column that is loaded.
  };

  std::vector<InTarget> targets;
  std::vector<std::string> out_of_reach;
  std::vector<Error> failures;  // Of single targets, which do not keep the others from being purged.
  std::set<std::uint32_t> ids;  // Under which the stream has the values of those columns.
};

struct PurgeMode {
  bool applies = false;     // If not, it only counts.
  bool views_only = false;  // Views on a copy move, and no value is erased.
};

// Looks at every target that the sink has loaded from the table, also under an earlier configuration. If the
// mode applies, the sink's loader must be at rest, and each target is changed in one transaction.
// `newest` is the table's newest version, and has the column only if it is masked.
Holdings purge_sink(const Route& route, const stream::Stream& stream, const Schema& newest,
                    const TracedColumn& traced, PurgeMode mode);

}  // namespace tailrace::sinks
