#include "flows/steps/former_columns.h"

#include <algorithm>

#include "base/text.h"

namespace tailrace::flows {
namespace {

// The column of `before` that has ended, and whose place `column` takes in `after`.
const Column* replaced_by(const Column& column, const Schema& before, const Schema& after) {
  const bool by_number = before.source_id != 0 && before.source_id == after.source_id && column.number != 0;
  const Column* namesake = nullptr;
  for (const Column& old : before.columns) {
    if (after.column(old.id) != nullptr) continue;
    if (by_number && old.number == column.number) return &old;
    if (lower_case(old.name) == lower_case(column.name)) namesake = &old;
  }
  return namesake;
}

}  // namespace

FormerColumns::FormerColumns(const stream::HiddenColumns& hidden, SchemaPtr present)
    : hidden_(hidden), present_(std::move(present)) {
  std::map<std::string, std::uint32_t> last_named;
  SchemaPtr before;
  for (const SchemaPtr& after : hidden.versions(present_->table_id)) {
    if (after->is_interim || after->id > present_->id) continue;
    for (const Column& column : after->columns) {
      const Column* const old = before ? replaced_by(column, *before, *after) : nullptr;
      std::uint32_t former = old == nullptr ? 0 : old->id;
      // A twin may take the name of a column that was dropped some versions ago.
      const auto named = last_named.find(column.name);
      if (old == nullptr && named != last_named.end() && before->column(column.id) != nullptr &&
          after->column(named->second) == nullptr)
        former = named->second;
      last_named[column.name] = column.id;
      if (former == 0) continue;
      std::vector<std::uint32_t>& line = replaced_[column.id];
      line.push_back(former);
      std::ranges::copy(replaced_[former], std::back_inserter(line));
    }
    before = after;
  }
}

// The stream withholds a hidden column's values by its id, which the columns before it do not have.
bool FormerColumns::may_show(const Column& former, const Column& present) const {
  const bool is_of_source = !former.replaces.empty() || !present.replaces.empty() || former.formula.empty();
  if (is_of_source && stream::derivation_of(former) != stream::derivation_of(present)) return false;
  return !hidden_.shows(*present_, present.id);
}

bool FormerColumns::is_excluded(std::uint32_t id) const {
  return std::ranges::any_of(hidden_.of(present_->table_id), [&](const stream::HiddenColumn& each) {
    return each.id == id && each.mask.empty();
  });
}

const std::vector<FormerColumns::Source>& FormerColumns::sources_in(const Schema& version) {
  const auto [sources, is_new] = sources_.try_emplace(version.id);
  for (std::size_t at = 0; is_new && at < present_->columns.size(); ++at) {
    for (const std::uint32_t id : replaced_[present_->columns[at].id]) {
      if (is_excluded(id)) break;
      const Column* const former = version.column(id);
      if (former != nullptr && may_show(*former, present_->columns[at]))
        sources->second.push_back({at, static_cast<std::size_t>(former - version.columns.data())});
    }
  }
  return sources->second;
}

}  // namespace tailrace::flows
