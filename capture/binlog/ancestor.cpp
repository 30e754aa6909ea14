#include "capture/binlog/ancestor.h"

#include <algorithm>

#include "base/text.h"
#include "capture/binlog/compression.h"

namespace tailrace::capture::binlog {
namespace {

// A column that neither image has may still have changed: it may be generated, or set by a trigger.
bool may_differ(const Cell& before, const Cell& after) {
  if (before.form == Form::kLeftOut) return true;
  return after.form != Form::kLeftOut && (before.form != after.form || before.stored != after.stored);
}

}  // namespace

void Ancestor::describe(std::string_view description, const MapOrigin& origin) {
  if (!minds_updates() || !columns_.describe(description, origin)) return;
  names_.clear();
  for (const LoggedColumn& column : columns_.get()) names_.push_back(lower_case(column.name));
}

bool Ancestor::minds_updates() const {
  return std::ranges::any_of(heirs_, [](const Heir& heir) { return !heir.cause.changes.updates_of.empty(); });
}

void Ancestor::decode(const RowsEvent& event, Transaction& transaction) {
  using enum RowsEvent::Operation;
  if (event.operation == kInsert) return;
  if (event.operation == kUpdate && minds_updates()) compare_rows(event);
  const auto is_updated = [&](const std::string& column) { return may_have_updated(column); };
  for (const auto& [table, cause] : heirs_) {
    const bool may_delete = event.operation == kDelete || cause.keeps_history;
    if ((may_delete && cause.changes.deletes) ||
        (event.operation == kUpdate && std::ranges::any_of(cause.changes.updates_of, is_updated))) {
      transaction.cascade_into(*table);
    }
  }
}

void Ancestor::compare_rows(const RowsEvent& event) {
  is_updated_.assign(names_.size(), false);
  if (names_.empty()) return;
  std::string expanded;
  ByteReader in(event.is_compressed ? expand(event.rows, expanded) : event.rows);
  do {
    images_.read(in, event, columns_.get());
    for (std::size_t at = 0; at < names_.size(); ++at) {
      if (may_differ(images_.before[at], images_.after[at])) is_updated_[at] = true;
    }
  } while (!in.done());
}

// A column that the log does not name may have had another name then.
bool Ancestor::may_have_updated(const std::string& column) const {
  const auto found = std::ranges::find(names_, column);
  return found == names_.end() || is_updated_[static_cast<std::size_t>(found - names_.begin())];
}

}  // namespace tailrace::capture::binlog
