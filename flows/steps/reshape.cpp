// unpivot and flatten: values move between fields and rows.

#include <utility>

#include "flows/step.h"

namespace tailrace::flows {
namespace {

class Unpivot final : public Step {
 public:
  explicit Unpivot(const Setup& setup)
      : Step(setup),
        input_(fields()),
        moved_(setup.positions("fields")),
        kept_(all_but(input_, moved_)),
        keeps_nulls_(setup.options.flag("nulls")) {
    if (moved_.empty()) throw setup.options.error("fields", "fields is empty", "name those that become rows");
    Field value = input_[moved_[0]];
    for (const std::size_t position : moved_) value.type = setup.common_type(value, input_[position]);
    output() = pick(input_, kept_);
    output().insert(output().end(), {{setup.options.text("key_field"), kTextType},
                                     {setup.options.text("value_field"), value.type}});
  }

  void take(std::size_t /*input*/, Row row) override {
    frame_.next_row();
    frame_.slots.clear();
    for (const std::size_t position : moved_)
      frame_.slots.push_back(convert(row[position], fields().back(), frame_));
    for (std::size_t at = 0; at < moved_.size(); ++at) {
      values_.clear();
      for (const std::size_t position : kept_) values_.push_back(row[position]);
      values_.insert(values_.end(), {Value::text(input_[moved_[at]].name), frame_.slots[at]});
      if (keeps_nulls_ || !values_.back().is_null()) out(values_);
    }
  }

 private:
  Fields input_;
  Positions moved_;
  Positions kept_;
  bool keeps_nulls_;
  Frame frame_;
  std::vector<Value> values_;
};

class Flatten final : public Step {
 public:
  explicit Flatten(const Setup& setup)
      : Step(setup),
        moved_(setup.position("field")),
        kept_(all_but(fields(), {moved_})),
        size_(setup.options.names("into").size()) {
    if (size_ == 0)
      throw setup.options.error("into", "into is empty", "name a field for each row of a group");
    output() = pick(fields(), kept_);
    for (const std::string& name : setup.options.names("into"))
      output().push_back({name, setup.inputs[0][moved_].type});
  }

  void take(std::size_t /*input*/, Row row) override {
    last_.clear();
    put_row(last_, row, kept_);
    put_value(gathered_, row[moved_]);
    if (++rows_ == size_) finish();
  }

  void finish() override {
    if (rows_ == 0) return;
    rows_ = 0;
    read_row(values_, last_ += std::exchange(gathered_, {}));
    values_.resize(fields().size());
    out(values_);
  }

 private:
  std::size_t moved_;
  Positions kept_;
  std::size_t size_;
  std::size_t rows_ = 0;
  std::string last_;
  std::string gathered_;
  std::vector<Value> values_;
};

}  // namespace

StepKinds reshape_steps() {
  using enum config::OptionType;
  using enum config::OptionRole;
  return {{.name = "unpivot",
           .help = "Turns fields into rows.",
           .options = {{.name = "fields",
                        .type = kNames,
                        .required = true,
                        .role = kField,
                        .help = "The fields that each become a row."},
                       {.name = "key_field",
                        .role = kNewField,
                        .default_value = "key",
                        .help = "The field for their names."},
                       {.name = "value_field",
                        .role = kNewField,
                        .default_value = "value",
                        .help = "The field for their values."},
                       {.name = "nulls",
                        .type = kFlag,
                        .default_value = "true",
                        .help = "With `false`, a NULL gives no row."}},
           .make = make_step<Unpivot>},
          {.name = "flatten",
           .help = "Puts the values of N rows into N fields of one row.",
           .options =
               {{.name = "field", .required = true, .role = kField, .help = "The field that has the values."},
                {.name = "into",
                 .type = kNames,
                 .required = true,
                 .role = kNewField,
                 .help = "The N new fields."}},
           .make = make_step<Flatten>}};
}

}  // namespace tailrace::flows
