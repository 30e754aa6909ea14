#pragma once

#include "capture/strategy.h"
#include "transform/evaluator.h"

// What capture does to keep the deletes that the source has not stated within max_deletes.
namespace tailrace::capture {

// Comes when the table's plan or the rows of its lookups have changed. It leaves the database as it is.
void update_selection(Table& table);

// How many rows the table's present scan may delete.
[[nodiscard]] DeleteLimit scan_limit(const Table& table, const stream::Stream& stream);

// Comes after each reading of the catalog.
void watch_selection(const Context& context, Table& table);

// Comes after a scan whose deletes were not held.
void accept_selection(Table& table, BatchBuilder& builder);

// The rows of a partition that is no longer among `partitions` count as deleted by the source.
void notice_dropped_partitions(Table& table, const std::vector<std::string>& partitions,
                               BatchBuilder& builder);

// Whether a changed row with this disposition must stay in the targets until a scan has shown how many others
// the new transform removes. The table then owes that scan, and the caller saves its progress.
[[nodiscard]] bool waits_for_scan(Table& table, transform::RowDisposition disposition,
                                  const stream::Stream& stream);

// A new key replaces every row. Throws DeletesHeld if too few would come back as `planned`.
void check_new_key(const Context& context, Table& table, const Schema& planned);

}  // namespace tailrace::capture
