// join: inner, left, right or full, in the order of the key. As in SQL, NULL matches nothing.

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "flows/sql/relation.h"
#include "flows/steps/two_sides.h"

namespace tailrace::flows {
namespace {

class Join final : public TwoSides {
 public:
  explicit Join(const Setup& setup)
      : TwoSides(setup),
        how_(setup.options.text("how")),
        prefix_(setup.options.text("prefix")),
        keeps_{how_ == "left" || how_ == "full", how_ == "right" || how_ == "full"},
        matches_(context().scratch_folder) {
    const Positions left = setup.positions("key");
    const Positions right = setup.positions(setup.options.has("right_key") ? "right_key" : "key", 1);
    if (left.empty() || left.size() != right.size())
      throw setup.options.error("key", "key and right_key must name equally many fields",
                                "name at least one in each");
    Positions merged;
    for (std::size_t at = 0; at < left.size(); ++at) {
      const ValueType type = add_key(setup, left[at], right[at]);
      if (fields()[left[at]].name != setup.inputs[1][right[at]].name) continue;
      merged.push_back(right[at]);
      shared_.push_back(at);
      if (keeps_[1]) output()[left[at]].type = type;
    }
    added_ = all_but(setup.inputs[1], merged);
    for (const Field& field : pick(setup.inputs[1], added_))
      output().push_back({prefix_ + field.name, field.type});
  }

  void finish() override {
    auto& [left, right] = sides_;
    left.advance();
    right.advance();
    while (left.has_row || right.has_row) {
      const int comes = order();
      if (comes == 0 && !left.key.has_null(left.values)) {
        put_matches();
      } else if (comes <= 0) {
        if (keeps_[0]) put(left.values, {});
        left.advance();
      } else {
        if (keeps_[1]) put({}, right.values);
        right.advance();
      }
    }
  }

  [[nodiscard]] Wanted needs(std::size_t input, const Wanted& wanted) const override {
    if (!wanted) return std::nullopt;
    const Side& side = sides_.at(input);
    Wanted names = with_names(Names(), names_of(pick(side.fields, side.keys)));
    for (const Field& field : side.fields) {
      if (wanted->contains(input == 0 ? field.name : prefix_ + field.name))
        names = with_names(names, {field.name});
    }
    return names;
  }

  [[nodiscard]] bool lets_filter_pass(std::size_t input, const Names& names, bool is_safe) const override {
    const Fields own = input == 0 ? sides_[0].fields : pick(sides_[1].fields, added_);
    return is_safe && !keeps_.at(1 - input) && (input == 0 || prefix_.empty()) &&
           std::ranges::all_of(names, [&](const std::string& name) {
             return find_field(own, name) && is_only_so_spelt(sides_.at(input).fields, name);
           });
  }

  bool push_down(Relation& relation, const Relation* second) const override {
    if (keeps_[1] || relation.is_ordered() || second->is_ordered()) return false;
    std::vector<std::string> conditions;
    for (std::size_t at = 0; at < sides_[0].keys.size(); ++at) {
      const std::size_t left = sides_[0].keys[at];
      const std::size_t right = sides_[1].keys[at];
      const Kind kind = sides_[0].fields[left].type.kind;
      const std::string ours =
          relation.sortable({fmt::format("a.c{}", left), relation.columns[left].is_exact}, kind);
      const std::string theirs =
          relation.sortable({fmt::format("b.c{}", right), second->columns[right].is_exact}, kind);
      if (ours.empty() || theirs.empty() || kind != sides_[1].fields[right].type.kind) return false;
      conditions.push_back(fmt::format("{} = {}", ours, theirs));
    }
    const std::string from = fmt::format("({}) a {} JOIN ({}) b", relation.select(),
                                         keeps_[0] ? "LEFT" : "INNER", second->select());
    std::vector<std::string> list = {"a.*"};
    for (const std::size_t position : added_) {
      list.push_back(fmt::format("b.c{} AS c{}", position, relation.columns.size()));
      relation.columns.push_back(second->columns[position]);
    }
    relation.become(fmt::format("SELECT {} FROM {} ON {}", join(list), from, join(conditions, " AND ")));
    relation.tables = second->tables
                          ? with_names(relation.tables, {second->tables->begin(), second->tables->end()})
                          : std::nullopt;
    for (const std::size_t position : sides_[0].keys) relation.add_order(position);
    return true;
  }

 private:
  void put_matches() {
    auto& [left, right] = sides_;
    const std::string key(right.sorter.key());
    matches_.clear();
    for (; right.has_row && right.sorter.key() == key; right.advance()) matches_.add(right.sorter.row());
    for (; left.has_row && left.sorter.key() == key; left.advance()) {
      Spool::Cursor cursor(matches_);
      for (std::string_view row; cursor.next(row); check_stop()) put(left.values, read_row(match_, row));
    }
  }

  // A side that has no row is empty.
  void put(Row left, Row right) {
    frame_.next_row();
    values_.assign(left.begin(), left.end());
    values_.resize(sides_[0].fields.size());
    for (const std::size_t position : added_) values_.push_back(right.empty() ? Value() : right[position]);
    for (std::size_t at = 0; keeps_[1] && at < shared_.size(); ++at) {
      const std::size_t position = sides_[0].keys[shared_[at]];
      values_[position] = convert(left.empty() ? right[sides_[1].keys[shared_[at]]] : left[position],
                                  fields()[position], frame_);
    }
    out(values_);
  }

  std::string how_;
  std::string prefix_;
  std::array<bool, 2> keeps_;  // Each side's rows that have no match.
  Positions shared_;           // The parts of the key that have one name, and so become one field.
  Positions added_;
  Spool matches_;
  std::vector<Value> match_;
  std::vector<Value> values_;
  Frame frame_;
};

}  // namespace

StepKinds join_steps() {
  using enum config::OptionType;
  using enum config::OptionRole;
  return {
      {.name = "join",
       .help = "Joins two inputs, and gives the rows in the order of the key. NULL matches nothing. Key "
               "fields that have the same name on both sides become one field.",
       .ports = {.least_inputs = 2, .most_inputs = 2, .inputs = {"left", "right"}},
       .execution = ExecutionClass::kKeeps,
       .options =
           {{.name = "key", .type = kNames, .required = true, .role = kField, .help = "The fields to match."},
            {.name = "right_key",
             .type = kNames,
             .role = kField,
             .default_help = "The same as `key`",
             .help = "Their names in the right input."},
            {.name = "how",
             .type = kChoice,
             .choices = {"inner", "left", "right", "full"},
             .default_value = "inner",
             .help = "The kind of join."},
            prefix_option()},
       .make = make_step<Join>}};
}

}  // namespace tailrace::flows
