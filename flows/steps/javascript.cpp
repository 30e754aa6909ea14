// javascript: a script for each row.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "base/text.h"
#include "flows/step.h"
#include "flows/steps/script_engine.h"
#include "flows/steps/script_outline.h"
#include "model/json.h"
#include "model/value_text.h"
#include "transform/expression/casts.h"
#include "transform/expression/json_path.h"

namespace tailrace::flows {
namespace {

// A number that JavaScript would round comes as a string.
void put_script_value(std::string& json, const Value& value) {
  constexpr std::size_t kExactDigits = 15;
  const bool is_number = value.kind == Kind::kInt || value.kind == Kind::kDecimal;
  const std::string text = is_number ? to_text(value) : "";
  const auto digits = static_cast<std::size_t>(
      std::ranges::count_if(text, [](char each) { return each >= '0' && each <= '9'; }));
  if (is_number) {
    json += digits > 0 && digits <= kExactDigits ? text : json_string(text);
  } else if (value.kind == Kind::kJson) {
    json += value.bytes;
  } else {
    put_json_value(json, value);
  }
}

// The engine cannot be interrupted. It runs on a thread that may be left behind, which shares this.
struct ScriptWork {
  std::unique_ptr<ScriptEngine> engine;
  std::vector<std::string> texts;  // Each row, and then its result. That of a failure starts with "!".
  std::atomic<std::size_t> done = 0;
};

class JavaScript final : public Step {
 public:
  explicit JavaScript(const Setup& setup)
      : Step(setup),
        name_(setup.definition.name),
        input_(names_of(fields())),
        set_(setup.declared("fields")),
        timeout_(setup.options.duration("timeout")) {
    const Fields given = fields();
    std::vector<std::string> names;
    for (const Field& field : set_) {
      positions_.push_back(find_field(fields(), field.name).value_or(fields().size()));
      output().resize(std::max(fields().size(), positions_.back() + 1));
      output()[positions_.back()] = field;
      names.push_back(json_string(field.name));
    }
    std::vector<std::string> parameters;
    for (const auto& [name, value] : setup.definition.script->parameters)
      parameters.push_back(json_string(name) + ":" + json_string(value));
    try {
      patiently([work = work_, script = setup.options.text("script"), parameters, names,
                 inputs = json_strings(input_)] {
        work->engine = std::make_unique<ScriptEngine>(script, "{" + join(parameters) + "}",
                                                      "[" + join(names) + "]", inputs);
      });
    } catch (const BadValue& failure) {
      throw setup.options.error(
          "script", failure.what(),
          "the language is ECMAScript 5, which has var and function, but no let and no =>");
    }
    check_fields_are_set(setup.options, given);
  }

  void take(std::size_t /*input*/, Row row) override {
    constexpr std::size_t kBatchBytes = std::size_t{128} << 10U;
    std::string& json = work_->texts.emplace_back("{");
    for (std::size_t at = 0; at < row.size(); ++at) {
      put_json_string(at > 0 ? json += ',' : json, input_[at]);
      put_script_value(json += ':', row[at]);
    }
    bytes_ += (json += '}').size();
    put_row(rows_.emplace_back(), row);
    if (bytes_ >= kBatchBytes || context().is_preview) run_batch();
  }

  void finish() override {
    run_batch();
    for (const std::size_t at : always_null_) {
      if (outlets()[0].rows.get() > 0)
        log::warn(
            fmt::format("step \"{0}\": the script has set the field \"{1}\" in no row, so it is always NULL\n"
                        "  hint: check its spelling, and write row.{1} = ...",
                        name_, fields()[at].name));
    }
  }

 private:
  // A field of the input may be declared only to get another type, and JSON may be changed in place.
  void check_fields_are_set(const config::Options& options, const Fields& given) {
    const std::string script = options.text("script");
    const ScriptOutline outline(script);
    for (std::size_t at = 0; at < set_.size(); ++at) {
      const std::string& name = set_[at].name;
      const bool is_new = positions_[at] >= given.size();
      const bool is_member = outline.members.contains(name);
      if (is_new && (!is_member || script.find("row." + name) == std::string::npos))
        always_null_.push_back(positions_[at]);
      if (is_member || outline.computes_names) continue;
      if (outline.variables.contains(name) && (is_new || given[positions_[at]].type.kind != Kind::kJson))
        throw options.error("script",
                            fmt::format(R"(the script sets a variable "{}", but never the field)", name),
                            fmt::format("write row.{} = ...", name));
      if (is_new) throw never_set(options, name, outline);
    }
  }

  [[nodiscard]] config::FileError never_set(const config::Options& options, const std::string& name,
                                            const ScriptOutline& outline) const {
    std::vector<std::string> others;
    std::ranges::copy_if(outline.members, std::back_inserter(others),
                         [&](const std::string& each) { return !find_field(set_, each); });
    return options.error(
        "script", fmt::format(R"(the script never sets the field "{}")", name),
        fmt::format("write row.{} = ...{}", name, others.empty() ? "" : "; it sets " + join(others)));
  }

  void run_batch() {
    constexpr std::size_t kMostResultBytes = std::size_t{8} << 20U;
    for (std::size_t next = 0; next < rows_.size();) {
      work_->done = next;
      patiently([work = work_] {
        for (std::size_t bytes = 0; work->done < work->texts.size() && bytes < kMostResultBytes;
             ++work->done) {
          std::string& text = work->texts[work->done];
          try {
            bytes += (text = work->engine->run(text)).size();
          } catch (const BadValue& failure) {
            text = std::string("!") + failure.what();
          }
        }
      });
      for (; next < work_->done; ++next) put(rows_[next], std::exchange(work_->texts[next], {}));
    }
    work_->texts.clear();
    rows_.clear();
    bytes_ = 0;
  }

  void patiently(std::function<void()> call) {
    std::pair progress(work_->done.load(), Clock::now());
    run_detachably(std::move(call), context().stop.get_token(), [&] {
      if (progress.first != work_->done) progress = {work_->done, Clock::now()};
      if (Clock::now() - progress.second > timeout_)
        throw Error(Fault::kOperatorAction, "the script takes too long for one row",
                    "look for an endless loop, or raise timeout");
    });
  }

  void put(std::string_view encoded, const std::string& result) {
    std::vector<Value> row;
    read_row(row, encoded);
    ++number_;
    Frame frame;
    std::vector<std::vector<Value>> made;
    try {
      if (result.starts_with('!')) throw BadValue(result.substr(1));
      transform::each_json_part(result, [&](const std::string&, std::string_view list) {
        made.push_back(row);
        made.back().resize(fields().size());
        std::size_t at = 0;
        transform::each_json_part(list, [&](const std::string&, std::string_view part) {
          if (at < set_.size()) made.back()[positions_[at]] = value_of(part, set_[at], frame);
          ++at;
        });
      });
    } catch (const BadValue& failure) {
      reject(row, fmt::format("row {}", number_), failure.what());
      return;
    }
    for (const std::vector<Value>& each : made) {
      std::erase_if(always_null_, [&](std::size_t at) { return !each[at].is_null(); });
      out(each);
    }
  }

  static Value value_of(std::string_view part, const Field& field, Frame& frame) {
    if (part == "null") return {};
    if (field.type.kind == Kind::kJson) return Value::of(Kind::kJson, part);
    try {
      constexpr double kLastExact = 0x1p53;
      if ((field.type.kind == Kind::kInt || field.type.kind == Kind::kDecimal) &&
          std::abs(parse_number<double>(part).value_or(0)) > kLastExact)
        throw BadValue("JavaScript rounds a number of that size; compute it in a derive step");
      const Value text = transform::json_as_text(part, frame);
      return transform::cast(
          field.type.kind == Kind::kInt ? transform::cast(text, {Kind::kDecimal}, frame) : text, field.type,
          frame);
    } catch (const BadValue& failure) {
      throw BadValue(fmt::format(R"(field "{}": {})", field.name, failure.what()));
    }
  }

  std::string name_;
  std::vector<std::string> input_;
  Fields set_;
  Positions positions_;
  Positions always_null_;  // New fields that the script may never set, and has not set so far.
  Duration timeout_;
  std::shared_ptr<ScriptWork> work_ = std::make_shared<ScriptWork>();
  std::vector<std::string> rows_;
  std::size_t bytes_ = 0;
  std::uint64_t number_ = 0;
};

}  // namespace

StepKinds javascript_steps() {
  using enum config::OptionType;
  using enum config::OptionRole;
  return {{.name = "javascript",
           .help = "Runs a script for each row.",
           .execution = ExecutionClass::kWaits,
           .options = {{.name = "script",
                        .required = true,
                        .role = kScript,
                        .help = "The body of a function in ECMAScript 5.",
                        .see = "steps.md#scripts"},
                       {.name = "fields",
                        .type = kPairs,
                        .role = kType,
                        .help = "The fields that the script sets, each with its type."},
                       {.name = "timeout",
                        .type = kDuration,
                        .default_value = "10s",
                        .help = "How long the script may take for one row."}},
           .make = make_step<JavaScript>}};
}

}  // namespace tailrace::flows
