// filter and switch: rows go one way or another.

#include "flows/steps/filter.h"

#include "config/endpoint.h"
#include "flows/sql/translation.h"

namespace tailrace::flows {
namespace {

class Switch final : public Step {
 public:
  explicit Switch(const Setup& setup)
      : Step(setup), formulas_(setup, fields()), takes_all_(setup.options.flag("all")) {
    config::Problems problems;
    for (const std::string& name : setup.options.names("cases")) {
      config::check_plain_name(*setup.definition.node, name, problems);
      if (name == "errors" || name == "other")
        problems.add(
            setup.options.error("cases", name + " is an outlet of every switch", "choose another name"));
      cases_.emplace_back(formulas_.condition("cases." + name).expression, &add_outlet(name, fields()));
    }
    problems.throw_if_any();
    add_outlet("other", fields());
  }

  void take(std::size_t /*input*/, Row row) override {
    Frame& frame = formulas_.load(row);
    chosen_.clear();
    for (const auto& [condition, outlet] : cases_) {
      if ((takes_all_ || chosen_.empty()) && transform::is_true(condition.run(frame)))
        chosen_.push_back(outlet);
    }
    if (chosen_.empty()) chosen_.push_back(&outlets().back());
    for (Outlet* const outlet : chosen_) outlet->put(row);
    out(row);
  }

 private:
  Formulas formulas_;
  bool takes_all_;
  std::vector<std::pair<transform::Expression, Outlet*>> cases_;
  std::vector<Outlet*> chosen_;
};

}  // namespace

Filter::Filter(const Setup& setup)
    : Step(setup),
      formulas_(setup, fields()),
      condition_(formulas_.condition("where")),
      others_(add_outlet("other", fields())) {}

Names Filter::names() const {
  const std::vector<std::string> used = formulas_.used();
  return {used.begin(), used.end()};
}

void Filter::take(std::size_t /*input*/, Row row) {
  if (transform::is_true(condition_.expression.run(formulas_.load(row)))) {
    out(row);
  } else {
    others_.put(row);
  }
}

bool Filter::push_down(Relation& relation, const Relation* /*second*/) const {
  if (condition_.term.form == transform::Term::Form::kLiteral) return false;
  const std::optional<Relation::Column> condition = translate(condition_.term, relation);
  if (condition) relation.conditions.push_back(condition->sql);
  return condition && condition->is_exact;
}

StepKinds filter_steps() {
  using enum config::OptionType;
  using enum config::OptionRole;
  return {{.name = "filter",
           .help = "Keeps the rows for which a condition is true. The rest go to the outlet `other`.",
           .ports = {.outlets = {"other"}},
           .options = {{.name = "where", .required = true, .role = kExpression, .help = "The condition."}},
           .make = make_step<Filter>},
          {.name = "switch",
           .help = "Sends each row to the outlet of the first case that is true, or else to `other`.",
           .ports = {.outlets_option = "cases", .outlets = {"other"}},
           .options = {{.name = "cases",
                        .type = kPairs,
                        .required = true,
                        .role = kExpression,
                        .help = "Each outlet with its condition, as in `{ eu = \"land in ('FR', 'NO')\" }`."},
                       {.name = "all", .type = kFlag, .help = "Sends a row to every case that is true."}},
           .make = make_step<Switch>}};
}

}  // namespace tailrace::flows
