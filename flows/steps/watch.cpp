// log and abort: they look at rows, and pass them on.

#include <fmt/core.h>

#include "base/log.h"
#include "flows/formulas.h"
#include "model/json.h"

namespace tailrace::flows {
namespace {

class LogRows final : public Step {
 public:
  explicit LogRows(const Setup& setup)
      : Step(setup),
        start_(setup.options.text("message", setup.definition.name)),
        shown_(setup.options.has("fields") ? setup.positions("fields") : all_of(fields())),
        left_(setup.options.number("limit", 100)) {}

  void take(std::size_t /*input*/, Row row) override {
    if (left_-- > 0) {
      std::string encoded;
      put_row(encoded, row, shown_);
      log::info(start_ + ": " + json_row(names_of(pick(fields(), shown_)), encoded));
    }
    out(row);
  }

 private:
  std::string start_;
  Positions shown_;
  double left_;
};

class Abort final : public Step {
 public:
  explicit Abort(const Setup& setup)
      : Step(setup),
        formulas_(setup, fields()),
        message_(setup.options.text("message", "the flow is aborted")),
        left_(setup.options.number("allow", 0)) {
    if (setup.options.has("where")) condition_ = formulas_.condition("where").expression.run;
  }

  void take(std::size_t /*input*/, Row row) override {
    ++rows_;
    const bool counts = !condition_ || transform::is_true(condition_(formulas_.load(row)));
    if (counts) --left_;
    if (left_ < 0)
      throw Error(Fault::kOperatorAction, fmt::format("row {}: {}", rows_, message_),
                  "`tailrace flow preview` shows the rows of the step before it");
    out(row);
  }

 private:
  Formulas formulas_;
  std::function<Value(Frame&)> condition_;
  std::string message_;
  double left_;
  std::uint64_t rows_ = 0;
};

}  // namespace

StepKinds watch_steps() {
  using enum config::OptionType;
  return {
      {"log",
       1,
       1,
       ExecutionClass::kRow,
       {{"message"}, {"fields", kNames}, {"limit", kCount}},
       make_step<LogRows>},
      {"abort", 1, 1, ExecutionClass::kRow, {{"where"}, {"message"}, {"allow", kCount}}, make_step<Abort>}};
}

}  // namespace tailrace::flows
