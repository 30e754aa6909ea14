// merge: what would turn the old rows into the new ones.

#include "flows/steps/two_sides.h"
#include "model/event.h"

namespace tailrace::flows {
namespace {

class MergeRows final : public TwoSides {
 public:
  explicit MergeRows(const Setup& setup)
      : TwoSides(setup), gives_identical_(setup.options.number("identical", 1) != 0) {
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
    output().push_back({setup.options.text("label", "_label"), kTextType});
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
  return {{"merge",
           2,
           2,
           ExecutionClass::kKeeps,
           {needed("key", kNames), {"compare", kNames}, {"label"}, {"identical", kFlag}, {"old_prefix"}},
           make_step<MergeRows>}};
}

}  // namespace tailrace::flows
