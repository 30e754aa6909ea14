// derive and sequence: computed fields.

#include <algorithm>

#include "base/text.h"
#include "flows/formulas.h"
#include "flows/sql/translation.h"
#include "transform/expression/casts.h"

namespace tailrace::flows {
namespace {

class Derive final : public Step {
 public:
  explicit Derive(const Setup& setup) : Step(setup), input_(fields()), formulas_(setup, input_) {
    for (const std::string& name : setup.options.names("derive")) {
      Formula formula = formulas_.formula("derive." + name);
      const ValueType type = formula.expression.type;
      const std::size_t position = find_field(fields(), name).value_or(fields().size());
      output().resize(std::max(fields().size(), position + 1));
      output()[position] = {name, type};
      parts_.push_back({std::move(formula), formulas_.define(name, type), position,
                        type.kind == Kind::kDecimal && type.size > 0});
    }
    values_.resize(fields().size());
  }

  void take(std::size_t /*input*/, Row row) override {
    Frame& frame = formulas_.load(row);
    std::ranges::copy(row, values_.begin());
    for (const Part& part : parts_) {
      try {
        const Value value = part.formula.expression.run(frame);
        values_[part.position] = frame.slots[part.slot] =
            part.is_padded ? transform::cast(value, part.formula.expression.type, frame) : value;
      } catch (const BadValue& failure) {
        throw BadValue("derive." + fields()[part.position].name + ": " + failure.what());
      }
    }
    out(values_);
  }

  [[nodiscard]] Wanted needs(std::size_t /*input*/, const Wanted& wanted) const override {
    return with_names(wanted, formulas_.used());
  }

  [[nodiscard]] bool lets_filter_pass(std::size_t /*input*/, const Names& names,
                                      bool /*is_safe*/) const override {
    return std::ranges::none_of(
        parts_, [&](const Part& part) { return names.contains(fields()[part.position].name); });
  }

  bool push_down(Relation& relation, const Relation* /*second*/) const override {
    std::vector<Relation::Column> columns = relation.columns;
    columns.resize(fields().size());
    for (const Part& part : parts_) {
      const std::optional<Relation::Column> column = translate(part.formula.term, relation);
      if (!column) return false;
      columns[part.position] = *column;
      if (part.is_padded && column->is_exact && relation.session->dialect().pushdown().standard_types)
        columns[part.position].sql =
            "CAST(" + column->sql + " AS " + fields()[part.position].type.text() + ")";
    }
    relation.columns = std::move(columns);
    return true;
  }

 private:
  struct Part {
    Formula formula;
    std::size_t slot;
    std::size_t position;
    bool is_padded;  // To the scale of its type, as a column would be.
  };

  Fields input_;
  Formulas formulas_;
  std::vector<Part> parts_;
  std::vector<Value> values_;
};

class Sequence final : public Step {
 public:
  explicit Sequence(const Setup& setup)
      : Step(setup), start_(number(setup, "start")), next_(start_), step_(number(setup, "step")) {
    if (setup.options.has("last")) last_ = number(setup, "last");
    if (is_past_last(start_))
      throw setup.options.error("last", "the sequence starts past its last number",
                                "change start, last, or the sign of step");
    output().push_back({setup.options.text("field"), kCountType});
  }

  void take(std::size_t /*input*/, Row row) override {
    if (is_spent_) throw BadValue("the sequence is out of range");
    values_.assign(row.begin(), row.end());
    values_.push_back(Value::integer(next_));
    const bool overflows = __builtin_add_overflow(next_, step_, &next_);
    if (overflows || is_past_last(next_)) next_ = start_;
    is_spent_ = overflows && !last_;
    out(values_);
  }

  [[nodiscard]] Wanted needs(std::size_t /*input*/, const Wanted& wanted) const override { return wanted; }

 private:
  static std::int64_t number(const Setup& setup, const std::string& option) {
    return parse_number<std::int64_t>(setup.options.text(option)).value_or(0);
  }

  [[nodiscard]] bool is_past_last(std::int64_t value) const {
    return last_ && (step_ < 0 ? value < *last_ : value > *last_);
  }

  std::int64_t start_;
  std::int64_t next_;
  std::int64_t step_;
  std::optional<std::int64_t> last_;
  bool is_spent_ = false;
  std::vector<Value> values_;
};

}  // namespace

StepKinds derive_steps() {
  using enum config::OptionType;
  using enum config::OptionRole;
  return {
      {.name = "derive",
       .help = "Adds or replaces fields.",
       .options =
           {{.name = "derive",
             .type = kPairs,
             .required = true,
             .role = kExpression,
             .help =
                 "Each field with its expression, as in `{ total = \"price * qty\" }`. A name in an "
                 "expression is the input's field if there is one, and otherwise a field derived before."}},
       .make = make_step<Derive>},
      {.name = "sequence",
       .help = "Numbers the rows.",
       .options =
           {{.name = "field", .required = true, .role = kNewField, .help = "The field for the number."},
            {.name = "start", .type = kInteger, .default_value = "1", .help = "The first number."},
            {.name = "step", .type = kInteger, .default_value = "1", .help = "What is added for each row."},
            {.name = "last", .type = kInteger, .help = "After this number, the sequence starts again."}},
       .make = make_step<Sequence>}};
}

}  // namespace tailrace::flows
