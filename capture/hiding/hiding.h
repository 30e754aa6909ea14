#pragma once

#include <vector>

#include "capture/plan.h"
#include "stream/stream.h"

// Keeps what is hidden out of sight while the source and the configuration change.
//
// The configuration names columns and tables, and names change. So the stream remembers each table's columns,
// and which of them were hidden. A table stops if one of those may now be in the clear under another name.
namespace tailrace::capture {

// Gives a problem to each plan that might show hidden values, or whose wildcard hides a name that no table
// has. `stream` is null before the first run.
void check_hiding(const SourceContext& context, const stream::Stream* stream, std::vector<Plan>& plans);

// The same, and the stream remembers the tables that pass.
void accept_hiding(const SourceContext& context, stream::Stream& stream, std::vector<Plan>& plans);

// The columns of the table's stored versions that are hidden once `planned`, which has its ids, is the
// newest. Those that are hidden no more are among them, with HiddenColumn::lifted_at.
[[nodiscard]] std::vector<stream::HiddenColumn> hidden_columns(const stream::Stream& stream, const Plan& plan,
                                                               const Schema& planned);

// Stores them. It comes before `planned` is stored.
void record_hidden_columns(stream::Stream& stream, const Plan& plan, const Schema& planned);

// Hides in the events of each table that is no longer captured what a plan hides that may be the same table
// under a new name. accept_hiding() calls it. A table that is retired has been held against all plans but
// those of the `changed` tables.
void hide_under_former_names(stream::Stream& stream, const std::vector<Plan>& plans,
                             const std::vector<stream::SourceTable>& changed);

// Hides what the configuration alone tells, until capture has asked the source. It comes before any event of
// a newly opened stream is read, and stores nothing.
void assume_hidden_columns(const config::Config& config, const std::string& source, stream::Stream& stream);

}  // namespace tailrace::capture
