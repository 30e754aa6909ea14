// group and pivot: one row for each key, in the order of the keys.

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "flows/spill/sort_key.h"
#include "flows/spill/sorter.h"
#include "flows/sql/translation.h"
#include "flows/steps/aggregate.h"

namespace tailrace::flows {
namespace {

// Empty if the database might give another value.
std::string aggregate_sql(const Aggregate& aggregate, const Relation& relation) {
  const std::optional<Relation::Column> value = translate(aggregate.argument, relation);
  const Kind kind = aggregate.value.type.kind;
  const std::string sql = value ? relation.sortable(*value, kind) : "";
  const std::string& name = aggregate.function;
  if (sql.empty()) return {};
  if (name == "count_distinct") return fmt::format("count(DISTINCT {})", sql);
  // Of equal decimals with different scales, it might take another.
  const bool has_one_spelling = kind != Kind::kBool &&
                                (kind != Kind::kDecimal || !value->native.declared.empty()) &&
                                (kind != Kind::kDecimal || aggregate.value.type.size > 0);
  const bool is_same = name == "count" || name == "sum" ||
                       (name == "avg" && relation.session->dialect().pushdown().arithmetic) ||
                       ((name == "min" || name == "max") && has_one_spelling);
  return is_same ? fmt::format("{}({})", name, sql) : "";
}

class Group final : public Step {
 public:
  explicit Group(const Setup& setup)
      : Step(setup),
        input_(fields()),
        formulas_(setup, input_),
        by_(setup.positions("by")),
        key_(by_),
        sorter_(context()),
        is_running_(setup.options.flag("running")) {
    kept_ = is_running_ ? all_of(input_) : by_;
    output() = pick(input_, kept_);
    for (const std::string& name : setup.options.names("aggregates")) {
      const std::string option = "aggregates." + name;
      formulas_.placed(option, [&] { add(name, formulas_.text_of(option)); });
      if (is_running_ && aggregates_.back().needs_all)
        throw setup.options.error(option, aggregates_.back().function + " cannot be running",
                                  "work it out in another group step, and join the two");
    }
    if (setup.options.has("columns")) add_pivot(setup);
    if (fields().empty())
      throw setup.options.error("by", "this step needs by or aggregates",
                                R"x(write aggregates = { n = "count(*)" })x");
  }

  void take(std::size_t /*input*/, Row row) override {
    Frame& frame = formulas_.load(row);
    encoded_.clear();
    put_row(encoded_, row, kept_);
    for (const Aggregate& aggregate : aggregates_) put_value(encoded_, aggregate.value.run(frame));
    if (by_.empty()) {
      accumulate(encoded_);
    } else {
      sorter_.add(key_.of(row), encoded_);
    }
  }

  void finish() override {
    if (by_.empty() && !is_running_) put_results({});
    for (bool has_row = sorter_.next(); has_row;) {
      const std::string key(sorter_.key());
      const std::string first(sorter_.row());
      for (; has_row && sorter_.key() == key; has_row = sorter_.next()) accumulate(sorter_.row());
      if (!is_running_) put_results(first);
      for (const Aggregate& aggregate : aggregates_) aggregate.accumulator->clear();
    }
  }

  [[nodiscard]] Wanted needs(std::size_t /*input*/, const Wanted& /*wanted*/) const override {
    if (is_running_) return std::nullopt;
    return with_names(with_names(Names(), formulas_.used()), names_of(pick(input_, by_)));
  }

  bool push_down(Relation& relation, const Relation* /*second*/) const override {
    Relation inner = relation;
    inner.order.clear();
    inner.columns.clear();
    std::vector<std::string> places;
    for (const std::size_t position : by_) {
      const ValueType& type = input_[position].type;
      const bool has_one_spelling = type.kind != Kind::kDecimal || type.size > 0;
      inner.columns.push_back(
          {has_one_spelling ? relation.sortable(relation.columns[position], type.kind) : "", true});
      places.push_back(std::to_string(inner.columns.size()));
    }
    for (const Aggregate& aggregate : aggregates_)
      inner.columns.push_back({aggregate_sql(aggregate, relation), true});
    if (is_running_ || std::ranges::count(inner.columns, "", &Relation::Column::sql) > 0) return false;
    inner.become(inner.select() + (places.empty() ? "" : " GROUP BY " + join(places)));
    inner.fields = fields();
    for (std::size_t at = 0; at < by_.size(); ++at) inner.add_order(at);
    relation = std::move(inner);
    return true;
  }

 private:
  void add(const std::string& name, const std::string& call) {
    aggregates_.push_back(make_aggregate(call, formulas_.scope(), context()));
    output().push_back({name, aggregates_.back().type});
  }

  // Each column is an aggregate that sees only the rows with its key.
  void add_pivot(const Setup& setup) {
    const std::string key = enclose(input_[setup.position("key_field")].name, '"');
    const std::string value = enclose(input_[setup.position("value_field")].name, '"');
    const std::string function = setup.options.text("aggregate");
    for (const std::string& name : setup.options.names("columns")) {
      try {
        add(name, fmt::format("{}(case when {} = {} then {} end{})", function, key,
                              enclose(setup.options.text("columns." + name), '\''), value,
                              function == "string_agg" ? ", ', '" : ""));
      } catch (const transform::Mistake& mistake) {
        throw mistake.within("columns." + name).within(setup.options.place("columns"));
      }
    }
  }

  void accumulate(std::string_view encoded) {
    const Row arguments = read_row(values_, encoded).subspan(kept_.size());
    try {
      for (std::size_t at = 0; at < arguments.size(); ++at) aggregates_[at].accumulator->add(arguments[at]);
    } catch (const BadValue& failure) {  // The others have it already, so it cannot go to the errors.
      throw Error(Fault::kOperatorAction, failure.what(), "filter such rows out");
    }
    if (is_running_) put_results(encoded);
  }

  void put_results(std::string_view first_row) {
    results_.next_row();
    read_row(values_, first_row);
    values_.resize(kept_.size());
    for (const Aggregate& aggregate : aggregates_) {
      const Value value = aggregate.accumulator->result(results_);
      values_.push_back(aggregate.type.size > 0 ? convert(value, fields()[values_.size()], results_) : value);
    }
    out(values_);
  }

  Fields input_;
  Formulas formulas_;
  Positions by_;
  Positions kept_;
  SortKey key_;
  Sorter sorter_;
  bool is_running_;
  std::vector<Aggregate> aggregates_;
  std::string encoded_;
  std::vector<Value> values_;
  Frame results_;
};

}  // namespace

StepKinds group_steps() {
  using enum config::OptionType;
  using enum config::OptionRole;
  const config::OptionSpec by{.name = "by",
                              .type = kNames,
                              .role = kField,
                              .default_help = "All rows are one group",
                              .help = "The fields that form the key of a group."};
  return {{.name = "group",
           .help = "Gives one row for each key, in the order of the keys.",
           .execution = ExecutionClass::kKeeps,
           .options = {by,
                       {.name = "aggregates",
                        .type = kPairs,
                        .role = kExpression,
                        .help = "Each new field with its aggregate, as in `{ n = \"count(*)\" }`.",
                        .see = "steps.md#aggregates"},
                       {.name = "running",
                        .type = kFlag,
                        .help = "Gives every row instead, with the results so far."}},
           .make = make_step<Group>},
          {.name = "pivot",
           .help = "Turns keys into fields.",
           .execution = ExecutionClass::kKeeps,
           .options = {by,
                       {.name = "key_field",
                        .required = true,
                        .role = kField,
                        .help = "The field whose value chooses the new field."},
                       {.name = "value_field",
                        .required = true,
                        .role = kField,
                        .help = "The field whose value goes there."},
                       {.name = "columns",
                        .type = kPairs,
                        .required = true,
                        .help = "Each new field with its value of `key_field`, as in `{ january = \"1\" }`."},
                       {.name = "aggregate",
                        .type = kChoice,
                        .choices = {"last_not_null", "first_not_null", "sum", "avg", "min", "max", "count",
                                    "string_agg"},
                        .default_value = "last_not_null",
                        .help = "How several values for one field are combined."}},
           .make = make_step<Group>}};
}

}  // namespace tailrace::flows
