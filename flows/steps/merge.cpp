// merge: what would turn the old rows into the new ones.

#include "flows/steps/two_sides.h"
#include "model/event.h"

namespace tailrace::flows {
namespace {

class MergeRows final : public TwoSides {
 public:
  explicit MergeRows(const Setup& setup)
      : TwoSides(setup), gives_identical_(setup.options.flag("identical")) {
    const auto& [old_fields, new_fields] = std::tie(setup.inputs[0], setup.inputs[1]);
    if (setup.options.names("key").empty()) throw setup.options.error("key", "key is empty", "name a field");
    for (const std::string& name : setup.options.names("key"))
      add_key(setup, setup.position("key", name), setup.position("key", name, 1));
    const Positions compared =
        setup.options.has("compare") ? setup.positions("compare", 1) : all_but(new_fields, sides_[1].keys);
    output() = new_fields;
    for (Field& field : output()) {
      const std::optional<std::size_t> old = olds_.emplace_back(find_field(old_fields, field.name));
      if (old) field.type = setup.common_type(old_fields[*old], field);
    }
    for (const std::size_t position : compared) {
      const Field& field = fields()[position];
      compared_[0].add({.position = setup.position("compare", field.name), .as = field.type.kind});
      compared_[1].add({.position = position, .as = field.type.kind});
    }
    output().push_back({setup.options.text("label"), kTextType});
    if (setup.options.has("old_prefix")) shown_old_ = all_but(old_fields, sides_[0].keys);
    for (const Field& field : pick(old_fields, shown_old_))
      output().push_back({setup.options.text("old_prefix") + field.name, field.type});
  }

  void finish() override {
    auto& [before, after] = sides_;
    before.advance();
    after.advance();
    while (before.has_row || after.has_row) {
      const int comes = order();
      Label label = comes < 0 ? Label::kDeleted : Label::kNew;
      if (comes == 0)
        label = compared_[0].of(before.values) == compared_[1].of(after.values) ? Label::kIdentical
                                                                                : Label::kChanged;
      if (label != Label::kIdentical || gives_identical_) put(label);
      if (comes <= 0) before.advance();
      if (comes >= 0) after.advance();
    }
  }

 private:
  void put(Label label) {
    frame_.next_row();
    values_.clear();
    const Side& side = sides_.at(label == Label::kDeleted ? 0 : 1);
    for (std::size_t at = 0; at < olds_.size(); ++at) {
      const std::optional<std::size_t> position = label == Label::kDeleted ? olds_[at] : at;
      const Value value = position ? side.values[*position] : Value();
      values_.push_back(position && side.fields[*position].type != fields()[at].type
                            ? convert(value, fields()[at], frame_)
                            : value);
    }
    values_.push_back(Value::text(label_name(label)));
    for (const std::size_t position : shown_old_)
      values_.push_back(label == Label::kNew ? Value() : sides_[0].values[position]);
    out(values_);
  }

  bool gives_identical_;
  std::vector<std::optional<std::size_t>> olds_;  // For each new field.
  std::array<SortKey, 2> compared_;
  Positions shown_old_;
  std::vector<Value> values_;
  Frame frame_;
};

}  // namespace

StepKinds merge_steps() {
  using enum config::OptionType;
  using enum config::OptionRole;
  return {
      {.name = "merge",
       .help =
           "Compares old and new rows, and labels each `identical`, `changed`, `new` or `deleted`. Only a "
           "`deleted` row has the old values. NULL keys match, and rows with equal keys pair off in order.",
       .ports = {.least_inputs = 2, .most_inputs = 2, .inputs = {"old", "new"}},
       .execution = ExecutionClass::kKeeps,
       .options = {{.name = "key",
                    .type = kNames,
                    .required = true,
                    .role = kField,
                    .help = "The fields that identify a row."},
                   {.name = "compare",
                    .type = kNames,
                    .role = kField,
                    .default_help = "All but the key",
                    .help = "The fields that decide between `identical` and `changed`."},
                   {.name = "label",
                    .role = kNewField,
                    .default_value = "_label",
                    .help = "The field for the label."},
                   {.name = "identical",
                    .type = kFlag,
                    .default_value = "true",
                    .help = "With `false`, identical rows are left out."},
                   {.name = "old_prefix", .help = "Adds the old values as fields with this prefix."}},
       .make = make_step<MergeRows>}};
}

}  // namespace tailrace::flows
