// sort and unique.

#include <algorithm>

#include "base/text.h"
#include "flows/spill/sort_key.h"
#include "flows/spill/sorter.h"
#include "flows/sql/relation.h"

namespace tailrace::flows {
namespace {

class Sort final : public Step {
 public:
  explicit Sort(const Setup& setup) : Step(setup), sorter_(context()) {
    for (std::string text : setup.options.names("by")) {
      const auto take_words = [&](std::string_view words) {
        if (find_field(fields(), text) || !lower_case(text).ends_with(words)) return false;
        text.resize(text.size() - words.size());
        return true;
      };
      SortKey::Part part{.ignores_case = setup.options.flag("ignore_case")};
      part.nulls_first = !take_words(" nulls last") && take_words(" nulls first");
      part.descends = !take_words(" asc") && take_words(" desc");
      part.position = setup.position("by", text);
      parts_.push_back(part);
      key_.add(part);
    }
  }

  void take(std::size_t /*input*/, Row row) override {
    encoded_.clear();
    put_row(encoded_, row);
    sorter_.add(key_.of(row), encoded_);
  }

  void finish() override {
    std::vector<Value> values;
    while (sorter_.next()) out(read_row(values, sorter_.row()));
  }

  [[nodiscard]] Wanted needs(std::size_t /*input*/, const Wanted& wanted) const override {
    Wanted names = wanted;
    for (const SortKey::Part& part : parts_) names = with_names(names, {fields()[part.position].name});
    return names;
  }

  [[nodiscard]] bool lets_filter_pass(std::size_t /*input*/, const Names& /*names*/,
                                      bool /*is_safe*/) const override {
    return true;
  }

  // Ties keep their order here, which a database does not promise.
  bool push_down(Relation& relation, const Relation* /*second*/) const override {
    return !relation.is_ordered() && std::ranges::all_of(parts_, [&](const SortKey::Part& part) {
      return !part.ignores_case && relation.add_order(part.position, part.descends, part.nulls_first);
    });
  }

 private:
  std::vector<SortKey::Part> parts_;
  SortKey key_;
  Sorter sorter_;
  std::string encoded_;
};

// Sorts by the key to find the first rows, and then by their numbers to put them back in order.
class Unique final : public Step {
 public:
  explicit Unique(const Setup& setup)
      : Step(setup),
        key_(setup.options.has("by") ? setup.positions("by") : all_of(fields()),
             setup.options.flag("ignore_case")),
        by_key_(context()),
        by_number_(context()),
        duplicates_(add_outlet("duplicates", fields())) {
    if (setup.options.has("count")) output().push_back({setup.options.text("count"), kCountType});
  }

  void take(std::size_t /*input*/, Row row) override {
    encoded_.clear();
    put_fixed(encoded_, ++rows_);
    put_row(encoded_, row);
    by_key_.add(key_.of(row), encoded_);
  }

  void finish() override {
    constexpr std::size_t kNumberBytes = sizeof(rows_);
    std::vector<Value> values;
    for (bool has_row = by_key_.next(); has_row;) {
      const std::string key(by_key_.key());
      encoded_ = by_key_.row();
      std::int64_t count = 1;
      for (has_row = by_key_.next(); has_row && by_key_.key() == key; has_row = by_key_.next(), ++count)
        duplicates_.put(read_row(values, by_key_.row().substr(kNumberBytes)));
      put_value(encoded_, Value::integer(count));
      by_number_.add(std::string_view(encoded_).substr(0, kNumberBytes),
                     std::string_view(encoded_).substr(kNumberBytes));
    }
    while (by_number_.next()) out(read_row(values, by_number_.row()).first(fields().size()));
  }

 private:
  SortKey key_;
  Sorter by_key_;
  Sorter by_number_;
  Outlet& duplicates_;
  std::uint64_t rows_ = 0;
  std::string encoded_;
};

}  // namespace

StepKinds sort_steps() {
  using enum config::OptionType;
  using enum config::OptionRole;
  const config::OptionSpec ignore_case{
      .name = "ignore_case", .type = kFlag, .help = "Compares text without regard to letter case."};
  return {{.name = "sort",
           .help = "Sorts the rows. Ties keep their order, and NULL comes last.",
           .execution = ExecutionClass::kKeeps,
           .options = {{.name = "by",
                        .type = kNames,
                        .required = true,
                        .role = kField,
                        .help = R"(The fields to sort by, as in `["day desc", "name nulls first"]`.)"},
                       ignore_case},
           .make = make_step<Sort>},
          {.name = "unique",
           .help = "Keeps the first row of each key, in their order. The rest go to the outlet `duplicates`.",
           .ports = {.outlets = {"duplicates"}},
           .execution = ExecutionClass::kKeeps,
           .options = {{.name = "by",
                        .type = kNames,
                        .role = kField,
                        .default_help = "All",
                        .help = "The fields that form the key."},
                       ignore_case,
                       {.name = "count",
                        .role = kNewField,
                        .help = "A field for the number of rows with the key."}},
           .make = make_step<Unique>}};
}

}  // namespace tailrace::flows
