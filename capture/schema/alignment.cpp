#include "capture/schema/alignment.h"

#include <algorithm>

#include "base/text.h"

namespace tailrace::capture {
namespace {

// The numbers that a column can have had between the two definitions, in order. One in neither of them
// belongs to a column that came and went.
std::vector<ColumnMatch> possible_columns(const db::TableInfo& former, const db::TableInfo& present) {
  std::map<std::uint32_t, ColumnMatch> by_number;
  for (const db::ColumnInfo& column : former.columns) by_number[column.number].former = &column;
  const std::uint32_t last_former = by_number.empty() ? 0 : by_number.rbegin()->first;
  for (const db::ColumnInfo& column : present.columns) by_number[column.number].present = &column;
  const std::uint32_t last = by_number.empty() ? 0 : by_number.rbegin()->first;
  for (std::uint32_t number = last_former + 1; number < last; ++number) by_number.try_emplace(number);
  std::vector<ColumnMatch> columns;
  for (const auto& [number, column] : by_number) {
    if (column.present == nullptr || !column.present->generated) columns.push_back(column);
  }
  return columns;
}

// A name says more than a type. Where a name was dropped and used again, its present column is preferred,
// unless the former one was still there.
int likeness_of(const std::string& name, std::size_t position, const ColumnMatch& column,
                const HasType& has_type, const std::set<std::uint32_t>& dropped_later) {
  constexpr int kNameAtTheTime = 8;
  constexpr int kPresentName = 5;
  constexpr int kFormerName = 4;
  constexpr int kType = 2;
  int by_name = column.former != nullptr && column.former->name == name ? kFormerName : 0;
  if (by_name > 0 && dropped_later.contains(column.former->number)) by_name = kNameAtTheTime;
  if (column.present != nullptr && column.present->name == name) by_name = kPresentName;
  const bool by_type = (column.former != nullptr && has_type(position, *column.former)) ||
                       (column.present != nullptr && has_type(position, *column.present));
  return by_name + (by_type ? kType : 0);
}

}  // namespace

std::string name_after(std::string name, std::span<const NameChanges> statements) {
  for (const NameChanges& changes : statements) {
    if (const auto found = changes.find(lower_case(name)); found != changes.end()) name = found->second;
  }
  return name;
}

std::vector<ColumnMatch> match_by_names(const std::vector<std::string>& logged, const db::TableInfo& former,
                                        const db::TableInfo& present, std::span<const NameChanges> before,
                                        std::span<const NameChanges> after) {
  std::map<std::string, const db::ColumnInfo*> earlier;
  for (const db::ColumnInfo& column : former.columns) earlier[name_after(column.name, before)] = &column;
  std::vector<ColumnMatch> matches;
  matches.reserve(logged.size());
  for (const std::string& name : logged)
    matches.push_back({name, earlier[name], present.column(name_after(name, after))});
  return matches;
}

// It finds the best of all alignments. A column that is still there cannot be missing between two others, nor
// at the end unless it is new.
std::vector<ColumnMatch> match_by_numbers(const std::vector<std::string>& logged, const db::TableInfo& former,
                                          const db::TableInfo& present, const HasType& has_type,
                                          const std::set<std::uint32_t>& dropped_later) {
  constexpr int kMissing = -8;
  const std::vector<ColumnMatch> columns = possible_columns(former, present);
  // best[a][b] is the score of logged columns from a on against possible ones from b on.
  std::vector<std::vector<int>> best(logged.size() + 1, std::vector<int>(columns.size() + 1));
  const auto if_paired = [&](std::size_t a, std::size_t b) {
    return likeness_of(logged[a], a, columns[b], has_type, dropped_later) + best[a + 1][b + 1];
  };
  for (std::size_t b = columns.size(); b-- > 0;) {
    const bool stays = columns[b].present != nullptr;
    best.back()[b] = best.back()[b + 1] + (stays && columns[b].former != nullptr ? kMissing : 0);
    for (std::size_t a = logged.size(); a-- > 0;)
      best[a][b] = std::max(if_paired(a, b), best[a][b + 1] + (stays ? kMissing : 0));
  }
  std::vector<ColumnMatch> matches;
  for (std::size_t b = 0; matches.size() < logged.size(); ++b) {
    const std::size_t a = matches.size();
    if (b < columns.size() && best[a][b] != if_paired(a, b)) continue;
    matches.push_back(b < columns.size() ? columns[b] : ColumnMatch());
    matches.back().name = logged[a];
  }
  return matches;
}

}  // namespace tailrace::capture
