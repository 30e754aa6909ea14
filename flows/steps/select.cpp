// select, union, and the steps that join a sub-flow to its caller.

#include <fmt/core.h>

#include <algorithm>

#include "flows/spill/spool.h"
#include "flows/sql/relation.h"

namespace tailrace::flows {
namespace {

// Gives rows other fields, by their positions. One that has none is NULL.
class Arrangement {
 public:
  void add(std::optional<std::size_t> position, const Field& to, bool converts) {
    parts_.push_back({position, to, converts});
  }

  Row of(Row row) {
    frame_.next_row();
    values_.clear();
    for (const Part& part : parts_) {
      const Value value = part.position ? row[*part.position] : Value();
      values_.push_back(part.converts ? convert(value, part.to, frame_) : value);
    }
    return values_;
  }

 private:
  struct Part {
    std::optional<std::size_t> position;
    Field to;
    bool converts;
  };

  std::vector<Part> parts_;
  Frame frame_;
  std::vector<Value> values_;
};

class Select final : public Step {
 public:
  explicit Select(const Setup& setup) : Step(setup), options_(setup.options), input_(fields()) {
    const Positions dropped = setup.positions("drop");
    positions_ = options_.has("fields") ? setup.positions("fields") : all_of(input_);
    std::erase_if(positions_,
                  [&](std::size_t position) { return std::ranges::count(dropped, position) > 0; });
    if (positions_.empty()) throw options_.error("fields", "no field is left", "keep at least one");
    static_cast<void>(setup.positions("rename"));
    static_cast<void>(setup.positions("types"));
    const Fields types = setup.declared("types");
    output().clear();
    for (const std::size_t position : positions_) {
      const std::optional<std::size_t> other = find_field(types, input_[position].name);
      const Field& field = other ? types[*other] : input_[position];
      arrangement_.add(position, field, other.has_value());
      output().push_back({options_.text("rename." + field.name, field.name), field.type});
    }
  }

  void take(std::size_t /*input*/, Row row) override { out(arrangement_.of(row)); }

  [[nodiscard]] Wanted needs(std::size_t /*input*/, const Wanted& wanted) const override {
    Wanted names = with_names(Names(), names_of(pick(input_, positions_)));
    if (!options_.has("fields") && wanted) names = with_names(wanted, {input_[positions_[0]].name});
    for (const std::string_view option : {"drop", "rename", "types"})
      names = with_names(names, options_.names(option));
    return options_.has("fields") || wanted ? names : std::nullopt;
  }

  [[nodiscard]] bool lets_filter_pass(std::size_t /*input*/, const Names& names,
                                      bool /*is_safe*/) const override {
    return std::ranges::all_of(names, [&](const std::string& name) {
      return input_[positions_[find_field(fields(), name).value_or(0)]].name == name &&
             !options_.has("types." + name) && is_only_so_spelt(input_, name);
    });
  }

  bool push_down(Relation& relation, const Relation* /*second*/) const override {
    std::vector<Relation::Column> columns;
    for (const std::size_t position : positions_) columns.push_back(relation.columns[position]);
    relation.columns = std::move(columns);
    return !options_.has("types");
  }

 private:
  const config::Options& options_;
  Fields input_;
  Positions positions_;
  Arrangement arrangement_;
};

class SubFlowInput final : public Step {
 public:
  explicit SubFlowInput(const Setup& setup) : Step(setup) {
    output() = setup.declared("fields");
    for (const Field& field : fields()) {
      const std::size_t position = setup.position("fields", field.name);
      const ValueType& given = setup.inputs[0][position].type;
      if (!transform::promotion_cost(given.kind, field.type.kind))
        throw setup.options.error("fields",
                                  fmt::format(R"("{}" must be {}, and the caller gives {})", field.name,
                                              field.type.text(), given.text()),
                                  "convert it there, with types in a select step");
      arrangement_.add(position, field, given != field.type);
    }
  }

  void take(std::size_t /*input*/, Row row) override { out(arrangement_.of(row)); }

 private:
  Arrangement arrangement_;
};

// The rows of an input wait until those before it have ended.
class Union final : public Step {
 public:
  explicit Union(const Setup& setup) : Step(setup), has_ended_(setup.inputs.size()) {
    for (const Fields& input : setup.inputs) {
      for (const Field& field : input) {
        const std::optional<std::size_t> known = find_field(fields(), field.name);
        if (known) output()[*known].type = setup.common_type(fields()[*known], field);
        if (!known) output().push_back(field);
      }
    }
    for (const Fields& input : setup.inputs) {
      Arrangement& arrangement = arrangements_.emplace_back();
      for (const Field& field : fields()) {
        const std::optional<std::size_t> position = find_field(input, field.name);
        arrangement.add(position, field, position && input[*position].type != field.type);
      }
      waiting_.emplace_back(context().scratch_folder);
    }
  }

  void take(std::size_t input, Row row) override {
    row = arrangements_[input].of(row);
    if (input == turn_) {
      out(row);
      return;
    }
    encoded_.clear();
    put_row(encoded_, row);
    waiting_[input].add(encoded_);
  }

  void end_of(std::size_t input) override {
    has_ended_[input] = true;
    std::vector<Value> values;
    while (has_ended_[turn_] && turn_ + 1 < waiting_.size()) {
      Spool::Cursor cursor(waiting_[++turn_]);
      for (std::string_view row; cursor.next(row);) out(read_row(values, row));
      waiting_[turn_].clear();
    }
  }

 private:
  std::vector<Arrangement> arrangements_;
  std::vector<Spool> waiting_;
  std::vector<bool> has_ended_;
  std::size_t turn_ = 0;
  std::string encoded_;
};

}  // namespace

StepKinds select_steps() {
  using enum config::OptionType;
  using enum config::OptionRole;
  return {{.name = "select",
           .help = "Keeps, orders, converts and renames fields. Without options, it passes its rows on.",
           .options = {{.name = "fields",
                        .type = kNames,
                        .role = kField,
                        .default_help = "All",
                        .help = "The fields to keep, in order."},
                       {.name = "drop", .type = kNames, .role = kField, .help = "The fields to leave out."},
                       {.name = "rename",
                        .type = kPairs,
                        .role = kNewField,
                        .help = "Fields to rename, each with its new name."},
                       types_option()},
           .make = make_step<Select>},
          {.name = "union",
           .help = "Gives the rows of one input after another. Fields are matched by name.",
           .ports = {.least_inputs = 2, .most_inputs = Ports::kAny},
           .execution = ExecutionClass::kWaits,
           .make = make_step<Union>},
          {.name = "flow",
           .help = "Runs another flow as a part of this one.",
           .ports = {.least_inputs = 0, .most_inputs = Ports::kAny},
           .options = {{.name = "file",
                        .required = true,
                        .role = kPath,
                        .help = "The sub-flow's file.",
                        .see = "flows.md#sub-flows"},
                       {.name = "parameters", .type = kPairs, .help = "Values for its parameters."}}},
          {.name = "input",
           .help = "Gives the rows that a calling flow or job hands to this flow.",
           .ports = {.least_inputs = 0, .most_inputs = 0},
           .options = {{.name = "fields",
                        .type = kPairs,
                        .required = true,
                        .role = kType,
                        .help = "The fields that it expects, each with its type."}},
           .make = make_step<SubFlowInput>},
          {.name = "output", .help = "Hands its rows to the calling flow or job.", .make = make_step<Step>}};
}

}  // namespace tailrace::flows
