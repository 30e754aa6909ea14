#include "flows/rows.h"

#include <fmt/core.h>

namespace tailrace::flows {
namespace {

class GivenRows final : public Step {
 public:
  GivenRows(const Setup& setup, std::shared_ptr<const Rows> rows) : Step(setup), rows_(std::move(rows)) {
    output() = rows_->fields;
  }

  void finish() override {
    rows_->each([&](Row row) { out(row); });
  }

 private:
  std::shared_ptr<const Rows> rows_;
};

}  // namespace

void Rows::add(Row row) {
  put_row(bytes, row);
  ++count;
  if (bytes.size() > kMostBytes)
    throw Error(Fault::kOperatorAction, fmt::format("the result takes more than {} MiB", kMostBytes >> 20U),
                "hand on so many rows through a table or a file");
}

void Rows::each(const std::function<void(Row)>& visit) const {
  std::vector<Value> values(fields.size());
  RowReader reader(bytes);
  for (std::uint64_t row = 0; row < count; ++row) {
    for (Value& value : values) value = reader.next();
    visit(values);
  }
}

std::shared_ptr<const StepKind> given_rows(Rows rows) {
  const auto make = [shared = std::make_shared<const Rows>(std::move(rows))](const Setup& setup) {
    return std::make_unique<GivenRows>(setup, shared);
  };
  return std::make_shared<StepKind>(StepKind{.name = "rows",
                                             .ports = {.least_inputs = 0, .most_inputs = 0},
                                             .execution = ExecutionClass::kWaits,
                                             .make = make});
}

}  // namespace tailrace::flows
