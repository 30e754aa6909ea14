#include "capture/schema/interim.h"

#include <algorithm>
#include <set>

#include "capture/schema/column_names.h"
#include "model/widening.h"

namespace tailrace::capture {
namespace {

std::optional<Type> holder_of_both(const Type& room, const Type& logged, bool may_be_text) {
  if (holds_all_of(room, logged)) return std::nullopt;
  const Type bigint = standard_type(Kind::kInt);
  const Type text = standard_type(Kind::kText);
  for (const Type& type : {logged, bigint, may_be_text ? text : bigint}) {
    if (holds_all_of(type, room) && holds_all_of(type, logged)) return type;
  }
  return std::nullopt;
}

bool has_room(const Column& column, const Type& logged) {
  return column.type.kind == logged.kind && holds_all_of(column.room(), logged);
}

bool is_compared(const Schema& version, const Column& column) {
  return std::ranges::binary_search(version.compared,
                                    static_cast<std::size_t>(&column - version.columns.data()));
}

class InterimPlanner {
 public:
  InterimPlanner(const Table& table, const stream::HiddenColumns& hidden,
                 const std::vector<ColumnMatch>& matches, const DescribeLogged& describe)
      : table_(table),
        present_(*table.stored),
        former_info_(table.definitions.former ? table.definitions.former->info : table.plan.info),
        former_(table.definitions.former ? *table.definitions.former->version : present_),
        hidden_(hidden),
        matches_(matches),
        inputs_(table.schema->columns.size()) {
    for (const ColumnMatch& match : matches) logged_.push_back(describe(logged_.size(), match));
  }

  std::optional<Interim> run() {
    // To an expression, a name means the column that had it at the time, and not the twin that took it later.
    for (std::size_t at = 0; at < matches_.size(); ++at) {
      if (matches_[at].present == nullptr) feed_expressions(matches_[at].name, at);
    }
    std::vector<std::size_t> rest;
    for (std::size_t at = 0; at < matches_.size(); ++at) {
      if (logged_[at] && !goes_on_by_id(at)) rest.push_back(at);
    }
    for (const std::size_t at : rest) place(at);
    if (!has_key() || may_show_hidden()) return std::nullopt;
    return build();
  }

 private:
  // A column of the former version that the present one lacks, or has with a type that lacks its values.
  struct Dropped {
    std::size_t position;
    Column column;
    bool is_compared;
    std::string present_name;  // In the source, if it is still there.
  };

  [[nodiscard]] std::optional<std::size_t> input_named(const std::string& name) const {
    const std::vector<Column>& columns = table_.schema->columns;
    const auto found = std::ranges::find(columns, name, &Column::name);
    return found == columns.end() ? std::nullopt : std::optional<std::size_t>(found - columns.begin());
  }

  [[nodiscard]] const Column* former_copy(std::size_t at) const {
    return matches_[at].former == nullptr ? nullptr : copy_in(former_, matches_[at].former->name);
  }

  [[nodiscard]] bool is_read(std::size_t input) const {
    return table_.plan.transform && table_.plan.transform->is_used[input];
  }

  bool connect(const std::string& name, std::size_t at) {
    const std::optional<std::size_t> input = input_named(name);
    const std::optional<db::ColumnInfo>& logged = logged_[at];
    if (!input || !logged || inputs_[*input].position) return input && inputs_[*input].position == at;
    const Column* const copy = copy_in(present_, name);
    const Type& type = copy != nullptr ? copy->room() : table_.schema->columns[*input].type;
    const Type& now = table_.schema->columns[*input].type;
    const bool fits =
        logged->type == now || (logged->type.kind == now.kind && holds_all_of(type, logged->type));
    inputs_[*input] = {at, *logged, fits ? std::nullopt : std::optional(now)};
    const std::optional<Type> wider =
        fits || copy == nullptr
            ? std::nullopt
            : holder_of_both(type, logged->type, table_.adaptation == Adaptation::kWideningToText);
    if (wider) wider_[copy->id] = *wider;
    return true;
  }

  void feed_expressions(const std::string& name, std::size_t at) {
    const std::optional<std::size_t> input = input_named(name);
    if (!input || !is_read(*input)) return;
    // Between text and another type, a column that was dropped shares only the name.
    const bool was_text = logged_[at].value_or(db::ColumnInfo()).type.kind == Kind::kText;
    if (matches_[at].present != nullptr ||
        was_text == (table_.schema->columns[*input].type.kind == Kind::kText))
      connect(name, at);
  }

  // The values of a column that was narrowed since keep their type, as they would have in an earlier version.
  bool deliver(const std::string& name, std::size_t at) {
    const Column* const copy = copy_in(present_, name);
    const Type type = logged_[at].value_or(db::ColumnInfo()).type;
    if (copy == nullptr || !copy->wider || type.kind == copy->type.kind || holds_all_of(copy->type, type) ||
        !holds_all_of(*copy->wider, type) || std::ranges::count(dropped_, name, &Dropped::present_name) > 0)
      return connect(name, at);
    Column column = *copy;
    if (column.name == name) column.name = matches_[at].name;
    column.type = type;
    dropped_.push_back({at, column, is_compared(present_, *copy), name});
    feed_expressions(name, at);
    return true;
  }

  bool goes_on_by_id(std::size_t at) {
    const Column* const before = former_copy(at);
    const Column* const now = before == nullptr ? nullptr : present_.column(before->id);
    return now != nullptr && deliver(copied_or_replaced_name(present_, *now), at);
  }

  // While one log is drained, a column may be widened in a later version and then dropped. It may also
  // have had a type on its way out that no catalog has shown.
  [[nodiscard]] Column with_room_for(const Type& logged, Column column) const {
    for (const SchemaPtr& version : hidden_.versions(present_.table_id)) {
      const Column* const later =
          version->is_interim || version->id < former_.id ? nullptr : version->column(column.id);
      if (later == nullptr || later->formula != column.formula) continue;
      column.type = later->type;
      column.wider = later->wider;
    }
    if (holds_all_of(column.room(), logged)) return column;
    column.type = logged;
    column.wider.reset();
    return column;
  }

  // A value of an earlier type stays in the column of that type, which a history keeps.
  void place(std::size_t at) {
    const ColumnMatch& match = matches_[at];
    const Type type = logged_[at].value_or(db::ColumnInfo()).type;
    const Column* before = former_copy(at);
    if (before != nullptr && (present_.column(before->id) != nullptr || hidden_.shows(former_, before->id) ||
                              (match.present != nullptr && !has_room(*before, type))))
      before = nullptr;
    if (match.present != nullptr && (before == nullptr || match.present->type == type) &&
        deliver(match.present->name, at))
      return;
    if (before != nullptr)
      dropped_.push_back({at, match.present == nullptr ? with_room_for(type, *before) : *before,
                          is_compared(former_, *before)});
    feed_expressions(match.present != nullptr ? match.present->name : match.name, at);
  }

  [[nodiscard]] bool has_key() const {
    return std::ranges::all_of(table_.schema->key, [&](std::size_t input) {
      return inputs_[input].position && !inputs_[input].converted;
    });
  }

  [[nodiscard]] bool was_hidden(const db::ColumnInfo& column) const {
    const Column* const copy = copy_in(former_, column.name);
    return copy == nullptr || hidden_.shows(former_, copy->id);
  }

  // Whether the values that were logged at `at` may be those of a hidden column. `name` is where they go.
  [[nodiscard]] bool is_suspect(std::size_t at, const std::string& name) const {
    const ColumnMatch& match = matches_[at];
    const db::ColumnInfo* const then = former_info_.column(match.name);
    const db::ColumnInfo* const now = table_.plan.info.column(match.name);
    if (match.former != nullptr && was_hidden(*match.former) && match.former->name != name) return true;
    const bool is_lifted = then == match.former && now != nullptr && now == match.present;
    if (then != nullptr && was_hidden(*then) && !is_lifted) return true;
    if (now != nullptr && match.name != name && copy_in(present_, match.name) == nullptr) return true;
    if (then != nullptr || now != nullptr) return false;
    // A name that no catalog has shown may be that of a hidden column which is missing under its own.
    return std::ranges::any_of(former_info_.columns, [&](const db::ColumnInfo& column) {
      return was_hidden(column) && std::ranges::count(matches_, &column, &ColumnMatch::former) == 0;
    });
  }

  [[nodiscard]] bool may_show_hidden() const {
    for (std::size_t input = 0; input < inputs_.size(); ++input) {
      const std::string& name = table_.schema->columns[input].name;
      const std::optional<std::size_t> at = inputs_[input].position;
      if (at && copy_in(present_, name) != nullptr && is_suspect(*at, name)) return true;
    }
    return std::ranges::any_of(
        dropped_, [&](const Dropped& each) { return is_suspect(each.position, each.present_name); });
  }

  // A column of the former version that is missing was dropped and added again, so it is NULL.
  [[nodiscard]] bool came_later(const Column& column) const {
    const std::optional<std::size_t> input = input_named(copied_or_replaced_name(present_, column));
    return input && !inputs_[*input].position && former_.column(column.id) == nullptr;
  }

  // One that the options have renamed keeps that name.
  [[nodiscard]] std::string logged_name(const Column& column) const {
    const bool is_copy = present_.transform.empty() || column.copy_of == column.name;
    const std::optional<std::size_t> input = is_copy ? input_named(column.name) : std::nullopt;
    const std::optional<std::size_t> at = input ? inputs_[*input].position : std::nullopt;
    return at ? matches_[*at].name : column.name;
  }

  static void add(Interim& interim, const Column& column, std::size_t output, bool counts) {
    if (counts) interim.version.compared.push_back(interim.outputs.size());
    interim.version.columns.push_back(column);
    interim.outputs.push_back(output);
  }

  void add_dropped(Interim& interim) const {
    for (const Dropped& each : dropped_) {
      if (std::ranges::count(interim.version.columns, each.column.name, &Column::name) > 0) continue;
      add(interim, each.column, present_.columns.size() + interim.inputs.size() - inputs_.size(),
          each.is_compared);
      const db::ColumnInfo logged = logged_[each.position].value_or(db::ColumnInfo());
      interim.inputs.push_back(
          {each.position, logged,
           has_room(each.column, logged.type) ? std::nullopt : std::optional(each.column.type)});
    }
  }

  [[nodiscard]] Interim build() const {
    Interim interim{.version = present_, .inputs = inputs_, .wider = wider_};
    Schema& version = interim.version;
    version.columns.clear();
    version.compared.clear();
    for (std::size_t at = 0; at < present_.columns.size(); ++at) {
      const bool is_shard = !present_.shard.empty() && at + 1 == present_.columns.size();
      if (is_shard) add_dropped(interim);
      Column column = present_.columns[at];
      const auto id_of = [](const Dropped& each) { return each.column.id; };
      if (came_later(column) || std::ranges::count(dropped_, column.id, id_of) > 0) continue;
      column.name = logged_name(column);
      add(interim, column, at, std::ranges::binary_search(present_.compared, at));
    }
    if (present_.shard.empty()) add_dropped(interim);
    for (std::size_t& part : version.key)
      part = static_cast<std::size_t>(std::ranges::find(interim.outputs, part) - interim.outputs.begin());
    for (std::size_t input = 0; input < inputs_.size(); ++input) {
      const Column* const copy = copy_in(present_, table_.schema->columns[input].name);
      interim.inputs[input].is_copied =
          copy != nullptr && std::ranges::count(interim.outputs, copy - present_.columns.data()) > 0;
      interim.inputs[input].is_needed = !inputs_[input].position && is_read(input) &&
                                        former_info_.column(table_.schema->columns[input].name) == nullptr;
    }
    version.is_interim =
        version != present_ || std::ranges::any_of(interim.inputs, &Binding::Input::is_needed);
    interim.is_as_planned =
        !version.is_interim && std::ranges::all_of(inputs_, [](const Binding::Input& input) {
          return input.position && !input.converted;
        });
    return interim;
  }

  const Table& table_;
  const Schema& present_;
  const db::TableInfo& former_info_;
  const Schema& former_;
  const stream::HiddenColumns& hidden_;
  const std::vector<ColumnMatch>& matches_;
  std::vector<std::optional<db::ColumnInfo>> logged_;
  std::vector<Binding::Input> inputs_;  // One for each column that the present plan reads.
  std::vector<Dropped> dropped_;
  std::map<std::uint32_t, Type> wider_;
};

}  // namespace

std::optional<Interim> plan_interim(const Table& table, const stream::HiddenColumns& hidden,
                                    const std::vector<ColumnMatch>& matches, const DescribeLogged& describe) {
  std::optional<Interim> interim = InterimPlanner(table, hidden, matches, describe).run();
  if (!interim) return interim;
  const std::vector<std::string> names = interim->version.column_names();
  if (std::set(names.begin(), names.end()).size() != names.size()) return std::nullopt;
  return interim;
}

}  // namespace tailrace::capture
