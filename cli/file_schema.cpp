#include "cli/file_schema.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/json_builder.h"
#include "base/text.h"
#include "cli/jobs/job_environment.h"
#include "config/values.h"
#include "daemon/listen_address.h"
#include "daemon/service.h"
#include "flows/step.h"
#include "jobs/entry.h"
#include "jobs/mail/smtp.h"
#include "jobs/settings.h"

namespace tailrace::cli {
namespace {
namespace json_schema {

using config::OptionRole;
using config::OptionSpec;
using config::OptionSpecs;
using config::OptionType;

std::string_view role_name(OptionRole role) {
  switch (role) {
    case OptionRole::kField:
      return "field";
    case OptionRole::kNewField:
      return "new_field";
    case OptionRole::kType:
      return "type";
    case OptionRole::kTableName:
      return "table";
    case OptionRole::kPath:
      return "path";
    case OptionRole::kConnection:
      return "connection";
    case OptionRole::kSecret:
      return "secret";
    case OptionRole::kExpression:
      return "expression";
    case OptionRole::kSql:
      return "sql";
    case OptionRole::kScript:
      return "script";
    case OptionRole::kPlain:
      break;
  }
  return {};
}

Json strings(const std::vector<std::string_view>& texts) {
  return std::vector<std::string>(texts.begin(), texts.end());
}

JsonObject of_type(std::string_view type) { return {{"type", type}}; }
JsonObject reference(const std::string& name) { return {{"$ref", "#/definitions/" + name}}; }
JsonObject list_of(const Json& item) { return of_type("array").add("items", item); }
JsonObject map_of(const Json& value) { return of_type("object").add("additionalProperties", value); }
JsonObject any_of(const Json& one, const Json& other) { return {{"anyOf", Json::array({one, other})}}; }

// The value of a variable is not known before the file is read.
JsonObject or_variable(const Json& value) { return any_of(value, reference("variable")); }

// A table whose `option` matches `value` must also match the definition `name`.
JsonObject rule(const std::string& option, const Json& value, const std::string& name) {
  const JsonObject condition{{"required", std::vector{option}}, {"properties", JsonObject{{option, value}}}};
  return {{"if", condition}, {"then", reference(name)}};
}

// NOLINTBEGIN(misc-no-recursion): no field has fields.
JsonObject section(const OptionSpecs& specs, JsonObject subsections = {});

JsonObject value_schema(const OptionSpec& spec) {
  switch (spec.type) {
    case OptionType::kNames:
      return any_of(of_type("string"), list_of(of_type("string")));
    case OptionType::kChoice:
      return or_variable(JsonObject{{"enum", strings(spec.choices)}});
    case OptionType::kSettings:
      return of_type("object");
    case OptionType::kTable:
      return section(*spec.fields);
    case OptionType::kTables:
      return any_of(section(*spec.fields), list_of(section(*spec.fields)));
    case OptionType::kPairs:
      return map_of(of_type("string"));
    case OptionType::kFlag:
      return or_variable(of_type("boolean"));
    case OptionType::kCount:
      return or_variable(of_type("integer").add("minimum", 1));
    case OptionType::kInteger:
      return or_variable(of_type("integer"));
    case OptionType::kRaw:
    case OptionType::kScalar:
      return {};
    default:
      return of_type("string");
  }
}

JsonObject option_schema(const OptionSpec& spec) {
  JsonObject schema = value_schema(spec).add("description", spec.help);
  const bool is_bare =
      spec.type == OptionType::kFlag || spec.type == OptionType::kCount || spec.type == OptionType::kInteger;
  if (!spec.default_value.empty()) {
    schema.add("default",
               is_bare ? Json::verbatim(std::string(spec.default_value)) : Json(spec.default_value));
  } else if (spec.type == OptionType::kFlag) {
    schema.add("default", false);
  }
  JsonObject extension;
  if (spec.role != OptionRole::kPlain) extension.add("role", role_name(spec.role));
  if (!spec.default_help.empty()) extension.add("default", spec.default_help);
  if (!spec.see.empty()) extension.add("see", spec.see);
  return schema.add("x-tailrace", extension);
}

// Of several options with one name, the first counts.
JsonObject properties(const OptionSpecs& specs) {
  JsonObject all;
  for (const OptionSpec& spec : specs) {
    if (&*std::ranges::find(specs, spec.name, &OptionSpec::name) == &spec)
      all.add(spec.name, option_schema(spec));
  }
  return all;
}

// A table that has these options and subsections, and nothing else.
JsonObject section(const OptionSpecs& specs, JsonObject subsections) {
  std::vector<std::string_view> required;
  for (const OptionSpec& spec : specs) {
    if (spec.required) required.push_back(spec.name);
  }
  return {{"type", "object"},
          {"properties", subsections.add(properties(specs))},
          {"required", strings(required)},
          {"additionalProperties", false}};
}
// NOLINTEND(misc-no-recursion)

Json ports_schema(const flows::Ports& ports) {
  return JsonObject{
      {"least_inputs", ports.least_inputs},
      {"most_inputs", ports.most_inputs == flows::Ports::kAny ? Json() : Json(ports.most_inputs)},
      {"inputs", strings(ports.inputs)},
      {"outlets_option", Json::text_or_null(ports.outlets_option)},
      {"outlets", strings(ports.outlets)}};
}

// Collects the named definitions of one file's schema. The tables in docs/ are chosen by these names.
class Builder {
 public:
  std::string config_file() {
    const config::Vocabulary vocabulary = daemon::vocabulary();
    const Json schedules = map_of(define("schedule", section(jobs::schedule_options())));
    return document("Tailrace configuration",
                    section(config::top_level_options(),
                            {{"sources", endpoints("source", vocabulary.sources)},
                             {"sinks", endpoints("sink", vocabulary.sinks)},
                             {"tables", list_of(table(vocabulary))},
                             {"http", define("http", section(config::http_options()))},
                             {"console", define("console", section(daemon::console_options()))},
                             {"jobs", schedules},
                             {"flows", schedules},
                             {"mail", define("mail", section(jobs::mail_options()))},
                             {"alerts", define("alerts", section(jobs::alert_options()))}}));
  }

  std::string flow_file() {
    Kinds kinds;
    for (const flows::StepKind& kind : flows::step_kinds()) {
      JsonObject schema = section(concat(flows::common_step_options(), kind.options));
      schema.add("description", kind.help).add("x-tailrace", JsonObject{{"ports", ports_schema(kind.ports)}});
      add_kind(kinds, "step", kind.name, schema);
    }
    JsonObject root = section(flows::flow_options(), script_sections().add("steps", kinds.list()));
    // A flow with plug-ins may have kinds of step that are not known here.
    root.add("if", JsonObject{{"required", strings({"plugins"})}}).add("else", kinds.only_these("steps"));
    return document("Tailrace flow", root);
  }

  std::string job_file() {
    Kinds kinds;
    jobs::EntryKinds entries = table_entries(nullptr);
    std::ranges::move(jobs::entry_kinds(), std::back_inserter(entries));
    for (const jobs::EntryKind& kind : entries) {
      add_kind(kinds, "entry", kind.name,
               section(concat(jobs::common_entry_options(), kind.options)).add("description", kind.help));
    }
    JsonObject sections = script_sections();
    sections.add("entries", kinds.list()).add("mail", define("mail", section(jobs::mail_options())));
    return document(
        "Tailrace job",
        section(jobs::job_options(), sections).add("allOf", Json::array({kinds.only_these("entries")})));
  }

 private:
  // The kinds of step, or of entry.
  struct Kinds {
    std::vector<std::string_view> names;
    std::vector<Json> rules;

    [[nodiscard]] Json list() const {
      return list_of(of_type("object").add("required", strings({"kind"})).add("allOf", Json::array(rules)));
    }
    // For the top level: each item of the list `key` is of one of these kinds.
    [[nodiscard]] Json only_these(const std::string& key) const {
      const JsonObject kind{{"kind", or_variable(JsonObject{{"enum", strings(names)}})}};
      return JsonObject{{"properties", JsonObject{{key, list_of(JsonObject{{"properties", kind}})}}}};
    }
  };

  JsonObject define(const std::string& name, const Json& schema) {
    definitions_.add(name, schema);
    return reference(name);
  }

  void add_kind(Kinds& kinds, std::string_view group, std::string_view kind, const Json& schema) {
    const std::string name = fmt::format("{}.{}", group, kind);
    define(name, schema);
    kinds.names.push_back(kind);
    kinds.rules.emplace_back(rule("kind", JsonObject{{"const", kind}}, name));
  }

  // The url's scheme chooses the engine. Where a variable hides it, the options of any engine pass.
  Json endpoints(std::string_view role, const std::vector<config::EngineSpec>& engines) {
    OptionSpecs of_any = {config::url_option()};
    std::vector<Json> rules;
    for (const config::EngineSpec& engine : engines) {
      const std::string name = fmt::format("{}.{}", role, engine.name);
      define(name, section(config::concat({config::url_option()}, engine.options)));
      const std::string pattern =
          fmt::format("^({}):", join({engine.schemes.begin(), engine.schemes.end()}, "|"));
      rules.emplace_back(rule("url", JsonObject{{"pattern", pattern}}, name));
      for (const OptionSpec& spec : engine.options) of_any.emplace_back(spec).required = false;
    }
    return map_of(section(of_any).add("allOf", Json::array(rules)));
  }

  // An entry may inherit its strategy, and what that requires, from a wildcard.
  Json table(const config::Vocabulary& vocabulary) {
    OptionSpecs specs = common_table_options(vocabulary);
    std::vector<Json> rules;
    for (const config::StrategySpec& strategy : vocabulary.strategies) {
      const std::string name = fmt::format("strategy.{}", strategy.name);
      define(name, JsonObject{{"properties", properties(strategy.options)}});
      rules.emplace_back(rule("capture", JsonObject{{"const", strategy.name}}, name));
      for (const OptionSpec& spec : strategy.options) specs.emplace_back(spec).required = false;
    }
    return define("table", section(specs).add("allOf", Json::array(rules)));
  }

  // Those that flows and jobs share.
  JsonObject script_sections() {
    return {{"parameters", of_type("object")},
            {"connections", endpoints("connection", flows::connection_engines())}};
  }

  std::string document(std::string_view title, const JsonObject& root) {
    define("variable", of_type("string").add("pattern", R"(\$\{.+\}|%%.+%%)"));
    return JsonObject{{"$schema", "http://json-schema.org/draft-07/schema#"}, {"title", title}}
        .add(root)
        .add("definitions", definitions_)
        .line();
  }

  JsonObject definitions_;
};

}  // namespace json_schema
}  // namespace

std::string file_schema(const std::string& kind) {
  const config::OptionSpec kinds{
      .name = "the kind of file", .type = config::OptionType::kChoice, .choices = {"config", "flow", "job"}};
  const std::string chosen = config::parse_setting(kinds, kind).text;
  json_schema::Builder builder;
  if (chosen == "config") return builder.config_file();
  return chosen == "flow" ? builder.flow_file() : builder.job_file();
}

}  // namespace tailrace::cli
