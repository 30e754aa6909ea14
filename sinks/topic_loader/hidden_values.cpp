#include "sinks/topic_loader/hidden_values.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "sinks/sql/version_writer.h"
#include "transform/selection.h"

namespace tailrace::sinks {
namespace {

TracedColumn traced_by_name(const std::string& name) { return {.name = name, .names = {name}}; }

}  // namespace

HiddenValues::HiddenValues(const Route& route, SqlSink& sink, const StoredVersion& stored,
                           const TableName& target, const SeenColumns& seen)
    : route_(route),
      sink_(sink),
      seen_(seen),
      shown_{.engine = stored.schema.engine, .name = stored.schema.name},
      spec_{&shown_, load_of(seen.options()), target, true, stored.lineage},
      hiding_(sink, spec_) {
  if (!seen.options().has("exclude") && !seen.options().has("columns")) return;
  for (const std::string& name : stored.schema.key_names()) {
    if (seen.hides(name)) throw transform::left_out(seen.options(), name, "the key");
  }
  std::ranges::copy_if(stored.schema.columns, std::back_inserter(shown_.columns),
                       [&](const Column& column) { return !seen.hides(column.name); });
  const db::TableInfo* const table = values_.emplace(sink, spec_, nullptr).table();
  for (const std::string& column : table == nullptr ? std::vector<std::string>() : table->column_names()) {
    const std::string name = values_->names().source_of(column);
    const HidingProgress::Entry* const entry = hiding_.find(traced_by_name(name));
    if (seen.hides(name) && (entry == nullptr || entry->stage != HidingProgress::Stage::kGone))
      names_.insert(name);
  }
}

// Those that we have written.
std::vector<ClearColumn> HiddenValues::columns_of(const std::string& name) const {
  std::vector<ClearColumn> columns =
      values_ ? values_->find(traced_by_name(name), nullptr) : std::vector<ClearColumn>();
  std::erase_if(columns, [](const ClearColumn& column) { return column.is_uncertain || column.is_key; });
  return columns;
}

// The condition for the rows whose values the source still has. Among rows that others have written, nothing
// tells ours.
std::string HiddenValues::current_rows(const std::string& name, const ClearColumn& column) const {
  if (!values_ || column.name != values_->names().of(name) || seen_.is_dropped(name) ||
      spec_.load >= Load::kHistory || route_.keeps_other_rows())
    return "1 = 0";
  return spec_.load == Load::kSoftDelete ? fmt::format("{} IS NULL", kDeletedAt) : "1 = 1";
}

void HiddenValues::erase_current(const std::function<void()>& fence) {
  if (!values_) return;
  for (const std::string& name : names_) {
    const std::vector<ClearColumn> columns = columns_of(name);
    if (columns.empty() || hiding_.find(traced_by_name(name)) != nullptr) continue;
    fence();
    for (const ClearColumn& column : columns) values_->allow_null(column);
    bool has_rest = false;
    for (ClearColumn column : columns) {
      column.clear_rows = current_rows(name, column);
      values_->erase(column, Extent::kAll);
      column.clear_rows.reset();
      has_rest = has_rest || values_->has(column, Extent::kAll);
    }
    hiding_.set(traced_by_name(name),
                {has_rest ? HidingProgress::Stage::kInOtherRows : HidingProgress::Stage::kGone});
    sink_.flush({});
    if (!has_rest) {
      log::info(fmt::format(R"({}: table {}: the clear values of column "{}" have left target {})",
                            route_.describe(), shown_.name.text(), name, spec_.target.text()));
    }
  }
}

void HiddenValues::check_past() const {
  if (!values_ || seen_.options().flag("keep_hidden_past")) return;
  const db::Database& database = sink_.database();
  std::vector<std::string> quoted;
  std::vector<std::string> assignments;
  for (const std::string& name : names_) {
    const HidingProgress::Entry* const entry = hiding_.find(traced_by_name(name));
    if (entry != nullptr && entry->stage == HidingProgress::Stage::kGone) continue;
    for (ClearColumn& column : columns_of(name)) {
      column.clear_rows = fmt::format("NOT ({})", current_rows(name, column));
      if (!values_->has(column, Extent::kAll)) continue;
      quoted.push_back('"' + column.name + '"');
      assignments.push_back(database.quote(column.name) + " = NULL");
    }
  }
  if (quoted.empty()) return;
  throw Error(
      Fault::kOperatorAction,
      fmt::format("target {} waits, as it holds clear values of the hidden column{} {} that the source "
                  "may not give again",
                  spec_.target.text(), quoted.size() == 1 ? "" : "s", join(quoted)),
      fmt::format("to keep them, give the table keep_hidden_past = true; to erase them{}, run: UPDATE {} "
                  "SET {}",
                  route_.keeps_other_rows() ? " in all rows, those of others too" : "",
                  database.from(*values_->table()), join(assignments)));
}

}  // namespace tailrace::sinks
