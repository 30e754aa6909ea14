#include "flows/step.h"

#include <fmt/core.h>

#include <algorithm>

#include "transform/placed.h"

namespace tailrace::flows {

std::size_t Setup::position(std::string_view option, const std::string& name, std::size_t input) const {
  if (const std::optional<std::size_t> found = find_field(inputs[input], name)) return *found;
  throw options.error(option,
                      fmt::format(R"({} names "{}", but "{}" has no such field)", option, name,
                                  definition.from[input].text()),
                      config::suggest(name, names_of(inputs[input])));
}

Positions Setup::positions(std::string_view option, std::size_t input) const {
  Positions found;
  for (const std::string& name : options.names(option)) found.push_back(position(option, name, input));
  return found;
}

Fields Setup::declared(const std::string& option) const {
  Fields fields;
  for (const std::string& name : options.names(option))
    fields.push_back(
        {name, transform::read_placed(options, fmt::format("{}.{}", option, name), transform::parse_type)});
  return fields;
}

ValueType Setup::common_type(const Field& one, const Field& other) const {
  if (const std::optional<ValueType> type = transform::common_type(one.type, other.type)) return *type;
  throw options.error("from",
                      fmt::format(R"(the fields "{}" ({}) and "{}" ({}) do not go together)", one.name,
                                  one.type.text(), other.name, other.type.text()),
                      "give one the other's type, with types in a select step");
}

std::filesystem::path Setup::path(std::string_view option) const {
  std::filesystem::path file = config::resolve_path(options.text(option), definition.script->folder);
  if (!context.claim_file(file))
    throw options.error(option, "another step writes " + file.string() + " too",
                        "join their rows with a union, or name another file");
  return file;
}

Session& Setup::session() const { return context.session(definition.script->connection(options)); }

bool Setup::either(std::string_view one, std::string_view other) const {
  if (options.has(one) != options.has(other)) return options.has(one);
  throw options.error(other, fmt::format("this step needs either {} or {}", one, other), "set one of them");
}

Step::Step(const Setup& setup) : context_(setup.context), stop_(context_.stop.get_token()) {
  add_outlet({}, setup.inputs.empty() ? Fields() : setup.inputs[0]);
  add_outlet("errors", {});
  rejects(fields());
}

Outlet& Step::add_outlet(std::string name, Fields fields) {
  Outlet& outlet = outlets_.emplace_back();
  outlet.name = std::move(name);
  outlet.fields = std::move(fields);
  return outlet;
}

void Step::rejects(Fields fields) {
  std::string name = "error";
  while (find_field(fields, name)) name += '_';
  fields.push_back({name, kTextType});
  outlets_[1].fields = std::move(fields);
}

void Step::reject(Row row, std::string_view place, std::string_view reason, std::string hint) {
  if (outlets_[1].receivers.empty()) {
    throw Error(Fault::kOperatorAction, fmt::format("{}: {}", place, reason),
                hint.empty() ? R"(mend it, or have another step take such rows: from = "STEP.errors")"
                             : std::move(hint));
  }
  std::vector<Value> values(row.begin(), row.end());
  values.push_back(Value::text(reason));
  outlets_[1].put(values);
}

std::vector<std::string> Ports::outlet_names(const config::Options& options) const {
  std::vector<std::string> names = {"", "errors"};
  std::ranges::copy(options.names(outlets_option), std::back_inserter(names));
  names.insert(names.end(), outlets.begin(), outlets.end());
  return names;
}

config::OptionSpec connection_option() {
  using enum config::OptionRole;
  return {.name = "connection",
          .role = kConnection,
          .default_help = "The only one",
          .help = "The connection to use."};
}

config::OptionSpec types_option() {
  using enum config::OptionType;
  using enum config::OptionRole;
  return {
      .name = "types", .type = kPairs, .role = kType, .help = "Fields to convert, each with its new type."};
}

config::OptionSpec prefix_option() {
  return {.name = "prefix", .help = "Goes in front of the names of the fields that the step adds."};
}

Step::Wanted with_names(Step::Wanted wanted, const std::vector<std::string>& more) {
  if (wanted) wanted->insert(more.begin(), more.end());
  return wanted;
}

const StepKinds& step_kinds() {
  static const StepKinds all = [] {
    StepKinds kinds;
    for (const auto list :
         {csv_steps,   xlsx_steps,       json_steps,   xml_steps,        query_steps,     literal_steps,
          http_steps,  changes_steps,    select_steps, derive_steps,     filter_steps,    sort_steps,
          group_steps, join_steps,       lookup_steps, merge_steps,      split_steps,     reshape_steps,
          watch_steps, javascript_steps, load_steps,   write_text_steps, write_xlsx_steps})
      std::ranges::move(list(), std::back_inserter(kinds));
    return kinds;
  }();
  return all;
}

}  // namespace tailrace::flows
