#include "sinks/naming/column_names.h"

#include <algorithm>
#include <functional>
#include <tuple>
#include <vector>

#include "base/text.h"
#include "sinks/hiding/traced_column.h"

namespace tailrace::sinks {

// Names the columns of the newest version. Each round serves those that the earlier ones have left.
class ColumnNames::Chooser {
 public:
  Chooser(ColumnNames& names, const Schema& newest, const db::TableInfo& table, const Shape& shape)
      : names_(names), newest_(newest), table_(table), unnamed_(newest.column_names()) {
    const std::set<std::string> present(unnamed_.begin(), unnamed_.end());
    for (const Shape::Place& place : shape.places) {
      if (place.name.ends_with(distinct_suffix(place.source))) gave_way_.insert(place.source);
      // One shard must not rename the column of the others.
      if (place.source.empty() && newest.shard.empty()) follows_source_.insert(place.name);
      const auto source = names_.sources_.find(place.name);
      if (source != names_.sources_.end() && !present.contains(source->second))
        former_.emplace(fold_case(place.name), Former{place.id, source->second});
    }
  }

  void run() {
    round([&](const std::string& source) { return names_.has(source) ? names_.of(source) : ""; });
    if (unnamed_.empty()) return;
    std::ranges::sort(unnamed_, std::greater(), [&](const std::string& source) {
      return std::tuple(!gave_way_.contains(source), names_.usual(source) == source, source);
    });
    round([&](const std::string& source) { return if_vacant(names_.distinct(source), source); });
    round([&](const std::string& source) { return if_vacant(names_.usual(source), source); });
    round([&](const std::string& source) { return if_vacant(source, source); });
    for (const db::ColumnInfo& column : table_.columns) {
      if (!taken_.contains(key_of(column.name)) && !follows_source_.contains(column.name))
        others_.emplace(fold_case(column.name), column.name);
    }
    for (const std::string& source : unnamed_) ++contenders_[fold_case(names_.usual(source))];
    round([&](const std::string& source) { return in_another_case(source); });
    round([&](const std::string& source) { return new_name(source); });
  }

 private:
  // A column of the target whose source has been dropped or renamed.
  struct Former {
    std::uint32_t id = 0;
    std::string source;
  };

  // `choose` returns an empty name to leave a column to a later round.
  void round(const std::function<std::string(const std::string& source)>& choose) {
    std::vector<std::string> rest;
    for (const std::string& source : unnamed_) {
      const std::string name = choose(source);
      if (name.empty()) {
        rest.push_back(source);
        continue;
      }
      // A column that is gone has had this name until now.
      if (const auto former = names_.sources_.find(name);
          former != names_.sources_.end() && names_.has(former->second) && names_.of(former->second) == name)
        names_.targets_.erase(former->second);
      taken_.insert(key_of(name));
      names_.targets_[source] = name;
      names_.sources_[name] = source;
    }
    unnamed_ = std::move(rest);
  }

  [[nodiscard]] std::string key_of(const std::string& name) const {
    return names_.rules_.folds_columns ? fold_case(name) : name;
  }

  // Whether the name holds the values of another column, which `source` would inherit. Capture takes only a
  // column of the same name, in any case, for a replacement. A renamed one takes its values along, unless it
  // is a shard's.
  [[nodiscard]] bool holds_another(const std::string& name, const std::string& source) const {
    const std::uint32_t own = std::ranges::find(newest_.columns, source, &Column::name)->id;
    const auto [first, end] = former_.equal_range(fold_case(name));
    return std::any_of(first, end, [&](const auto& each) {
      const Former& former = each.second;
      if (former.id != 0 && newest_.column(former.id) != nullptr)
        return former.id != own && !newest_.shard.empty();
      return lower_case(former.source) != lower_case(source);
    });
  }

  [[nodiscard]] std::string if_vacant(const std::string& name, const std::string& source) const {
    const bool is_vacant = table_.column(name) != nullptr && !taken_.contains(key_of(name));
    return is_vacant && !holds_another(name, source) ? name : "";
  }

  [[nodiscard]] std::string in_another_case(const std::string& source) const {
    const std::string styled = fold_case(names_.usual(source));
    const std::string wanted = others_.contains(styled) ? styled : fold_case(source);
    if (others_.count(wanted) != 1 || contenders_.at(styled) != 1) return "";
    return if_vacant(others_.find(wanted)->second, source);
  }

  [[nodiscard]] std::string new_name(const std::string& source) const {
    const std::string name = names_.usual(source);
    const bool is_taken =
        taken_.contains(key_of(name)) || (names_.rules_.folds_columns && others_.contains(fold_case(name)));
    return is_taken || holds_another(name, source) ? names_.distinct(source) : name;
  }

  ColumnNames& names_;
  const Schema& newest_;
  const db::TableInfo& table_;
  std::vector<std::string> unnamed_;
  std::set<std::string> taken_;  // By key_of().
  // Those that had a distinct name in a target that has since been dropped, and so get one again.
  std::set<std::string> gave_way_;
  // The target's columns that are spelt as in the source, and so are renamed when only that case changes.
  std::set<std::string> follows_source_;
  std::multimap<std::string, std::string> others_;  // The target's other columns, by fold_case().
  std::multimap<std::string, Former> former_;       // By fold_case() of the target's name.
  std::map<std::string, int> contenders_;
};

ColumnNames::ColumnNames(NameStyle style, const db::NameRules& rules, const Schema& newest,
                         const db::TableInfo& table, const Shape& shape)
    : style_(style), rules_(rules) {
  for (const Shape::Place& place : shape.places) {
    if (table.column(place.name) == nullptr) continue;
    const std::string original = place.is_dropped ? original_of_copy(place.name) : "";
    const std::string& unstyled = original.empty() ? place.name : original;
    const std::string& source = place.source.empty() ? unstyled : place.source;
    sources_[place.name] = source;
    if (original.empty() && (!place.is_dropped || !has(source))) targets_[source] = place.name;
  }
  Chooser(*this, newest, table, shape).run();
}

std::string ColumnNames::distinct(const std::string& source) const {
  return distinct_name(in_style(source, style_), source, rules_.allows);
}

std::string ColumnNames::usual(const std::string& source) const {
  const std::string styled = in_style(source, style_);
  const bool is_allowed = rules_.allows == nullptr || rules_.allows(styled);
  const bool is_reserved = rules_.reserves_column != nullptr && rules_.reserves_column(styled);
  return is_allowed && !is_reserved ? styled : distinct(source);
}

std::string ColumnNames::of(const std::string& source) const {
  const auto found = targets_.find(source);
  return found == targets_.end() ? usual(source) : found->second;
}

Schema ColumnNames::in_target(Schema version) const {
  const std::vector<std::string> sources = version.column_names();
  for (Column& column : version.columns) {
    const std::string name = of(column.name);
    // A column that the target never got must not pass for an earlier form of one that is only spelt alike.
    const auto holder = has(column.name) ? sources_.end() : sources_.find(name);
    const bool is_origin = !version.shard.empty() && &column == &version.columns.back();
    const bool is_anothers = holder != sources_.end() && !is_origin && holder->second != column.name &&
                             (lower_case(holder->second) != lower_case(column.name) ||
                              std::ranges::count(sources, holder->second) > 0);
    column.name = is_anothers ? distinct(column.name) : name;
  }
  return version;
}

std::set<std::string> ColumnNames::all_of(const std::set<std::string>& sources) const {
  std::set<std::string> names;
  for (const std::string& source : sources) {
    names.insert(of(source));
    if (!has(source)) names.insert({source, distinct(source)});
  }
  for (const auto& [column, source] : sources_) {
    if (sources.contains(source)) names.insert(original_of_copy(column));
  }
  names.erase("");
  return names;
}

std::string ColumnNames::source_of(const std::string& column) const {
  const std::string original = sources_.contains(column) ? "" : original_of_copy(column);
  const std::string& name = original.empty() ? column : original;
  const auto found = sources_.find(name);
  return found == sources_.end() ? name : found->second;
}

void ColumnNames::record(Shape& shape) const {
  for (Shape::Place& place : shape.places) {
    const auto found = sources_.find(place.name);
    if (!place.is_dropped && found != sources_.end())
      place.source = found->second == place.name ? "" : found->second;
  }
}

}  // namespace tailrace::sinks
