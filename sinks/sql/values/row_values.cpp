#include "sinks/sql/values/row_values.h"

#include <algorithm>

namespace tailrace::sinks {
namespace {

// The columns that tell rows apart, or say whose and how current they are. Under `append` the target has no
// key, but the source's still counts.
std::vector<std::string> irreplaceable_columns(const Shape& shape, const Schema& version,
                                               const Schema& layout) {
  const std::size_t first_added = version.columns.size() - (version.shard.empty() ? 0 : 1);
  std::vector<std::string> names;
  for (std::size_t at = 0; at < layout.columns.size(); ++at) {
    const Shape::Place* const place = shape.find(layout.columns[at].id);
    if (place != nullptr && (at >= first_added || version.is_key(at))) names.push_back(place->name);
  }
  return names;
}

}  // namespace

RowValues::RowValues(const Route& route, db::Database& database, const db::TableInfo& table,
                     const Shape& shape, const Schema& version, const Schema& layout, const Schema& rows)
    : fitter_(route, database, table, rows, irreplaceable_columns(shape, version, layout)),
      labels_(route, database, table, rows) {}

std::vector<std::string_view> RowValues::fit(RowChanges& changes, WriteSteps& steps) {
  std::vector<std::string_view> refitted;
  for (RowChanges::Changes* rows : {&changes.gone, &changes.changed, &changes.added})
    fit_rows(*rows, steps, refitted);
  if (labels_.is_idle()) return refitted;
  for (const RowChanges::Changes* keys : {&changes.removed, &changes.ended, &changes.returning}) {
    for (const db::Change& change : *keys) labels_.follow({.key = change.key});
  }
  return refitted;
}

void RowValues::fit_rows(RowChanges::Changes& changes, WriteSteps& steps,
                         std::vector<std::string_view>& refitted) {
  if (fitter_.is_idle() && labels_.is_idle()) return;
  for (db::Change& change : changes) {
    if (!labels_.is_idle()) labels_.follow(change);
    const std::string_view fitted = fitter_.fit(change.row, steps.replaced());
    if (fitted.data() == change.row.data()) continue;
    char* const kept = static_cast<char*>(steps.arena().allocate(fitted.size(), 1));
    std::ranges::copy(fitted, kept);
    change.row = {kept, fitted.size()};
    refitted.push_back(change.key);
  }
}

void RowValues::explain(const Error& rejection, WriteSteps::Changes changes) {
  if (rejection.fault() != Fault::kRejected || changes.size() != 1) return;
  if (const std::optional<Error> refusal = labels_.refusal(changes[0].row)) throw Error(*refusal);
  const std::vector<ValueFitter::Finding> findings = fitter_.examine(changes[0].row);
  if (!findings.empty()) throw Error(Fault::kRejected, rejection.what(), findings[0].error.hint());
}

}  // namespace tailrace::sinks
