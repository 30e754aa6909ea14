#include "daemon/jobs/change_watch.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "daemon/selection.h"

namespace tailrace::daemon {

std::optional<std::string> ChangeWatch::look(Service& service, const config::Options& options,
                                             const std::string& known) {
  if (goals_.empty() || changes_ == known) find_changes(service, options);
  if (goals_.empty() || changes_ == known) return std::nullopt;
  std::erase_if(goals_, [&](const Goal& goal) {
    return std::ranges::all_of(service.supervisors(goal.source), [&](const SourceSupervisor* supervisor) {
      const SchemaPtr table = supervisor->stream().catalog().newest(goal.table);
      return !table || supervisor->has_loaded(*table, goal.seq);
    });
  });
  return goals_.empty() ? std::optional(changes_) : std::nullopt;
}

// No change counts while a table is loaded for the first time.
void ChangeWatch::find_changes(Service& service, const config::Options& options) {
  const Selection selection{.tables = options.names("on_change")};
  std::string counts;
  goals_.clear();
  for (const SourceSupervisor* supervisor : service.supervisors(options.text("source"))) {
    const stream::Catalog& catalog = supervisor->stream().catalog();
    for (const SchemaPtr& table : catalog.newest()) {
      if (!selection.names(table->name, table->in_default_space) || catalog.is_retired(table->table_id))
        continue;
      const stream::TableState state = catalog.table(table->table_id);
      if (!state.is_complete) {
        goals_.clear();
        return;
      }
      counts += fmt::format("{} {} {} {} {};", table->table_id, state.counts[Label::kNew],
                            state.counts[Label::kChanged], state.counts[Label::kDeleted], state.reset_rows);
      goals_.push_back({supervisor->source().name, table->name, state.last_seq});
    }
  }
  changes_ = digest(counts);
}

}  // namespace tailrace::daemon
