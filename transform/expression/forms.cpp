#include "transform/expression/forms.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "transform/expression/casts.h"

namespace tailrace::transform {
namespace {

using Operands = std::vector<Expression>;
using Run = std::function<Value(Frame&)>;
using TransactionRuns = std::vector<Run>;

constexpr ValueType kTruth{Kind::kBool};

TransactionRuns runs_of(Operands& operands) {
  TransactionRuns runs;
  for (Expression& each : operands) runs.push_back(std::move(each.run));
  return runs;
}

// Gives them all one kind, and returns their type.
ValueType unify(const std::vector<Expression*>& some) {
  const auto is_loose = [](const Expression* each) {
    return each->literal && each->type.kind == Kind::kText;
  };
  ValueType type;
  for (const Expression* each : some) {
    if (is_loose(each)) continue;
    const std::optional<ValueType> common = common_type(type, each->type);
    if (!common) {
      throw Mistake(each->at,
                    fmt::format("{} and {} do not go together", ValueType{type.kind}.text(),
                                ValueType{each->type.kind}.text()),
                    "convert one of them: cast(x as TYPE)");
    }
    type = *common;
  }
  const Kind kind = type.kind == Kind::kNull ? Kind::kText : type.kind;
  for (Expression* each : some) {
    if (is_loose(each)) type = {kind};
    *each = promoted(std::move(*each), kind);
  }
  return type;
}

std::vector<Expression*> all_of(Operands& operands) {
  std::vector<Expression*> all;
  for (Expression& each : operands) all.push_back(&each);
  return all;
}

ValueType unify_for_comparing(const std::vector<Expression*>& some) {
  const ValueType type = unify(some);
  if (type.kind == Kind::kJson)
    throw Mistake(some[0]->at, "json cannot be compared", "take a field as text with ->>");
  return type;
}

TransactionRuns compared(Operands& operands) {
  unify_for_comparing(all_of(operands));
  return runs_of(operands);
}

bool are_equal(const Value& one, const Value& other) {
  return !one.is_null() && !other.is_null() && compare(one, other) == 0;
}

template <bool IfLess, bool IfEqual, bool IfGreater>
Expression comparison(const Term& /*call*/, Operands& operands) {
  return {kTruth, [runs = compared(operands)](Frame& frame) {
            const Value one = runs[0](frame);
            const Value other = runs[1](frame);
            if (one.is_null() || other.is_null()) return Value();
            const int order = compare(one, other);
            return truth((IfLess && order < 0) || (IfEqual && order == 0) || (IfGreater && order > 0));
          }};
}

// AND is decided by a false operand, and OR by a true one. Those after it are not run.
template <bool Decides>
Expression junction(const Term& /*call*/, Operands& operands) {
  for (Expression& each : operands) each = as_condition(std::move(each));
  return {kTruth, [runs = runs_of(operands)](Frame& frame) {
            Value result = truth(!Decides);
            for (const Run& run : runs) {
              const Value value = run(frame);
              if (value == truth(Decides)) return value;
              if (value.is_null()) result = value;
            }
            return result;
          }};
}

Expression negation(const Term& /*call*/, Operands& operands) {
  return {kTruth, [run = as_condition(std::move(operands[0])).run](Frame& frame) {
            const Value value = run(frame);
            return value.is_null() ? value : truth(is_false(value));
          }};
}

Expression null_test(const Term& /*call*/, Operands& operands) {
  return {kTruth, [run = std::move(operands[0].run)](Frame& frame) { return truth(run(frame).is_null()); }};
}

Expression distinctness(const Term& /*call*/, Operands& operands) {
  return {kTruth, [runs = compared(operands)](Frame& frame) {
            const Value one = runs[0](frame);
            const Value other = runs[1](frame);
            return truth(!are_equal(one, other) && !(one.is_null() && other.is_null()));
          }};
}

Expression membership(const Term& /*call*/, Operands& operands) {
  return {kTruth, [runs = compared(operands)](Frame& frame) {
            const Value sought = runs[0](frame);
            Value result = sought.is_null() ? sought : truth(false);
            for (const Run& run : std::span(runs).subspan(1)) {
              const Value value = run(frame);
              if (are_equal(sought, value)) return truth(true);
              if (value.is_null()) result = value;
            }
            return result;
          }};
}

Expression within_range(const Term& /*call*/, Operands& operands) {
  return {kTruth, [runs = compared(operands)](Frame& frame) {
            const Value value = runs[0](frame);
            if (value.is_null()) return value;
            const Value low = runs[1](frame);
            if (!low.is_null() && compare(value, low) < 0) return truth(false);
            const Value high = runs[2](frame);
            if (!high.is_null() && compare(value, high) > 0) return truth(false);
            return low.is_null() || high.is_null() ? Value() : truth(true);
          }};
}

// Every other operand from `first` on. The last of all is the ELSE.
std::vector<Expression*> alternate(Operands& operands, std::size_t first, std::size_t also) {
  std::vector<Expression*> some = {&operands[also]};
  for (std::size_t at = first; at + 1 < operands.size(); at += 2) some.push_back(&operands[at]);
  return some;
}

Expression searched_case(const Term& /*call*/, Operands& operands) {
  for (std::size_t at = 0; at + 1 < operands.size(); at += 2)
    operands[at] = as_condition(std::move(operands[at]));
  const ValueType type = unify(alternate(operands, 1, operands.size() - 1));
  return {type, [runs = runs_of(operands)](Frame& frame) {
            for (std::size_t at = 0; at + 1 < runs.size(); at += 2) {
              if (is_true(runs[at](frame))) return runs[at + 1](frame);
            }
            return runs.back()(frame);
          }};
}

// With `MatchesNull`, it is a value map.
template <bool MatchesNull>
Expression simple_case(const Term& /*call*/, Operands& operands) {
  if (operands.size() % 2 == 1) operands.push_back({{}, [](Frame&) { return Value(); }});
  unify_for_comparing(alternate(operands, 1, 0));
  const ValueType type = unify(alternate(operands, 2, operands.size() - 1));
  return {type, [runs = runs_of(operands)](Frame& frame) {
            const Value subject = runs[0](frame);
            for (std::size_t at = 1; at + 1 < runs.size(); at += 2) {
              const Value value = runs[at](frame);
              if (are_equal(subject, value) || (MatchesNull && subject.is_null() && value.is_null()))
                return runs[at + 1](frame);
            }
            return runs.back()(frame);
          }};
}

Expression coalesce(const Term& /*call*/, Operands& operands) {
  const ValueType type = unify(all_of(operands));
  return {type, [runs = runs_of(operands)](Frame& frame) {
            Value value;
            for (auto run = runs.begin(); value.is_null() && run != runs.end(); ++run) value = (*run)(frame);
            return value;
          }};
}

Expression null_if(const Term& /*call*/, Operands& operands) {
  const ValueType type = unify_for_comparing(all_of(operands));
  return {type, [runs = runs_of(operands)](Frame& frame) {
            const Value value = runs[0](frame);
            return are_equal(value, runs[1](frame)) ? Value() : value;
          }};
}

template <bool IsGreatest>
Expression extreme(const Term& /*call*/, Operands& operands) {
  const ValueType type = unify_for_comparing(all_of(operands));
  return {type, [runs = runs_of(operands)](Frame& frame) {
            Value best;
            for (const Run& run : runs) {
              const Value value = run(frame);
              if (value.is_null()) continue;
              if (best.is_null() || (IsGreatest ? compare(value, best) > 0 : compare(value, best) < 0))
                best = value;
            }
            return best;
          }};
}

Expression attempt(const Term& /*call*/, Operands& operands) {
  return {operands[0].type, [run = std::move(operands[0].run)](Frame& frame) {
            try {
              return run(frame);
            } catch (const BadValue&) {
              return Value();
            }
          }};
}

template <bool Tries>
Expression conversion(const Term& call, Operands& operands) {
  Expression& operand = operands[0];
  if (!can_cast(operand.type.kind, call.type.kind))
    throw Mistake(call.at, fmt::format("{} cannot be cast to {}", operand.type.text(), call.type.text()),
                  "cast it to text first");
  if (!Tries && operand.literal && operand.type.kind == Kind::kText)
    operand = promoted(std::move(operand), call.type.kind);
  return {call.type, [run = std::move(operand.run), type = call.type](Frame& frame) {
            const Value value = run(frame);
            try {
              return cast(value, type, frame);
            } catch (const BadValue&) {
              if (Tries) return Value();
              throw;
            }
          }};
}

}  // namespace

const std::vector<SpecialForm>& special_forms() {
  static const std::vector<SpecialForm> all = {{"=", 2, 2, comparison<false, true, false>},
                                               {"<>", 2, 2, comparison<true, false, true>},
                                               {"<", 2, 2, comparison<true, false, false>},
                                               {"<=", 2, 2, comparison<true, true, false>},
                                               {">", 2, 2, comparison<false, false, true>},
                                               {">=", 2, 2, comparison<false, true, true>},
                                               {"and", 2, SIZE_MAX, junction<false>},
                                               {"or", 2, SIZE_MAX, junction<true>},
                                               {"not", 1, 1, negation},
                                               {"is null", 1, 1, null_test},
                                               {"is distinct from", 2, 2, distinctness},
                                               {"in", 2, SIZE_MAX, membership},
                                               {"between", 3, 3, within_range},
                                               {"case", 3, SIZE_MAX, searched_case},
                                               {"case of", 4, SIZE_MAX, simple_case<false>},
                                               {"map", 3, SIZE_MAX, simple_case<true>},
                                               {"coalesce", 1, SIZE_MAX, coalesce},
                                               {"nullif", 2, 2, null_if},
                                               {"greatest", 1, SIZE_MAX, extreme<true>},
                                               {"least", 1, SIZE_MAX, extreme<false>},
                                               {"try", 1, 1, attempt},
                                               {"cast", 1, 1, conversion<false>},
                                               {"try_cast", 1, 1, conversion<true>}};
  return all;
}

}  // namespace tailrace::transform
