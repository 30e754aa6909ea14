#include "flows/steps/aggregate.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "flows/spill/sort_key.h"
#include "flows/spill/sorter.h"
#include "model/value_text.h"
#include "transform/expression/casts.h"
#include "transform/expression/decimal.h"

namespace tailrace::flows {
namespace {

using transform::Mistake;
using transform::Term;
namespace decimal = transform::decimal;

class Count final : public Accumulator {
 public:
  void add(const Value& value) override { count_ += value.is_null() ? 0 : 1; }
  Value result(Frame& /*frame*/) override { return Value::integer(count_); }
  void clear() override { count_ = 0; }

 private:
  std::int64_t count_ = 0;
};

// Or the mean.
class Sum final : public Accumulator {
 public:
  Sum(Kind kind, bool is_mean) : kind_(kind), is_mean_(is_mean) {}

  void add(const Value& value) override {
    if (value.is_null()) return;
    ++count_;
    if (value.is_float()) {
      real_ += value.real();
    } else if (std::int64_t sum = 0;
               kind_ == Kind::kInt && !__builtin_add_overflow(whole_, value.number, &sum)) {
      whole_ = sum;
    } else {
      decimal::add(digits_, kind_ == Kind::kInt ? to_text(value) : value.bytes, scratch_);
      digits_.swap(scratch_);
    }
  }

  Value result(Frame& frame) override {
    if (count_ == 0) return {};
    if (kind_ == Kind::kFloat64) return Value::float64(real_ / static_cast<double>(is_mean_ ? count_ : 1));
    std::string& sum = frame.text();
    decimal::add(digits_, std::to_string(whole_), sum);
    if (!is_mean_) return transform::cast(Value::of(Kind::kDecimal, sum), {kind_}, frame);
    decimal::divide(sum, std::to_string(count_), scratch_);
    return Value::of(Kind::kDecimal, scratch_);
  }

  void clear() override { *this = Sum(kind_, is_mean_); }

 private:
  Kind kind_;
  bool is_mean_;
  std::int64_t count_ = 0;
  std::int64_t whole_ = 0;
  double real_ = 0;
  std::string digits_ = "0";
  std::string scratch_;
};

// Keeps one of the values.
class Choice final : public Accumulator {
 public:
  explicit Choice(std::string_view function)
      : takes_null_(function == "first" || function == "last"),
        is_last_(function.starts_with("last")),
        sign_(function == "min" ? -1 : static_cast<int>(function == "max")) {}

  void add(const Value& value) override {
    if (value.is_null() && !takes_null_) return;
    if (!kept_.empty() && !is_last_ &&
        (sign_ == 0 || sign_ * std::clamp(transform::compare(value, RowReader(kept_).next()), -1, 1) <= 0))
      return;
    kept_.clear();
    put_value(kept_, value);
  }
  Value result(Frame& /*frame*/) override { return kept_.empty() ? Value() : RowReader(kept_).next(); }
  void clear() override { kept_.clear(); }

 private:
  bool takes_null_;
  bool is_last_;
  int sign_;
  std::string kept_;
};

class Concatenation final : public Accumulator {
 public:
  explicit Concatenation(std::string separator) : separator_(std::move(separator)) {}

  void add(const Value& value) override {
    constexpr std::size_t kMostBytes = std::size_t{64} << 20U;
    if (value.is_null()) return;
    if (has_any_) text_ += separator_;
    has_any_ = true;
    put_text(text_, value);
    if (text_.size() > kMostBytes) throw BadValue("string_agg makes more than 64 MiB");
  }
  Value result(Frame& /*frame*/) override { return has_any_ ? Value::text(text_) : Value(); }
  void clear() override { *this = Concatenation(separator_); }

 private:
  std::string separator_;
  bool has_any_ = false;
  std::string text_;
};

// Of a sample, by Welford's method.
class Deviation final : public Accumulator {
 public:
  void add(const Value& value) override {
    if (value.is_null()) return;
    const double step = value.real() - mean_;
    mean_ += step / ++count_;
    squares_ += step * (value.real() - mean_);
  }
  Value result(Frame& /*frame*/) override {
    return count_ < 2 ? Value() : Value::float64(std::sqrt(squares_ / (count_ - 1)));
  }
  void clear() override { *this = {}; }

 private:
  double count_ = 0;
  double mean_ = 0;
  double squares_ = 0;
};

// The number of distinct values; or with a `share`, the value that far through them.
class Ranking final : public Accumulator {
 public:
  Ranking(FlowContext& context, std::optional<double> share) : sorter_(context), share_(share) {}

  void add(const Value& value) override {
    if (value.is_null()) return;
    std::string key;
    std::string row;
    put_sort_key(key, value);
    if (share_) put_value(row, value);
    sorter_.add(key, row);
    ++count_;
  }

  Value result(Frame& /*frame*/) override {
    if (!share_) {
      std::int64_t distinct = 0;
      for (std::string last; sorter_.next(); last = sorter_.key()) distinct += sorter_.key() == last ? 0 : 1;
      return Value::integer(distinct);
    }
    if (count_ == 0) return {};
    const double place = *share_ * static_cast<double>(count_ - 1);
    for (auto passed = static_cast<std::int64_t>(place); passed >= 0; --passed) sorter_.next();
    const double below = RowReader(sorter_.row()).next().real();
    if (place == std::floor(place) || !sorter_.next()) return Value::float64(below);
    return Value::float64(
        std::lerp(below, RowReader(sorter_.row()).next().real(), place - std::floor(place)));
  }

  void clear() override {
    sorter_.clear();
    count_ = 0;
  }

 private:
  Sorter sorter_;
  std::optional<double> share_;
  std::int64_t count_ = 0;
};

// SQL's own forms become calls of the same length.
void plain_calls(std::string& text) {
  const std::string lower = lower_case(text);
  const std::size_t start = std::min(lower.find_first_not_of(" \n"), lower.size());
  for (const auto& [form, call] : {std::pair<std::string_view, std::string_view>{"count(*)", "count(1)"},
                                   {"count(distinct ", "count_distinct("}}) {
    if (std::string_view(lower).substr(start).starts_with(form)) text.replace(start, form.size(), call);
  }
}

const std::string& second_argument(const Term& call, const char* example) {
  if (call.operands.size() == 2 && call.operands[1].form == Term::Form::kLiteral)
    return call.operands[1].text;
  throw Mistake(call.at, call.text + " takes a value and a constant",
                fmt::format("write {}(x, {})", call.text, example));
}

void choose_accumulator(Aggregate& made, const Term& call, FlowContext& context) {
  const std::string& name = made.function;
  const Kind kind = made.value.type.kind;
  made.type = {Kind::kFloat64};
  if (name == "count" || name == "count_distinct") {
    made.type = kCountType;
    made.needs_all = name != "count";
    made.accumulator = made.needs_all
                           ? std::unique_ptr<Accumulator>(std::make_unique<Ranking>(context, std::nullopt))
                           : std::make_unique<Count>();
  } else if (name == "sum" || name == "avg") {
    static_cast<void>(transform::promoted(made.value, Kind::kFloat64));
    if (kind != Kind::kFloat64)
      made.type = kind == Kind::kInt && name == "sum" ? kCountType : ValueType{Kind::kDecimal};
    made.accumulator = std::make_unique<Sum>(kind, name == "avg");
  } else if (name == "string_agg") {
    made.type = kTextType;
    made.accumulator = std::make_unique<Concatenation>(second_argument(call, "', '"));
  } else if (name == "stddev") {
    made.value = transform::promoted(made.value, Kind::kFloat64);
    made.accumulator = std::make_unique<Deviation>();
  } else if (name == "median" || name == "percentile") {
    const double share =
        name == "median" ? 0.5 : parse_number<double>(second_argument(call, "0.9")).value_or(-1);
    if (!(share >= 0) || share > 1)
      throw Mistake(call.operands[1].at, "this is no share from 0 to 1", "write percentile(x, 0.9)");
    made.value = transform::promoted(made.value, Kind::kFloat64);
    made.needs_all = true;
    made.accumulator = std::make_unique<Ranking>(context, share);
  } else {
    made.type = made.value.type;
    made.accumulator = std::make_unique<Choice>(name);
  }
}

}  // namespace

Aggregate make_aggregate(std::string text, transform::Scope& scope, FlowContext& context) {
  const std::vector<std::string> known = {
      "count", "count_distinct", "sum",           "avg",        "min",    "max",        "first",
      "last",  "first_not_null", "last_not_null", "string_agg", "median", "percentile", "stddev"};
  plain_calls(text);
  const Term call = transform::parse_expression(text);
  if (call.form != Term::Form::kCall || std::ranges::count(known, call.text) == 0)
    throw Mistake(call.at, "this is no aggregate; compute with one in a later step",
                  config::suggest(call.text, known));
  if (call.operands.empty() ||
      (call.operands.size() > 1 && call.text != "string_agg" && call.text != "percentile"))
    throw Mistake(call.at, call.text + " takes one value", fmt::format("write {}(x)", call.text));
  Aggregate made{.function = call.text,
                 .argument = call.operands[0],
                 .value = transform::compile(call.operands[0], scope)};
  choose_accumulator(made, call, context);
  return made;
}

}  // namespace tailrace::flows
