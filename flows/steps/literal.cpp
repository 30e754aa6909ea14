// rows and generate: rows that the flow makes itself.

#include <fmt/core.h>

#include "flows/step.h"

namespace tailrace::flows {
namespace {

class LiteralRows final : public Step {
 public:
  explicit LiteralRows(const Setup& setup) : Step(setup) {
    output() = setup.declared("fields");
    const config::Node* const list = setup.definition.node->child("rows");
    if (list == nullptr || list->shape != config::Node::Shape::kList)
      throw mistake(list == nullptr ? *setup.definition.node : *list, "this step needs a list of rows");
    for (const config::Node& row : list->children) add_row(row);
  }

  void finish() override {
    std::vector<Value> values;
    for (const std::string& row : rows_) out(read_row(values, row));
  }

 private:
  static Error mistake(const config::Node& node, const std::string& problem) {
    return Error(Fault::kConfig, problem,
                 R"(write rows = [[1, "a"], { id = 2 }]; a field that is left out is NULL)")
        .within(node.place);
  }

  void add_row(const config::Node& row) {
    if (row.shape < config::Node::Shape::kList || row.children.size() > fields().size())
      throw mistake(row, fmt::format("a row is a list of up to {} value(s)", fields().size()));
    Frame frame;
    std::vector<Value> values(fields().size());
    for (std::size_t at = 0; at < row.children.size(); ++at) {
      const config::Node& cell = row.children[at];
      const std::optional<std::size_t> position =
          row.shape == config::Node::Shape::kList ? at : find_field(fields(), cell.key);
      if (!position) throw mistake(cell, fmt::format(R"(there is no field "{}")", cell.key));
      if (cell.shape >= config::Node::Shape::kList)
        throw mistake(cell, "a value is a text, a number or a date");
      try {
        values[*position] =
            convert(frame.copy(Kind::kText, config::expand_variables(cell.text)), fields()[*position], frame);
      } catch (const BadValue& failure) {
        throw mistake(cell, failure.what());
      }
    }
    put_row(rows_.emplace_back(), values);
  }

  std::vector<std::string> rows_;
};

class Generate final : public Step {
 public:
  explicit Generate(const Setup& setup)
      : Step(setup), count_(static_cast<std::int64_t>(setup.options.number("count"))) {
    output() = {{setup.options.text("field"), kCountType}};
  }

  void finish() override {
    for (Value number = Value::integer(1); number.number <= count_; ++number.number) {
      check_stop();
      out({&number, 1});
    }
  }

 private:
  std::int64_t count_;
};

}  // namespace

StepKinds literal_steps() {
  using enum config::OptionType;
  using enum config::OptionRole;
  return {
      {.name = "rows",
       .help = "Gives the rows that are written out in the file.",
       .ports = {.least_inputs = 0, .most_inputs = 0},
       .execution = ExecutionClass::kWaits,
       .options = {{.name = "fields",
                    .type = kPairs,
                    .required = true,
                    .role = kType,
                    .help = "The fields, each with its type."},
                   {.name = "rows",
                    .type = kRaw,
                    .help = "The rows, which must be given, as in `[[1, \"a\"], { id = 2 }]`. A field that "
                            "is left out is NULL."}},
       .make = make_step<LiteralRows>},
      {.name = "generate",
       .help = "Gives the numbers from 1.",
       .ports = {.least_inputs = 0, .most_inputs = 0},
       .execution = ExecutionClass::kWaits,
       .options =
           {{.name = "count", .type = kCount, .default_value = "1", .help = "How many rows to give."},
            {.name = "field", .role = kNewField, .default_value = "n", .help = "The field for the number."}},
       .make = make_step<Generate>}};
}

}  // namespace tailrace::flows
