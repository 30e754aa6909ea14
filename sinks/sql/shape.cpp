#include "sinks/sql/shape.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/bytes.h"
#include "base/tagged.h"
#include "base/text.h"
#include "model/row_id.h"
#include "model/widening.h"
#include "sinks/hiding/traced_column.h"
#include "sinks/sql/version_writer.h"

namespace tailrace::sinks {
namespace {

using Place = Shape::Place;

std::string outline(const db::TableInfo& table) {
  std::string names;
  for (const db::ColumnInfo& column : table.columns) {
    if (!column.name.starts_with(db::kStagingPrefix)) put_string(names, column.name);
  }
  if (!table.keys.empty() && table.keys[0].primary) names += join(table.keys[0].columns);
  return digest(names);
}

struct StoredShape {
  Shape now;
  // These are set during an alteration.
  std::string outline_before;
  Shape next;
  std::vector<std::string> view_updates;

  [[nodiscard]] bool was_altered(const db::TableInfo& table) const {
    return !outline_before.empty() && outline_before != outline(table);
  }

  static void fields(auto& self, auto& field) {
    field(1, self.now);
    field(2, self.outline_before);
    field(3, self.next);
    field(4, self.view_updates);
  }
};

std::string room_of(const Type& type) { return digest(type.declared + type.builtin, 8); }

Place place_for(const Schema& wanted, std::size_t position) {
  const Column& column = wanted.columns[position];
  return {.id = column.id,
          .name = column.name,
          .room = room_of(column.type),
          .is_key = wanted.is_key(position),
          .is_masked = is_mask(column),
          .number = column.number,
          .type = column.type};
}

// So it is if the target was made from a schema dump that is older than some of the labels.
bool lacks_labels(const db::ColumnInfo* present, const Type& wanted) {
  return present != nullptr && wanted.has_labels() && present->type.family == wanted.family &&
         present->type.labels.size() < wanted.labels.size() && holds_all_of(wanted, present->type);
}

class Reshaper {
 public:
  Reshaper(const db::TableInfo& table, Shape shape, const Schema& wanted)
      : table_(table), before_(std::move(shape)), wanted_(wanted) {}

  Reshaping run() {
    for (std::size_t at = 0; at < wanted_.columns.size(); ++at) place(at);
    result_.change.has_new_key = needs_new_key();
    for (const Place& old : before_.places) {
      if (table_.column(old.name) != nullptr && !is_handed_over(old.name)) release(old);
    }
    for (const db::ColumnInfo& column : table_.columns) {
      if (column.name.starts_with(db::kStagingPrefix)) {
        result_.change.has_leftovers = true;
      } else if (!result_.shape.owns(successor(column.name))) {
        result_.holds_more = true;
      }
    }
    if (!result_.change.has_new_key) check_key();
    return std::move(result_);
  }

 private:
  void add(std::size_t position, bool was_loaded) {
    const Column& column = wanted_.columns[position];
    if (before_.places.empty() && column.name != kDeletedAt && !is_row_id(column) &&
        (wanted_.shard.empty() || wanted_.is_key(position)))
      throw lacks(column);
    result_.change.added.push_back(column.name);
    if (was_loaded) result_.lacks_values = true;
  }

  void place(std::size_t position) {
    const Column& column = wanted_.columns[position];
    const Place* const old = before_.find(column.id);
    const bool is_there = table_.column(column.name) != nullptr && !before_.owns(column.name);
    const bool has_old = old != nullptr && table_.column(old->name) != nullptr;
    Place& now = result_.shape.places.emplace_back(place_for(wanted_, position));
    now.was_replaced = old != nullptr && old->was_replaced;
    if (const Place* const holder = former_holder(column);
        holder != nullptr && !(has_old && old->name == column.name)) {
      hand_over(*holder, position, has_old ? old->name : "");
      if (old != nullptr && !has_old) result_.lacks_values = true;
      return;
    }
    if (has_old) {
      if (is_there) throw name_taken(*old, column);
      if (old->name != column.name) result_.change.renamed[old->name] = column.name;
      if (now.is_key && old->room != now.room) find_key_twins(*old, now);
    } else if (!is_there) {
      add(position, old != nullptr);
      return;
    } else if (!before_.places.empty()) {
      // It was the target's own, and no event would replace its values by NULL.
      result_.lacks_values = true;
    }
    if (old != nullptr ? old->room != now.room
                       : !wanted_.shard.empty() || lacks_labels(table_.column(column.name), column.type))
      result_.change.widened.push_back(column.name);
  }

  // The place that has the column's name, and whose own column is gone. Most engines do not tell names apart
  // by their case.
  [[nodiscard]] const Place* former_holder(const Column& column) const {
    const Place* found = nullptr;
    for (const Place& old : before_.places) {
      if (lower_case(old.name) != lower_case(column.name) || wanted_.column(old.id) != nullptr ||
          table_.column(old.name) == nullptr)
        continue;
      if (old.name == column.name) return &old;
      if (table_.column(column.name) == nullptr && !is_handed_over(old.name) &&
          std::ranges::count(wanted_.columns, old.name, &Column::name) == 0)
        found = &old;
    }
    return found;
  }

  void hand_over(const Place& holder, std::size_t position, const std::string& twin) {
    Place& now = result_.shape.places.back();
    now.was_replaced = true;
    if (holder.name != now.name) result_.change.renamed[holder.name] = now.name;
    if (holder.is_key && !now.is_key) result_.change.relaxed.push_back(now.name);
    const bool is_retype =
        twin.empty() && !holder.is_dropped && holder.room != now.room && !was_added_again(holder, position);
    result_.handovers.push_back({holder, position, twin, is_retype});
  }

  // Without the source's numbers, it shows in a column that has moved behind another.
  [[nodiscard]] bool was_added_again(const Place& holder, std::size_t position) const {
    const std::uint32_t number = wanted_.columns[position].number;
    if (holder.number != 0 && number != 0) return holder.number != number;
    return std::ranges::any_of(std::span(wanted_.columns).first(position), [&](const Column& earlier) {
      const Place* const then = before_.find(earlier.id);
      return then != nullptr && then > &holder && !then->is_dropped;
    });
  }

  // A key keeps its id when a twin of a wider type takes its name, so the twin just seems to be gone.
  void find_key_twins(const Place& old, const Place& now) {
    for (const Place& gone : before_.places) {
      const bool has_numbers = gone.number != 0 && now.number != 0;
      if (wanted_.shard.empty() && !gone.is_dropped && wanted_.column(gone.id) == nullptr &&
          gone.room == now.room && table_.column(gone.name) != nullptr &&
          (!has_numbers || gone.number == now.number) &&
          std::ranges::count(wanted_.columns, gone.name, &Column::name) == 0)
        result_.key_twins.push_back({gone.name, old.name, has_numbers});
    }
  }

  [[nodiscard]] bool is_handed_over(const std::string& name) const {
    return std::ranges::any_of(
        result_.handovers, [&](const Handover& each) { return each.old.name == name || each.twin == name; });
  }

  // The new name of a column of the table, or of the one that it is merged into.
  [[nodiscard]] const std::string& successor(const std::string& name) const {
    const auto found = std::ranges::find(result_.handovers, name, &Handover::twin);
    return found != result_.handovers.end() ? wanted_.columns[found->position].name
                                            : result_.change.new_name(name);
  }

  // Lifts what would keep rows out once the column is no longer written, or no longer in the key.
  void release(const Place& old) {
    const Place* const now = wanted_.column(old.id) == nullptr ? nullptr : result_.shape.find(old.id);
    const bool is_required = !table_.column(old.name)->nullable;
    if (now != nullptr) {
      if (old.is_key && !now->is_key && is_required) result_.change.relaxed.push_back(now->name);
      return;
    }
    if (is_required) result_.change.relaxed.push_back(old.name);
    if (!old.is_key) result_.holds_more = true;
    Place& left = result_.shape.places.emplace_back(old);
    left.is_key = false;
    left.is_dropped = true;
  }

  // Whether the index is on the columns that will be the key.
  [[nodiscard]] bool is_the_key(const db::UniqueKey& key) const {
    std::vector<std::string> names;
    names.reserve(key.columns.size());
    for (const std::string& name : key.columns) names.push_back(successor(name));
    const auto is_added = [&](const std::string& name) {
      return std::ranges::count(result_.change.added, name) > 0;
    };
    return std::ranges::is_permutation(names, wanted_.key_names()) && std::ranges::none_of(names, is_added);
  }

  [[nodiscard]] bool needs_new_key() const {
    const auto stays = [&](const Place& old) {
      const Place* const now = result_.shape.find(old.id);
      return old.is_key == (now != nullptr && now->is_key);
    };
    const bool is_same = std::ranges::all_of(before_.places, stays) &&
                         std::ranges::count(before_.places, true, &Place::is_key) == std::ssize(wanted_.key);
    // A target that was made like a table without a key gets the row id as its own. It may have the column
    // already, from a table that it inherits from.
    if (before_.places.empty()) {
      return is_numbered(wanted_) && std::ranges::none_of(table_.keys, [&](const db::UniqueKey& key) {
               return key.primary || is_the_key(key);
             });
    }
    if (is_same) return false;
    return table_.keys.empty() ? !wanted_.key.empty() : !is_the_key(table_.keys[0]);
  }

  void check_key() const {
    if (wanted_.key.empty() ||
        std::ranges::any_of(table_.keys, [&](const db::UniqueKey& key) { return is_the_key(key); }))
      return;
    throw Error(Fault::kOperatorAction,
                fmt::format("target {} has no primary key or unique index on ({})", table_.name.text(),
                            join(wanted_.key_names())),
                "add one, or drop the table so that it is created anew");
  }

  [[nodiscard]] Error lacks(const Column& column) const {
    return {Fault::kOperatorAction,
            fmt::format(R"(target {} has no column "{}")", table_.name.text(), column.name),
            "add the column, or drop the table so that it is created anew"};
  }

  [[nodiscard]] Error name_taken(const Place& old, const Column& column) const {
    return {Fault::kOperatorAction,
            fmt::format(
                R"(column "{}" is now called "{}", but target {} has a column of its own under that name)",
                old.name, column.name, table_.name.text()),
            "rename or drop the target's own column"};
  }

  const db::TableInfo& table_;
  Shape before_;
  const Schema& wanted_;
  Reshaping result_;
};

}  // namespace

bool Place::is_fitted_to(const Type& source_type) const { return room == room_of(source_type); }

const Place* Shape::find(std::uint32_t id) const {
  const auto found = std::ranges::find(places, id, &Place::id);
  return found == places.end() ? nullptr : &*found;
}

bool Shape::owns(std::string_view name) const { return std::ranges::count(places, name, &Place::name) > 0; }

Reshaping reshape(const db::TableInfo& table, Shape shape, const Schema& wanted, const TargetSpec& spec) {
  const std::string& lineage = spec.lineage;
  bool is_renamed = false;
  // Only the names still mean anything. So it is among shards, of which one must not rename the others'
  // column.
  if (shape.lineage != lineage || !wanted.shard.empty()) {
    for (Place& place : shape.places) {
      const auto found = std::ranges::find(wanted.columns, place.name, &Column::name);
      const std::uint32_t id = found == wanted.columns.end() ? 0 : found->id;
      const bool has_left_name = shape.lineage == lineage && place.id != id;
      const bool lives_on = wanted.column(place.id) != nullptr;
      is_renamed = is_renamed || (has_left_name && lives_on);
      // A column that is gone keeps its id, so that the one which has its name now replaces it, or so that
      // late events still write it. But a shard's current rows leave such a column, and write its copy.
      const bool is_vacated = id == 0 && spec.load < Load::kHistory && original_of_copy(place.name).empty();
      if (!has_left_name || lives_on || is_vacated) place.id = id;
    }
  }
  Reshaping result = Reshaper(table, std::move(shape), wanted).run();
  result.shape.lineage = lineage;
  result.lacks_values = result.lacks_values || is_renamed;
  return result;
}

Shape first_shape(const Schema& wanted, const std::string& lineage) {
  Shape shape{.lineage = lineage};
  for (std::size_t at = 0; at < wanted.columns.size(); ++at) shape.places.push_back(place_for(wanted, at));
  return shape;
}

// Within the 63 bytes that every engine allows.
std::string copy_name(const std::string& name, int number) {
  std::size_t length = std::min<std::size_t>(name.size(), 48);
  while (length < name.size() && !is_utf8(name.substr(0, length))) --length;
  return fmt::format("{}_dropped_{}", name.substr(0, length), number);
}

std::string name_aside(const db::TableInfo& table, const Shape& next, const std::string& name) {
  for (int number = 1;; ++number) {
    std::string aside = copy_name(name, number);
    if (table.column(aside) == nullptr && !next.owns(aside)) return aside;
  }
}

std::string encode_shape(const Shape& now) { return encode_record(StoredShape{.now = now}); }

std::string encode_shape(const Shape& now, const db::TableInfo& table, const Shape& next,
                         const std::vector<std::string>& view_updates) {
  return encode_record(StoredShape{now, outline(table), next, view_updates});
}

Shape stored_shape(std::string_view record, const db::TableInfo& table) {
  const auto stored = decode_record<StoredShape>(record);
  return stored.was_altered(table) ? stored.next : stored.now;
}

std::vector<std::string> stored_view_updates(std::string_view record, const db::TableInfo& table) {
  const auto stored = decode_record<StoredShape>(record);
  return stored.was_altered(table) ? stored.view_updates : std::vector<std::string>();
}

}  // namespace tailrace::sinks
