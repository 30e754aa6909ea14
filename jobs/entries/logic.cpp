// condition, set and fail.

#include <fmt/core.h>

#include "jobs/chain.h"
#include "jobs/variables.h"
#include "transform/placed.h"

namespace tailrace::jobs {
namespace {

// Its field has a name that no expression will meet by chance.
flows::Rows one_row() {
  flows::Rows rows{{{"(none)", flows::kTextType}}};
  rows.add(std::vector<Value>(1));
  return rows;
}

Outcome test_condition(const EntryContext& task) {
  return {.is_false = Chain(task).add(one_row()).add("filter").collect().count == 0};
}

void take_fields(const flows::Rows& rows, const EntryContext& task, const std::string& option,
                 config::Variables& set) {
  for (const std::string& name : task.entry.options.names(option)) {
    const std::optional<std::size_t> position = flows::find_field(rows.fields, name);
    if (!position)
      throw task.entry.options.error(option, fmt::format(R"(the row has no field "{}")", name),
                                     config::suggest(name, flows::names_of(rows.fields)));
    rows.each([&](flows::Row row) { set[name] = as_variable(row[*position]); });
  }
}

Outcome set_variables(const EntryContext& task) {
  const config::Options& options = task.entry.options;
  Outcome outcome{.set = task.pairs("values")};
  const flows::Rows row = options.has("fields") ? task.rows() : one_row();
  if (row.count != 1)
    throw options.error("fields",
                        fmt::format("{} rows have come, and variables are set from exactly one", row.count),
                        "give it one row, or use per_row in the entry that needs the values");
  take_fields(row, task, "fields", outcome.set);
  if (options.has("derive"))
    take_fields(Chain(task).add(row).add("derive").collect(), task, "derive", outcome.set);
  outcome.count = outcome.set.size();
  return outcome;
}

// Its types can be told only once the variables have their values.
void check_syntax(const Entry& entry, const std::string& option) {
  config::Variables stand_ins;
  for (const config::Reference& each : config::variables_in(entry.options.text(option)))
    stand_ins[each.name] = "'" + std::string(each.name.size() + 1, ' ') + "'";
  if (!entry.options.has(option)) return;
  transform::read_placed(entry.options, option, [&](const std::string& text) {
    return transform::parse_expression(config::expand_variables(text, stand_ins));
  });
}

void check_set(const Entry& entry, const InheritedSettings& /*job*/) {
  for (const std::string& name : entry.options.names("derive")) check_syntax(entry, "derive." + name);
  std::size_t count = 0;
  for (const char* option : {"values", "derive", "fields"}) {
    for (const std::string& name : entry.options.names(option)) {
      ++count;
      if (!config::is_variable_name(name))
        throw entry.options.error(option, fmt::format(R"("{}" cannot name a variable)", name),
                                  "use letters, digits, _, - and dots");
    }
  }
  if (count == 0)
    throw entry.options.error("kind", "this entry sets nothing", "give it values, derive or fields");
}

}  // namespace

EntryKinds logic_entries() {
  using enum config::OptionType;
  using enum config::OptionRole;
  return {{.name = "condition",
           .options = {{.name = "where",
                        .required = true,
                        .role = kExpression,
                        .help = "The condition.",
                        .see = "expressions.md"}},
           .run = test_condition,
           .check = [](const Entry& entry, const InheritedSettings&) { check_syntax(entry, "where"); },
           .help = "Succeeds if an expression is true."},
          {.name = "set",
           .options = {{.name = "values", .type = kPairs, .help = "Variables with their texts."},
                       {.name = "derive",
                        .type = kPairs,
                        .role = kExpression,
                        .help = "Variables with their expressions."},
                       {.name = "fields",
                        .type = kNames,
                        .role = kField,
                        .help = "Fields of the one row that has come, which each become a variable."}},
           .run = set_variables,
           .check = check_set,
           .help = "Sets variables."},
          {.name = "fail",
           .options = {{.name = "message",
                        .default_value = "the job was made to fail here",
                        .help = "The error's text."}},
           .run =
               [](const EntryContext& task) {
                 return Outcome{.failure = Error(Fault::kOperatorAction, task.text("message"))};
               },
           .help = "Fails."}};
}

}  // namespace tailrace::jobs
