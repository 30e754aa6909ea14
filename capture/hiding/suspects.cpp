#include "capture/hiding/suspects.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "capture/hiding/former_names.h"
#include "capture/schema/column_names.h"
#include "model/row.h"
#include "stream/index/snapshot.h"
#include "stream/index/upgrader.h"

namespace tailrace::capture {
namespace {

using stream::SourceTable;
using SourceColumn = stream::SourceTable::Column;

constexpr std::size_t kSampledRows = 500;

std::size_t position_in(const SourceTable& table, const std::string& name) {
  return static_cast<std::size_t>(std::ranges::find(table.columns, name, &SourceColumn::name) -
                                  table.columns.begin());
}

const SourceColumn* in_any_case(const SourceTable& table, const std::string& name) {
  if (const SourceColumn* const exact = table.column(name)) return exact;
  const auto found = std::ranges::find_if(
      table.columns, [&](const SourceColumn& column) { return lower_case(column.name) == lower_case(name); });
  return found == table.columns.end() ? nullptr : &*found;
}

bool is_null_cell(std::string_view cell) { return RowReader(cell).next().kind == Kind::kNull; }

// Without numbers, the catalog shows a rename as one name gone and another new, and a rename followed by a
// new column of the old name as just one new name. Places, types and values tell these from an ordinary
// ALTER.
class Reshaping {
 public:
  Reshaping(const SourceContext& context, const stream::Stream& stream, const Plan& plan,
            const SourceTable& before, const SourceTable& now)
      : context_(context), stream_(stream), plan_(plan), before_(before), now_(now) {}

  [[nodiscard]] bool may_be(const SourceColumn& column, const SourceColumn& hidden) const {
    const bool is_new = before_.column(column.name) == nullptr;
    if (column.name == hidden.name) return false;  // The configuration has lifted it.
    if (is_new && now_.column(hidden.name) == nullptr) return !was_clear(column);
    if (!hidden.declared.empty() && column.kind != hidden.kind) return false;
    return is_new ? took_values(column, hidden) : took_name(column, hidden);
  }

 private:
  enum class Verdict : std::uint8_t { kSame, kOther, kAllNull, kUnknown };

  // Whether a new name is known to be that of a clear column whose own is gone.
  [[nodiscard]] bool was_clear(const SourceColumn& column) const {
    return std::ranges::any_of(before_.columns, [&](const SourceColumn& old) {
      return !old.is_hidden && now_.column(old.name) == nullptr &&
             compare(old.name, column.name) == Verdict::kSame;
    });
  }

  // The hidden name is still there, and may have been added again.
  [[nodiscard]] bool took_values(const SourceColumn& column, const SourceColumn& hidden) const {
    std::set<std::string> fresh;
    std::set<std::string> kept;
    std::size_t rows = 0;
    std::size_t equal = 0;
    const auto take = [&](std::string_view row) {
      RowReader cells(row);
      const std::string_view ours = cells.next_encoded();
      const std::string_view theirs = cells.next_encoded();
      if (!is_null_cell(ours)) fresh.insert(digest(ours));
      if (!is_null_cell(theirs)) kept.insert(digest(theirs));
      if (ours == theirs && !is_null_cell(ours)) ++equal;
      return ++rows < kSampledRows;
    };
    context_.database.reader(plan_.info, plan_.info.schema_of({column.name, hidden.name}))
        ->read_first(kSampledRows, {}, take);
    const bool has_its_type = hidden.declared.empty() || column.declared == hidden.declared;
    if (has_its_type && !fresh.empty() && (kept.empty() || fresh == kept) && (equal > 0 || kept.empty()))
      return true;
    const std::size_t place = position_in(now_, hidden.name);
    const bool has_its_place =
        position_in(now_, column.name) < place && place > position_in(before_, hidden.name);
    // A column that was added holds NULL or its default, beside a hidden one that holds more than that.
    const bool looks_added = fresh.size() <= 1 && fresh.size() < kept.size();
    return has_its_place && !looks_added && !was_clear(column);
  }

  // Both names were there before. They may have been swapped, or the clear one dropped and its name reused.
  [[nodiscard]] bool took_name(const SourceColumn& column, const SourceColumn& hidden) const {
    const SourceColumn& old = *before_.column(column.name);
    if (old.is_hidden || hidden.declared.empty()) return false;
    const bool is_gone = now_.column(hidden.name) == nullptr;
    if (is_gone && is_hidden_under_new_name(hidden)) return false;
    if (!is_gone && was_added_again(column, hidden)) return false;
    const bool has_its_type = column.declared == hidden.declared;
    const bool has_traded_types = has_its_type && old.declared != column.declared &&
                                  (is_gone || now_.column(hidden.name)->declared != hidden.declared);
    const bool was_ahead = position_in(before_, column.name) < position_in(before_, hidden.name);
    const bool is_ahead = position_in(now_, column.name) < position_in(now_, hidden.name);
    const bool is_possible =
        is_gone ? has_neighbours_of(column, hidden)
                : is_ahead && position_in(now_, column.name) == position_in(before_, hidden.name);
    // A name that is added again after a rename moves to the end, past columns that had no part in it.
    const bool has_traded_places = was_ahead != is_ahead && !is_hidden_under_new_name(hidden);
    const bool is_likely = has_traded_types || (is_gone ? has_its_type && is_possible : has_traded_places);
    if (!is_likely && !is_possible) return false;
    const Verdict verdict = compare(column.name, column.name);
    return verdict == Verdict::kOther ||
           (verdict == Verdict::kUnknown && is_likely && !fits_fingerprints(column.name));
  }

  [[nodiscard]] bool is_hidden_under_new_name(const SourceColumn& hidden) const {
    return std::ranges::any_of(now_.columns, [&](const SourceColumn& column) {
      return column.is_hidden && before_.column(column.name) == nullptr && column.kind == hidden.kind &&
             has_neighbours_of(column, hidden);
    });
  }

  [[nodiscard]] bool has_neighbours_of(const SourceColumn& column, const SourceColumn& hidden) const {
    return has_place_of(now_, column.name, before_, hidden.name);
  }

  // Whether the column that had this name was renamed in place, so that the name is now that of an added one.
  [[nodiscard]] bool was_added_again(const SourceColumn& column, const SourceColumn& hidden) const {
    return std::ranges::any_of(now_.columns, [&](const SourceColumn& heir) {
      return before_.column(heir.name) == nullptr && heir.former_names.contains(column.name) &&
             (column.declared != hidden.declared || compare(column.name, heir.name) == Verdict::kSame);
    });
  }

  // Whether most rows still have their fingerprints, into which the column `name` went.
  [[nodiscard]] bool fits_fingerprints(const std::string& name) const {
    const SchemaPtr stored = stream_.catalog().newest(before_.name);
    const auto is_unchanged = [&](const Column& column) {
      const db::ColumnInfo* const now = plan_.info.column(column.name);
      return now != nullptr && now->type == column.type;
    };
    const auto is_it = [&](std::size_t at) { return stored->columns[at].name == name; };
    if (!stored || !stored->fingerprints || !stored->transform.empty() || stored->key.empty() ||
        !std::ranges::all_of(stored->columns, is_unchanged) || std::ranges::none_of(stored->compared, is_it))
      return false;
    std::map<std::string, std::string, std::less<>> hashes;
    stream::Snapshot(stream_).index().each(stored->table_id, {},
                                           [&](std::string_view key, const stream::Entry& entry) {
                                             hashes.emplace(key, entry.bytes);
                                             return hashes.size() < kSampledRows;
                                           });
    std::vector<std::string_view> keys;
    keys.reserve(hashes.size());
    for (const auto& [key, hash] : hashes) keys.push_back(key);
    if (keys.empty()) return false;
    std::size_t same = 0;
    std::string scratch;
    context_.database.reader(plan_.info, *stored)->read_keys(keys, [&](std::string_view row) {
      std::string key;
      project_row(row, stored->key, key);
      const std::array<char, 16> hash = fingerprint(stored->compared_part(row, scratch));
      const auto found = hashes.find(key);
      if (found != hashes.end() && found->second == std::string_view(hash.data(), hash.size())) ++same;
      return true;
    });
    return 2 * same > keys.size();
  }

  // What the row index has in the source's column `name`, by the source's key.
  [[nodiscard]] std::map<std::string, std::string> stored_values(const std::string& name) const {
    std::map<std::string, std::string> values;
    const SchemaPtr stored = stream_.catalog().newest(before_.name);
    if (!stored || !stored->source_key.empty() || stored->key.empty()) return values;
    const auto column = std::ranges::find(stored->columns, name,
                                          [&](const Column& each) { return copied_name(*stored, each); });
    if (column == stored->columns.end()) return values;
    std::vector<std::string_view> cells;
    std::size_t rows = 0;
    stream::Upgrader upgrader(stream_.catalog());
    stream::Snapshot(stream_).index().each(
        stored->table_id, {}, [&](std::string_view key, const stream::Entry& entry) {
          if (entry.row().empty()) return false;
          split_row(upgrader.upgrade(entry.row(), entry.schema, *stored), cells);
          if (!stored->shard.empty()) key.remove_prefix(RowReader(key).next_encoded().size());
          values[std::string(key)] =
              digest(cells.at(static_cast<std::size_t>(column - stored->columns.begin())));
          return ++rows < kSampledRows;
        });
    const std::size_t skipped = stored->shard.empty() ? 0 : 1;
    const auto kind_in = [](const Schema& schema) {
      return [&schema](std::size_t at) { return schema.columns[at].type.kind; };
    };
    if (!std::ranges::equal(std::span(stored->key).subspan(skipped), plan_.schema.key, {}, kind_in(*stored),
                            kind_in(plan_.schema)))
      values.clear();
    return values;
  }

  // Whether the source's column `name` holds what we have stored of the column `old_name`.
  [[nodiscard]] Verdict compare(const std::string& old_name, const std::string& name) const {
    const std::map<std::string, std::string> stored = stored_values(old_name);
    if (stored.empty()) return Verdict::kUnknown;
    std::vector<std::string_view> keys;
    keys.reserve(stored.size());
    for (const auto& [key, value] : stored) keys.push_back(key);
    const Schema read = transform::schema_to_read(plan_.options, plan_.info, context_.source.engine, {name});
    const auto at =
        static_cast<std::size_t>(std::ranges::find(read.columns, name, &Column::name) - read.columns.begin());
    std::size_t same = 0;
    std::size_t other = 0;
    std::size_t rows = 0;
    std::vector<std::string_view> cells;
    context_.database.reader(plan_.info, read)->read_keys(keys, [&](std::string_view row) {
      std::string key;
      project_row(row, read.key, key);
      split_row(row, cells);
      const auto found = stored.find(key);
      if (found == stored.end()) return true;
      ++rows;
      if (found->second != digest(cells[at])) {
        ++other;
      } else if (!is_null_cell(cells[at])) {
        ++same;
      }
      return true;
    });
    if (same + other == 0) return rows == 0 ? Verdict::kUnknown : Verdict::kAllNull;
    return same > other ? Verdict::kSame : Verdict::kOther;
  }

  const SourceContext& context_;
  const stream::Stream& stream_;
  const Plan& plan_;
  const SourceTable& before_;
  const SourceTable& now_;
};

bool has_same_columns(const SourceTable& one, const SourceTable& other) {
  return std::ranges::equal(one.columns, other.columns, [](const SourceColumn& a, const SourceColumn& b) {
    return a.name == b.name && a.declared == b.declared;
  });
}

}  // namespace

std::vector<Suspect> suspects_after_change(const SourceContext& context, const stream::Stream& stream,
                                           const Plan& plan, const SourceTable& before,
                                           const SourceTable& now) {
  const bool by_number = before.id != 0 && before.id == now.id;
  const bool is_renamed = before.name != now.name;
  const bool is_reshaped = !has_same_columns(before, now);
  const Reshaping reshaping(context, stream, plan, before, now);
  const std::vector<std::string> included = plan.options.names("include");
  std::vector<Suspect> suspects;
  for (const SourceColumn& column : now.columns) {
    if (column.is_hidden || std::ranges::count(included, lower_case(column.name), lower_case) > 0) continue;
    const auto hidden = std::ranges::find_if(before.columns, [&](const SourceColumn& old) {
      if (!old.is_hidden) return false;
      if (by_number) return old.number == column.number && (is_renamed || old.name != column.name);
      return is_reshaped && reshaping.may_be(column, old);
    });
    if (hidden != before.columns.end()) suspects.push_back({column.name, before.name, hidden->name});
  }
  return suspects;
}

std::vector<Suspect> suspects_in_copy(const SourceTable& other, bool is_gone, const SourceTable& now) {
  const auto shared = static_cast<std::size_t>(std::ranges::count_if(
      other.columns, [&](const SourceColumn& column) { return in_any_case(now, column.name) != nullptr; }));
  const std::size_t fewer = std::min(other.columns.size(), now.columns.size());
  // Tools that alter a table online name their copy after it, and give it other columns.
  const bool is_related =
      is_gone || lower_case(now.name.table).find(lower_case(other.name.table)) != std::string::npos;
  const bool is_alike =
      shared == other.columns.size() || (3 * shared > 2 * fewer) || (is_related && 2 * shared >= fewer);
  std::vector<Suspect> suspects;
  if (!is_alike) return suspects;
  for (const SourceColumn& hidden : other.columns) {
    if (!hidden.is_hidden) continue;
    const SourceColumn* column = in_any_case(now, hidden.name);
    const std::size_t place = position_in(other, hidden.name);
    if (column == nullptr && is_related && place < now.columns.size() && shared + 1 >= other.columns.size() &&
        now.columns[place].declared == hidden.declared && other.column(now.columns[place].name) == nullptr)
      column = &now.columns[place];
    if (column != nullptr && !column->is_hidden) suspects.push_back({column->name, other.name, hidden.name});
  }
  return suspects;
}

}  // namespace tailrace::capture
