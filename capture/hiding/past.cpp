#include <algorithm>
#include <set>

#include "capture/hiding/former_names.h"
#include "capture/hiding/hiding.h"
#include "capture/schema/column_names.h"
#include "transform/hiding/inheritance.h"

// Finds the columns of a table's stored versions whose values are hidden now.
namespace tailrace::capture {
namespace {

using stream::derivation_of;
using stream::HiddenColumn;
using transform::Exposure;
using transform::exposure_of;

bool is_excluded(const config::Options& options, const std::string& name) {
  return std::ranges::count(options.names("exclude"), name) > 0;
}

// One column id through the versions of its table.
struct Lineage {
  std::uint32_t id = 0;
  std::string name;  // The last that is known: in the source, or else of the derived column.
  bool is_derived = false;
  std::uint32_t number = 0;
  std::uint32_t source_id = 0;
  std::uint32_t heir = 0;  // The id under which its name goes on, as after a change of type.
  std::set<std::string> derivations;

  void follow(const Schema& version) {
    const Column* column = version.column(heir);
    const auto same_name = std::ranges::find_if(
        version.columns, [&](const Column& each) { return replaced_or_copied_name(version, each) == name; });
    if (column == nullptr && same_name != version.columns.end()) column = &*same_name;
    if (column == nullptr) return;
    heir = column->id;
    const std::string& in_source = replaced_or_copied_name(version, *column);
    if (name.empty() || is_derived || !in_source.empty()) {
      is_derived = in_source.empty();
      name = is_derived ? column->name : in_source;
    }
    if (column->number == 0) return;
    number = column->number;
    source_id = version.source_id;
  }
};

std::map<std::uint32_t, Lineage> trace_columns(const std::vector<SchemaPtr>& versions) {
  std::map<std::uint32_t, Lineage> lineages;
  for (const SchemaPtr& version : versions) {
    for (const Column& column : version->columns) {
      const Lineage first{.id = column.id, .heir = column.id};
      lineages.try_emplace(column.id, first).first->second.derivations.insert(derivation_of(column));
    }
    if (version->is_interim) continue;  // Its names may be older than those of the version before it.
    for (auto& [id, lineage] : lineages) lineage.follow(*version);
  }
  return lineages;
}

// Nothing if no stored version has other values under that id than `now` has.
std::optional<HiddenColumn> as_hidden(const Lineage& lineage, const std::string& name, const Schema& now) {
  const Column* const column = now.column(lineage.id);
  const bool was_clear = lineage.derivations.contains("") || lineage.derivations.contains("=" + name);
  HiddenColumn hidden{.id = lineage.id, .name = name, .was_clear = was_clear};
  if (column == nullptr) return hidden;
  hidden.mask = derivation_of(*column);
  if (hidden.mask.empty() || copied_name(now, *column) == name ||
      lineage.derivations == std::set{hidden.mask})
    return std::nullopt;
  // The targets must be told which keys of an earlier mask to delete.
  if (!was_clear && now.is_key(static_cast<std::size_t>(column - now.columns.data()))) return std::nullopt;
  return hidden;
}

class PastColumns {
 public:
  PastColumns(const stream::Stream& stream, const Plan& plan, const Schema& planned)
      : stream_(stream),
        plan_(plan),
        planned_(planned),
        versions_(stream.hidden().versions(planned.table_id)),
        recorded_(stream.hidden().with_lifted(planned.table_id)) {
    std::erase_if(recorded_, [](const HiddenColumn& column) { return !column.is_confirmed; });
  }

  [[nodiscard]] std::vector<HiddenColumn> run() const {
    std::vector<HiddenColumn> found;
    std::ranges::copy_if(recorded_, std::back_inserter(found),
                         [](const HiddenColumn& column) { return column.lifted_at != 0; });
    for (const auto& [id, lineage] : trace_columns(versions_)) {
      const HiddenColumn* const before = recorded(id);
      std::optional<HiddenColumn> now = judge(lineage, before);
      if (now) {
        const bool is_same = before != nullptr && before->mask == now->mask;
        now->hidden_at = is_same ? before->hidden_at : stream_.log().head().last;
        found.push_back(*now);
      } else if (before != nullptr && planned_.column(id) != nullptr && !is_stored()) {
        found.emplace_back(*before).lifted_at = last_version();
      }
    }
    std::ranges::stable_sort(found, {}, &HiddenColumn::id);
    return found;
  }

 private:
  [[nodiscard]] const HiddenColumn* recorded(std::uint32_t id) const {
    const auto found = std::ranges::find_if(
        recorded_, [&](const HiddenColumn& column) { return column.id == id && column.lifted_at == 0; });
    return found == recorded_.end() ? nullptr : &*found;
  }

  [[nodiscard]] bool is_stored() const { return planned_ == *stream_.catalog().newest(planned_.name); }
  [[nodiscard]] SchemaId last_version() const { return versions_.back()->id; }

  [[nodiscard]] bool is_hidden(const std::string& name) const {
    return exposure_of(plan_.options, name) != Exposure::kClear;
  }

  [[nodiscard]] std::optional<HiddenColumn> judge(const Lineage& lineage, const HiddenColumn* before) const {
    if (lineage.is_derived) {
      const bool hides = is_excluded(plan_.options, lineage.name) ||
                         (before != nullptr && plan_.options.text("derive." + lineage.name).empty());
      return hides ? as_hidden(lineage, lineage.name, planned_) : std::nullopt;
    }
    const std::string& known = before != nullptr ? before->name : lineage.name;
    const db::ColumnInfo* const column = in_source(lineage, known);
    if (column == nullptr ? before == nullptr : !is_hidden(column->name)) return std::nullopt;
    return as_hidden(lineage, column == nullptr ? known : column->name, planned_);
  }

  // Null if the source has dropped it.
  [[nodiscard]] const db::ColumnInfo* in_source(const Lineage& lineage, const std::string& name) const {
    const std::vector<db::ColumnInfo>& columns = plan_.info.columns;
    const db::ColumnInfo* const namesake = plan_.info.column(name);
    if (lineage.source_id != 0 && lineage.source_id == plan_.info.id && lineage.number != 0) {
      const auto found = std::ranges::find(columns, lineage.number, &db::ColumnInfo::number);
      return found == columns.end() ? namesake : &*found;
    }
    if (namesake != nullptr && is_hidden(name)) return namesake;
    // It may have been renamed, without evidence, to a column that is hidden now.
    if (planned_.column(lineage.id) != nullptr) return namesake;
    const std::optional<stream::SourceTable> last = stream_.hidden().source_table(plan_.name);
    for (const auto& column : source_table_of(plan_, last ? &*last : nullptr).columns) {
      if (column.is_hidden && column.former_names.contains(name)) return plan_.info.column(column.name);
    }
    return namesake;
  }

  const stream::Stream& stream_;
  const Plan& plan_;
  const Schema& planned_;
  std::vector<SchemaPtr> versions_;
  std::vector<HiddenColumn> recorded_;
};

// What `options` hide of a column, as far as that can be told without the source.
std::optional<HiddenColumn> assume_column(const config::Options& options, const Lineage& lineage,
                                          const Schema& newest) {
  const Column* const column = newest.column(lineage.id);
  const Exposure exposure = exposure_of(options, lineage.name);
  const bool is_renamed = column != nullptr && options.has("rename");
  if (lineage.is_derived ? !is_excluded(options, lineage.name) || is_renamed : exposure == Exposure::kClear)
    return std::nullopt;
  // A copy that `derive` makes under another name is meant to be seen.
  if (column != nullptr && !column->copy_of.empty() && column->replaces.empty()) return std::nullopt;
  const bool is_pending =
      column != nullptr && (exposure == Exposure::kLeftOut || derivation_of(*column).empty());
  return as_hidden(lineage, lineage.name, is_pending ? Schema() : newest);
}

void assume_table(const config::Options& configured, const Schema& newest, stream::Stream& stream) {
  stream::HiddenColumns& hidden = stream.hidden();
  const std::map<std::uint32_t, Lineage> lineages = trace_columns(hidden.versions(newest.table_id));
  std::vector<std::string> names;
  names.reserve(lineages.size());
  for (const auto& [id, lineage] : lineages) names.push_back(lineage.name);
  const config::Options options = transform::fit_hiding(configured, names);
  const std::vector<HiddenColumn> recorded = hidden.of(newest.table_id);
  const bool was_planned = hidden.source_table(newest.name).has_value();
  std::vector<HiddenColumn> columns = hidden.with_lifted(newest.table_id);
  for (const auto& [id, lineage] : lineages) {
    std::optional<HiddenColumn> found = assume_column(options, lineage, newest);
    if (!found) continue;
    const auto is_it = [&](const HiddenColumn& each) {
      return each.id == found->id && each.mask == found->mask;
    };
    // `columns` also leaves out what the source has dropped, and capture has told the two apart.
    const bool was_dropped = was_planned && newest.column(id) == nullptr &&
                             !is_excluded(options, lineage.name) &&
                             exposure_of(options, lineage.name) == Exposure::kLeftOut;
    if (was_dropped || std::ranges::any_of(recorded, is_it)) continue;
    found->is_confirmed = false;
    found->hidden_at = stream.log().head().last;
    columns.push_back(*found);
  }
  hidden.set(newest.table_id, std::move(columns));
}

bool may_hide(const config::Options& options) {
  return options.has("exclude") || options.has("derive") || options.has("columns");
}

// A renamed table keeps its id where the source has such, and else it began with the columns of the old one.
bool may_succeed(const stream::Stream& stream, const Plan& plan, const Schema& former) {
  if (former.source_id != 0 && former.source_id == plan.info.id) return true;
  const SchemaPtr stored = stream.catalog().newest(plan.name);
  if (stored && stream.catalog().schema(stored->table_id).column_names() == former.column_names())
    return true;
  return std::ranges::all_of(former.columns, [&](const Column& column) {
    const std::string& name = replaced_or_copied_name(former, column);
    return name.empty() || plan.info.column(name) != nullptr;
  });
}

void hide_like(const Plan& plan, const Schema& former, stream::Stream& stream) {
  std::vector<HiddenColumn> columns = stream.hidden().with_lifted(former.table_id);
  std::erase_if(columns, [](const HiddenColumn& column) { return !column.is_confirmed; });
  const std::size_t known = columns.size();
  for (const auto& [id, lineage] : trace_columns(stream.hidden().versions(former.table_id))) {
    if (plan.info.column(lineage.name) == nullptr ||
        exposure_of(plan.options, lineage.name) == Exposure::kClear)
      continue;
    const Column* const last = former.column(id);
    const bool is_masked = last != nullptr && !derivation_of(*last).empty();
    const std::optional<HiddenColumn> found = as_hidden(lineage, lineage.name, is_masked ? former : Schema());
    const auto is_it = [&](const HiddenColumn& each) { return each.id == found->id && each.lifted_at == 0; };
    if (found && std::ranges::none_of(columns, is_it)) columns.push_back(*found);
  }
  if (columns.size() > known) stream.hidden().set(former.table_id, std::move(columns));
}

}  // namespace

void hide_under_former_names(stream::Stream& stream, const std::vector<Plan>& plans,
                             const std::vector<stream::SourceTable>& changed) {
  std::set<TableName> changed_names;
  for (const stream::SourceTable& table : changed) changed_names.insert(table.name);
  std::set<TableName> planned;
  std::vector<const Plan*> hiding;
  std::vector<const Plan*> newly_hiding;
  for (const Plan& plan : plans) {
    planned.insert(plan.name);
    if (plan.problem || !may_hide(plan.options)) continue;
    hiding.push_back(&plan);
    if (changed_names.contains(plan.name)) newly_hiding.push_back(&plan);
  }
  for (const SchemaPtr& former : stream.catalog().newest()) {
    if (planned.contains(former->name)) continue;
    for (const Plan* plan : stream.catalog().is_retired(former->table_id) ? newly_hiding : hiding) {
      if (may_succeed(stream, *plan, *former)) hide_like(*plan, *former, stream);
    }
  }
}

std::vector<HiddenColumn> hidden_columns(const stream::Stream& stream, const Plan& plan,
                                         const Schema& planned) {
  if (planned.table_id == 0 ||
      (!may_hide(plan.options) && stream.hidden().with_lifted(planned.table_id).empty()))
    return {};
  return PastColumns(stream, plan, planned).run();
}

void record_hidden_columns(stream::Stream& stream, const Plan& plan, const Schema& planned) {
  stream.hidden().set(planned.table_id, hidden_columns(stream, plan, planned));
}

void assume_hidden_columns(const config::Config& config, const std::string& source, stream::Stream& stream) {
  const std::vector<const config::TableEntry*> entries = config.entries(source);
  if (std::ranges::none_of(entries, may_hide, &config::TableEntry::options)) return;
  for (const SchemaPtr& newest : stream.catalog().newest()) {
    try {
      const std::optional<config::Options> options =
          config.table_options(source, newest->name, newest->in_default_space);
      if (options && may_hide(*options)) assume_table(*options, *newest, stream);
    } catch (const Error& error) {
      // Entries compete for the table, which capture and the sinks report. Until then each of them counts.
      if (error.fault() != Fault::kConfig) throw;
      for (const config::TableEntry* entry : entries) {
        if (entry->names(newest->name, newest->in_default_space))
          assume_table(entry->options, *newest, stream);
      }
    }
  }
}

}  // namespace tailrace::capture
