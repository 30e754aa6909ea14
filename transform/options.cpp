#include "transform/options.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "config/endpoint.h"
#include "config/target.h"
#include "config/values.h"
#include "transform/placed.h"

namespace tailrace::transform {
namespace {

using config::Options;

class OptionCheck {
 public:
  explicit OptionCheck(config::Problems& problems) : problems_(problems) {}

  template <typename Read>
  void text(const Options& options, const std::string& option, Read read) {
    try {
      if (options.has(option)) static_cast<void>(read_placed(options, option, read));
    } catch (const Error& error) {
      problems_.add(error);
    }
  }

  template <typename Read>
  void pairs(const Options& options, const std::string& option, Read read) {
    for (const std::string& name : options.names(option)) {
      if (name.empty())
        problems_.add(options.error(option, option + " has an empty name", "name the column"));
      text(options, fmt::format("{}.{}", option, name), read);
    }
  }

  void names(const std::vector<Options>& parts, std::string_view what) {
    std::set<std::string> seen;
    for (const Options& part : parts) {
      if (part.has("name") && (part.text("name").empty() || !seen.insert(part.text("name")).second))
        problems_.add(
            part.error("name", fmt::format("each {} needs a name of its own", what), "rename this one"));
    }
  }

 private:
  config::Problems& problems_;
};

}  // namespace

config::OptionSpecs table_options() {
  using enum config::OptionType;
  using enum config::OptionRole;
  static const config::OptionSpecs rule = {
      {.name = "name", .required = true, .help = "Names the rule in messages."},
      {.name = "check",
       .required = true,
       .role = kExpression,
       .help = "The rule is broken if this is false or fails. NULL passes."},
      {.name = "on_fail",
       .type = kChoice,
       .choices = {"stop", "quarantine", "warn"},
       .default_value = "stop",
       .help = "What happens to a row that breaks the rule."}};
  static const config::OptionSpecs lookup = {
      {.name = "name", .required = true, .help = "The name by which expressions refer to the matching row."},
      {.name = "table", .required = true, .role = kTableName, .help = "The table that is looked in."},
      {.name = "on",
       .type = kPairs,
       .required = true,
       .role = kExpression,
       .help = "Its columns, each with the expression that it must equal."},
      {.name = "every", .type = kDuration, .default_value = "10s", .help = "How often the table is read."}};
  return {{.name = "where",
           .role = kExpression,
           .help = "Keeps only the rows for which this is true.",
           .see = "transforms.md"},
          {.name = "derive",
           .type = kPairs,
           .role = kExpression,
           .help = "Columns to add or replace, each with its expression.",
           .see = "transforms.md"},
          {.name = "types",
           .type = kPairs,
           .role = kType,
           .help = "Columns to convert, each with its new type.",
           .see = "transforms.md"},
          {.name = "rename",
           .type = kPairs,
           .role = kNewField,
           .help = "Columns to rename, each with its new name.",
           .see = "transforms.md"},
          {.name = "lookups",
           .type = kTables,
           .fields = &lookup,
           .help = "Outer joins with reference tables.",
           .see = "transforms.md#lookups"},
          {.name = "rules",
           .type = kTables,
           .fields = &rule,
           .help = "Conditions that each row must meet.",
           .see = "transforms.md#rules"},
          {.name = "on_bad_value",
           .type = kChoice,
           .choices = {"stop", "quarantine", "warn"},
           .default_value = "stop",
           .help = "What happens when a value cannot be computed.",
           .see = "transforms.md#rules"},
          {.name = "target_key",
           .type = kNames,
           .role = kField,
           .help = "The key of the transformed rows, if it is not the source's.",
           .see = "transforms.md"},
          {.name = "source_column",
           .role = kNewField,
           .help = "A column that names each row's origin, so that several tables can share a target.",
           .see = "transforms.md#several-tables-in-one-target"},
          {.name = "source_value",
           .default_value = "{source}",
           .help = "The value of `source_column`, with the placeholders of `target`."},
          hash_key_option(),
          {.name = "unique",
           .type = kNames,
           .role = kField,
           .help = "Columns, each of which `tailrace quality` checks for duplicates.",
           .see = "quality.md"},
          {.name = "entity",
           .type = kNames,
           .role = kField,
           .help = "Columns by which `tailrace quality` recognises one entity in several rows.",
           .see = "quality.md"}};
}

config::OptionSpec hash_key_option() {
  using enum config::OptionRole;
  return {
      .name = "hash_key_file",
      .role = kPath,
      .help =
          "A file with the secret of `keyed_hash`, of at least 16 bytes. It is read as a password file is.",
      .see = "service.md#passwords"};
}

bool is_transformed(const Options& table) {
  const auto is_used = [&](std::string_view name) {
    return !table.text(name).empty() || !table.names(name).empty() || table.number(name) > 0;
  };
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{"where", "derive", "types", "rename", "lookups", "rules",
                                              "target_key", "source_column"},
      is_used);
}

std::string read_hash_key(const Options& options, const std::filesystem::path& folder) {
  constexpr std::size_t kLeastKeyBytes = 16;
  if (!options.has("hash_key_file")) return {};
  try {
    std::string key = config::read_password(config::resolve_path(options.text("hash_key_file"), folder));
    if (key.size() >= kLeastKeyBytes) return key;
    throw Error(Fault::kConfig, fmt::format("the key has fewer than {} bytes", kLeastKeyBytes),
                "make one with `openssl rand -hex 32`");
  } catch (const Error& error) {
    throw options.error("hash_key_file", error);
  }
}

void check_options(const Options& table, config::Problems& problems) {
  OptionCheck check(problems);
  if (!table.text("where").empty()) check.text(table, "where", parse_expression);
  check.pairs(table, "derive", parse_expression);
  check.pairs(table, "types", parse_type);
  check.pairs(table, "rename", [](const std::string& name) {
    if (name.empty()) throw Mistake(0, "the new name is empty", "to leave a column out, use exclude");
    return name;
  });
  check.names(table.parts("rules"), "rule");
  for (const Options& rule : table.parts("rules")) check.text(rule, "check", parse_expression);
  check.names(table.parts("lookups"), "lookup");
  for (const Options& lookup : table.parts("lookups")) check.pairs(lookup, "on", parse_expression);
  check.text(table, "source_value", [](const std::string& pattern) {
    try {
      return config::fill_target(pattern, {}, {}, false);
    } catch (const Error& error) {
      throw Mistake(0, "it has an unknown placeholder", error.hint());
    }
  });
}

}  // namespace tailrace::transform
