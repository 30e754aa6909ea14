#include "transform/expression/expression.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "config/options.h"
#include "db/spelt_values.h"
#include "model/value_text.h"
#include "transform/expression/casts.h"
#include "transform/expression/decimal.h"
#include "transform/expression/forms.h"

namespace tailrace::transform {
namespace {

ValueType widest(Kind kind) { return {kind, kind == Kind::kInt ? kBigintDigits : 0}; }

// `literal` is read as a value of `kind` now, once.
Expression constant(const std::string& literal, Kind kind, std::size_t at) {
  Frame frame;
  try {
    const Value value = kind == Kind::kNull ? Value() : cast(Value::text(literal), {kind}, frame);
    Expression made{.type = widest(kind), .at = at};
    if (kind == Kind::kDecimal && decimal::is_finite(value.bytes))
      made.type = decimal_type(decimal::whole_digits(value.bytes), decimal::scale_of(value.bytes));
    made.run = [kind, number = value.number, bytes = std::string(value.bytes)](Frame&) {
      return Value{kind, number, bytes};
    };
    return made;
  } catch (const BadValue&) {
    throw Mistake(at, "this is no " + ValueType{kind}.text(),
                  kind == Kind::kJson
                      ? R"(write it as '{"name": "text", "list": [1, 2]}')"
                      : "write a date as '2026-01-31', a time as '09:30:00' and a number as 1234.5");
  }
}

Expression compile_literal(const Term& term) {
  const bool is_whole = term.type.kind == Kind::kDecimal && parse_number<std::int64_t>(term.text);
  Expression made = constant(term.text, is_whole ? Kind::kInt : term.type.kind, term.at);
  if (term.type.kind != Kind::kNull) made.literal = term.text;
  return made;
}

Kind parameter_at(const Function& function, std::size_t position) {
  return function.parameters[std::min(position, function.parameters.size() - 1)];
}

std::optional<int> cost_of(const Function& function, const std::vector<Expression>& arguments) {
  constexpr int kCostOfSpelling = 3;
  const std::size_t count = function.parameters.size();
  const bool repeats = function.optional == Function::kAnyNumber;
  if (repeats ? arguments.size() < count
              : arguments.size() > count || arguments.size() + function.optional < count)
    return std::nullopt;
  int sum = 0;
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    const Kind given = arguments[at].type.kind;
    const Kind wanted = parameter_at(function, at);
    std::optional<int> cost = promotion_cost(given, wanted == kAnyAsText ? Kind::kText : wanted);
    if (!cost && (wanted == kAnyAsText || (given == Kind::kText && arguments[at].literal)))
      cost = kCostOfSpelling;
    if (!cost) return std::nullopt;
    sum += *cost;
  }
  return sum;
}

std::string signature_of(const Function& function) {
  std::vector<std::string> names;
  names.reserve(function.parameters.size());
  for (const Kind kind : function.parameters)
    names.push_back(kind == kAnyAsText ? "any" : ValueType{kind}.text());
  if (function.optional == Function::kAnyNumber) return fmt::format("({}, ...)", join(names));
  for (std::size_t at = names.size() - function.optional; at < names.size(); ++at)
    names[at] = "[" + names[at] + "]";
  return fmt::format("({})", join(names));
}

const Function& choose_function(const Term& call, const std::vector<Expression>& arguments) {
  const Function* best = nullptr;
  int least = INT32_MAX;
  std::vector<std::string> offered;
  for (const Function& function : functions()) {
    if (function.name != call.text) continue;
    offered.push_back(signature_of(function));
    if (const std::optional<int> cost = cost_of(function, arguments); cost && *cost < least) {
      best = &function;
      least = *cost;
    }
  }
  if (best != nullptr) return *best;
  if (offered.empty())
    throw Mistake(call.at, fmt::format(R"(there is no function "{}")", call.text),
                  config::suggest(call.text, function_names()));
  std::vector<std::string> given;
  given.reserve(arguments.size());
  for (const Expression& each : arguments) given.push_back(ValueType{each.type.kind}.text());
  throw Mistake(call.at, fmt::format("{} does not take ({})", call.text, join(given)),
                fmt::format("it takes {}; convert a value with cast(x as TYPE)", join(offered, " or ")));
}

Expression converted(Expression expression, Kind to) {
  const ValueType from = expression.type;
  if (from.kind == to || from.kind == Kind::kNull) return expression;
  if (expression.literal) return constant(*expression.literal, to, expression.at);
  expression.type = from.kind == Kind::kInt && to == Kind::kDecimal ? decimal_type(from.size, 0) : widest(to);
  expression.run = [run = std::move(expression.run), to](Frame& frame) {
    return cast(run(frame), {to}, frame);
  };
  return expression;
}

Expression call_function(const Term& term, std::vector<Expression>& arguments, const Scope& scope) {
  const Function& function = choose_function(term, arguments);
  Call call{.at = term.at, .surroundings = scope.surroundings(), .result = widest(function.result)};
  std::vector<std::function<Value(Frame&)>> runs;
  for (Expression& argument : arguments) {
    const Kind wanted = parameter_at(function, runs.size());
    call.arguments.push_back({argument.type, argument.at, argument.literal});
    if (wanted == kAnyAsText && argument.type.kind != Kind::kText) argument.literal.reset();
    argument = converted(std::move(argument), wanted == kAnyAsText ? Kind::kText : wanted);
    if (wanted != kAnyAsText) call.arguments.back().type = argument.type;
    runs.push_back(std::move(argument.run));
  }
  Body body = function.prepare != nullptr ? function.prepare(call) : nullptr;
  if (!body) body = function.body;
  const bool is_strict = function.trait != Trait::kTakesNulls;
  auto run = [runs = std::move(runs), body = std::move(body), is_strict](Frame& frame) {
    std::array<Value, 3> few;
    std::vector<Value> many(runs.size() > few.size() ? runs.size() : 0);
    const std::span<Value> values = many.empty() ? std::span(few).first(runs.size()) : many;
    for (std::size_t at = 0; at < runs.size(); ++at) {
      values[at] = runs[at](frame);
      if (is_strict && values[at].is_null()) return Value();
    }
    return body(values, frame);
  };
  return {call.result, std::move(run), function.trait == Trait::kVaries};
}

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): bounded by kMostNesting.
Expression compile(const Term& term, Scope& scope) {
  if (term.form == Term::Form::kLiteral) return compile_literal(term);
  std::vector<Expression> operands;
  operands.reserve(term.operands.size());
  for (const Term& operand : term.operands) operands.push_back(compile(operand, scope));
  const bool varies = std::ranges::any_of(operands, &Expression::varies);
  const auto form = std::ranges::find(special_forms(), term.text, &SpecialForm::name);
  Expression made;
  if (term.form == Term::Form::kName) {
    made = scope.resolve(term);
  } else if (form == special_forms().end()) {
    made = call_function(term, operands, scope);
  } else if (operands.size() >= form->least && operands.size() <= form->most) {
    made = form->compile(term, operands);
  } else {
    throw Mistake(term.at, fmt::format("{} has {} argument(s)", term.text, operands.size()),
                  fmt::format("give it {}{}", form->most > form->least ? "at least " : "", form->least));
  }
  made.varies = made.varies || varies;
  made.at = term.at;
  return made;
}

Expression promoted(Expression expression, Kind to) {
  const Kind from = expression.type.kind;
  if (promotion_cost(from, to) || (from == Kind::kText && expression.literal))
    return converted(std::move(expression), to);
  throw Mistake(
      expression.at,
      fmt::format("this is {}, where {} is needed", ValueType{from}.text(), ValueType{to}.text()),
      to == Kind::kBool ? "compare it with something, such as x <> 0" : "convert it with cast(x as TYPE)");
}

Expression as_condition(Expression expression) { return promoted(std::move(expression), Kind::kBool); }

Expression read_column(std::size_t slot, const Type& type, bool is_enforced) {
  const ValueType as = type_of_column(type, is_enforced);
  if (is_enforced && type.pads_on_reading()) {
    return {as, [slot](Frame& frame) {
              Value value = frame.slots[slot];
              value.bytes = value.bytes.substr(0, value.bytes.find_last_not_of(' ') + 1);
              return value;
            }};
  }
  if (type.kind == Kind::kFloat32) {  // As it is shown: 0.1, and not 0.10000000149.
    return {as, [slot, as](Frame& frame) {
              const Value& value = frame.slots[slot];
              return value.is_null() ? value : cast(Value::text(to_text(value)), as, frame);
            }};
  }
  return {as, [slot, kind = as.kind](Frame& frame) {
            const Value& value = frame.slots[slot];
            if (value.kind == kind || value.is_null()) return value;
            if (is_dated(kind) && db::is_zero_date(value)) return Value();
            return cast_exactly(value, {kind}, frame);
          }};
}

std::vector<std::string> function_names() {
  std::set<std::string> names;
  for (const Function& function : functions()) names.emplace(function.name);
  for (const SpecialForm& form : special_forms()) names.emplace(form.name);
  std::erase_if(names, [](const std::string& name) {
    return name[0] < 'a' || name[0] > 'z' || name.find(' ') != std::string::npos;
  });
  return {names.begin(), names.end()};
}

}  // namespace tailrace::transform
