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
        left_(setup.options.number("limit")) {}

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
        message_(setup.options.text("message")),
        left_(setup.options.number("allow")) {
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
  using enum config::OptionRole;
  return {
      {.name = "log",
       .help = "Logs the first rows, and passes all rows on.",
       .options =
           {{.name = "message", .default_help = "The step's name", .help = "The text in front of each row."},
            {.name = "fields",
             .type = kNames,
             .role = kField,
             .default_help = "All",
             .help = "The fields to show."},
            {.name = "limit", .type = kCount, .default_value = "100", .help = "How many rows to log."}},
       .make = make_step<LogRows>},
      {.name = "abort",
       .help = "Fails the flow when a row arrives.",
       .options = {{.name = "where",
                    .role = kExpression,
                    .default_help = "Every row",
                    .help = "The rows that count."},
                   {.name = "message", .default_value = "the flow is aborted", .help = "The error's text."},
                   {.name = "allow",
                    .type = kCount,
                    .default_help = "None",
                    .help = "How many such rows may pass first."}},
       .make = make_step<Abort>}};
}

}  // namespace tailrace::flows
