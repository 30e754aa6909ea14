#include "sinks/topic_loader/seen_columns.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/tagged.h"
#include "base/text.h"
#include "transform/hiding/inheritance.h"
#include "transform/selection.h"

namespace tailrace::sinks {
namespace {

constexpr std::string_view kSeenPrefix = "columns/";

std::string seen_key(const TableName& table) { return std::string(kSeenPrefix) + digest(table.text()); }

// Past the last column if there is none.
std::size_t position_in(const Schema& version, const std::string& name) {
  return static_cast<std::size_t>(std::ranges::find(version.columns, name, &Column::name) -
                                  version.columns.begin());
}

bool is_in_version(const Schema& version, const std::string& name) {
  return position_in(version, name) < version.columns.size();
}

}  // namespace

SeenColumns::SeenColumns(const Route& route, const Metadata& metadata, const TableName& table,
                         bool in_default_space, const std::optional<StoredVersion>& stored)
    : route_(route),
      metadata_(metadata),
      table_(table),
      in_default_space_(in_default_space),
      options_(topic_table_options(route, table, in_default_space)) {
  if (const auto found = metadata.find(seen_key(table)); found != metadata.end()) {
    decode(found->second);
  } else if (stored) {
    remember(stored->schema, stored->lineage == kByNames ? "" : stored->lineage);
  }
}

SeenColumns::SeenColumns(const Route& route, const Metadata& metadata, std::string_view record)
    : route_(route), metadata_(metadata) {
  decode(record);
  options_ = topic_table_options(route, table_, in_default_space_);
}

void SeenColumns::decode(std::string_view record) {
  const TaggedReader reader = TaggedReader::of_record(record);
  fields(*this, reader);
}

bool SeenColumns::save(Sink& sink) const {
  const std::string record = encode_record(*this);
  if (record == sink.metadata(seen_key(table_))) return false;
  sink.set_metadata(seen_key(table_), record);
  return true;
}

const SeenColumns::Entry* SeenColumns::find(const std::string& name) const {
  const auto found = std::ranges::find(entries_, name, &Entry::name);
  return found == entries_.end() ? nullptr : &*found;
}

const SeenColumns::Entry* SeenColumns::present(std::uint32_t id) const {
  const auto found =
      std::ranges::find_if(entries_, [&](const Entry& each) { return each.is_present && each.id == id; });
  return id == 0 || found == entries_.end() ? nullptr : &*found;
}

bool SeenColumns::is_left_out(const std::string& name) const {
  if (!options_.has("exclude") && !options_.has("columns")) return false;
  return !transform::is_kept(transform::fit_hiding(options_, {name}), name);
}

bool SeenColumns::hides(const std::string& name) const {
  const Entry* const entry = find(name);
  if (entry != nullptr && entry->is_present) return is_left_out(name);
  if (const Entry* const renamed = entry == nullptr ? nullptr : present(entry->id))
    return is_left_out(renamed->name);
  // A list of `columns` cannot name one that is gone, so only `exclude` hides it.
  return std::ranges::count(transform::fit_hiding(options_, {name}).names("exclude"), name) > 0;
}

bool SeenColumns::is_dropped(const std::string& name) const {
  const Entry* const entry = find(name);
  return entry != nullptr && !entry->is_present && present(entry->id) == nullptr;
}

// The hidden column that may have become the one at `position`: it has gone as this one came, it has given
// up its place to this one, or the two have changed places.
const SeenColumns::Entry* SeenColumns::suspect_by_names(const Schema& version, std::size_t position) const {
  const Entry* const known = find(version.columns[position].name);
  for (const Entry& hidden : entries_) {
    if (hidden.is_settled || !hides(hidden.name)) continue;
    const bool is_gone = !is_in_version(version, hidden.name);
    const bool has_its_place = hidden.is_present && hidden.position == position;
    if (known == nullptr && (is_gone || has_its_place)) return &hidden;
    if (known == nullptr || !has_its_place) continue;
    // After a plain drop, the next column moves up into the place.
    if (is_gone ? known->position != position + 1 && has_moved_alone(version, *known)
                : position_in(version, hidden.name) == known->position)
      return &hidden;
  }
  return nullptr;
}

// Whether the column has changed sides with another, which no drop or addition explains.
bool SeenColumns::has_moved_alone(const Schema& version, const Entry& entry) const {
  const std::size_t now = position_in(version, entry.name);
  return std::ranges::any_of(entries_, [&](const Entry& other) {
    return other.is_present && is_in_version(version, other.name) &&
           (other.position < entry.position) != (position_in(version, other.name) < now);
  });
}

// A renamed table, a copy and a detached partition all come as a new table with much the same columns.
void SeenColumns::check_copies(const Schema& version) const {
  const std::vector<std::string> included = options_.names("include");
  for (const auto& [name, record] : metadata_) {
    if (!name.starts_with(kSeenPrefix)) continue;
    const SeenColumns other(route_, metadata_, record);
    const auto count = std::ranges::count(other.entries_, true, &Entry::is_present);
    const auto shared = std::ranges::count_if(other.entries_, [&](const Entry& each) {
      return each.is_present && is_in_version(version, each.name);
    });
    if (4 * shared < 3 * std::max(count, std::ssize(version.columns))) continue;
    const bool has_left =
        !route_.config.table_options(route_.source.name, other.table_, other.in_default_space_);
    for (const Entry& entry : other.entries_) {
      if (is_in_version(version, entry.name) && (has_left ? entry.was_hidden : other.hides(entry.name)) &&
          !is_left_out(entry.name) && std::ranges::count(included, entry.name) == 0)
        throw suspicion(entry.name, entry.name, other.table_);
    }
  }
}

std::set<std::string> SeenColumns::admit(const Schema& version, const std::string& lineage) {
  if (entries_.empty()) check_copies(version);
  const bool has_ids = !lineage.empty() && lineage == lineage_;
  // Partitions are loaded at their own pace, so versions come in any order.
  const bool is_earlier = has_ids && version.id < version_;
  const std::vector<std::string> included = options_.names("include");
  std::set<std::string> hidden;
  for (std::size_t at = 0; at < version.columns.size(); ++at) {
    const Column& column = version.columns[at];
    const Entry* const same = has_ids ? present(column.id) : nullptr;
    if (is_left_out(column.name) || (is_earlier && same != nullptr && is_left_out(same->name))) {
      if (version.is_key(at)) throw transform::left_out(options_, column.name, "the key");
      hidden.insert(column.name);
      continue;
    }
    if (is_earlier || std::ranges::count(included, column.name) > 0) continue;
    // A column that is renamed and retyped at once gets a new id.
    const Entry* const suspect = same != nullptr ? same : suspect_by_names(version, at);
    const bool lives_on =
        has_ids && suspect != nullptr && suspect != same && version.column(suspect->id) != nullptr;
    if (suspect != nullptr && !lives_on && hides(suspect->name))
      throw suspicion(column.name, suspect->name, table_);
  }
  if (!is_earlier && !version.is_interim) remember(version, lineage);
  return hidden;
}

void SeenColumns::remember(const Schema& version, const std::string& lineage) {
  const bool has_new_names = std::ranges::any_of(
      version.columns, [&](const Column& column) { return find(column.name) == nullptr; });
  for (Entry& entry : entries_) {
    entry.is_present = false;
    entry.is_settled = entry.is_settled || has_new_names;
    if (lineage != lineage_) entry.id = 0;
  }
  for (std::size_t at = 0; at < version.columns.size(); ++at) {
    const Column& column = version.columns[at];
    const auto known = std::ranges::find(entries_, column.name, &Entry::name);
    (known == entries_.end() ? entries_.emplace_back() : *known) = {.name = column.name,
                                                                    .id = lineage.empty() ? 0 : column.id,
                                                                    .position = at,
                                                                    .was_hidden = is_left_out(column.name)};
  }
  lineage_ = lineage;
  version_ = version.id;
}

Error SeenColumns::suspicion(const std::string& column, const std::string& hidden,
                             const TableName& where) const {
  return {Fault::kOperatorAction,
          fmt::format(R"(table {}: column "{}" may hold what was hidden as "{}"{})", table_.text(), column,
                      hidden, where == table_ ? "" : " in table " + where.text()),
          fmt::format(
              R"(in an entry for "{0}", add "{1}" to exclude; if it may be seen, write include = ["{1}"])",
              in_default_space_ ? table_.table : table_.text(), column)};
}

}  // namespace tailrace::sinks
