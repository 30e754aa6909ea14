// The options that belong to no source, sink or strategy.

#include "config/config.h"

namespace tailrace::config {

OptionSpecs top_level_options() {
  using enum OptionType;
  using enum OptionRole;
  return {{.name = "name",
           .default_value = "tailrace",
           .help = "Names this pipeline's objects in sources and targets. Pipelines that share a database "
                   "need different names."},
          {.name = "state_dir",
           .role = kPath,
           .default_help = "`\"state\"`; for `/etc/tailrace/NAME.toml`, `/var/lib/tailrace/NAME`",
           .help = "The state folder."},
          {.name = "retain",
           .type = kDuration,
           .default_value = "7d",
           .help = "How long events are kept. They always stay until every sink has loaded them."},
          {.name = "max_size",
           .type = kSize,
           .default_value = "50GB",
           .help = "Limits the stored events before compression, and is split evenly between the sources. It "
                   "must be at least `\"1MB\"`. At the limit, events that every sink has loaded are removed "
                   "first; then capture pauses and says so. The row index is not counted, and files are "
                   "freed some time after their events."},
          {.name = "log_format",
           .type = kChoice,
           .choices = {"text", "json"},
           .default_value = "text",
           .help = "The form of the log's lines."},
          {.name = "log_level",
           .type = kChoice,
           .choices = {"info", "warning", "error"},
           .default_value = "info",
           .help = "The least severe messages that are logged."}};
}

OptionSpecs http_options() {
  return {{.name = "address",
           .default_value = "127.0.0.1",
           .help = "The address on which metrics and health are served."},
          {.name = "port", .type = OptionType::kCount, .default_value = "9464", .help = "Their port."},
          {.name = "max_lag",
           .type = OptionType::kDuration,
           .default_value = "5m",
           .help = "The greatest lag that the health check accepts.",
           .see = "monitoring.md#metrics-and-health"}};
}

OptionSpecs common_table_options(const Vocabulary& vocabulary) {
  using enum OptionType;
  using enum OptionRole;
  OptionSpec capture{
      .name = "capture", .type = kChoice, .help = "How changes are found.", .see = "strategies.md"};
  for (const StrategySpec& strategy : vocabulary.strategies) capture.choices.push_back(strategy.name);
  const OptionSpecs own = {
      {.name = "source",
       .role = kConnection,
       .default_help = "The only source",
       .help = "A source's name, in which `*` is a wildcard."},
      {.name = "name",
       .required = true,
       .role = kTableName,
       .help = "The table, spelt as the catalog spells it. A bare name is in the default schema. `*` is a "
               "wildcard, and `*.*` takes every table."},
      capture,
      {.name = "fallback",
       .type = kChoice,
       .choices = {"compare", "timestamp"},
       .help = "The strategy for a table that `capture` cannot serve, for as long as that lasts.",
       .see = "strategies.md#fallback"},
      {.name = "skip", .type = kNames, .help = "Patterns for the tables that a wildcard leaves out."},
      {.name = "without_key",
       .type = kChoice,
       .choices = {"capture", "error", "skip", "reload"},
       .default_value = "capture",
       .help = "What a wildcard does with a table that has no key.",
       .see = "keyless.md"},
      {.name = "emit_identical",
       .type = kFlag,
       .help = "Stores `identical` events too, one each time that an unchanged row is read."},
      {.name = "key",
       .type = kNames,
       .role = kField,
       .default_help = "The primary key, else a unique index without NULLs",
       .help = "The columns that tell rows apart."},
      {.name = "columns",
       .type = kNames,
       .role = kField,
       .default_help = "All columns",
       .help = "The columns to keep. The others are hidden.",
       .see = "hiding.md"},
      {.name = "exclude",
       .type = kNames,
       .role = kField,
       .help = "The columns to leave out. They are hidden.",
       .see = "hiding.md"},
      {.name = "include",
       .type = kNames,
       .role = kField,
       .help = "Columns that may be seen, although a wildcard hides them or they may be a hidden column "
               "under a new name.",
       .see = "hiding.md"},
      {.name = "keep_hidden_past",
       .type = kFlag,
       .help =
           "Lets SQL targets keep those clear values of a hidden column that the source cannot give again.",
       .see = "hiding.md#sql-targets"},
      {.name = "compare",
       .type = kNames,
       .role = kField,
       .default_help = "All kept columns",
       .help = "The columns that decide between `identical` and `changed`."},
      {.name = "sinks",
       .type = kNames,
       .role = kConnection,
       .default_help = "Every sink",
       .help = "The sinks that get the table."},
      {.name = "target",
       .default_help = "The table's name; from PostgreSQL to PostgreSQL, its schema too",
       .help = "The target's name, with the placeholders `{source}`, `{schema}` and `{table}`, such as "
               "`\"raw_{source}.{table}\"`. `{qualified}` is `{table}` in the source's default schema, and "
               "`{schema}_{table}` in the others."},
      {.name = "remember",
       .type = kChoice,
       .choices = {"rows", "fingerprints"},
       .default_value = "rows",
       .help = "What the row index keeps. With `\"fingerprints\"` it keeps only a 128-bit hash of each row, "
               "and events have no `before`."},
      {.name = "load",
       .type = kChoice,
       .choices = {"upsert", "soft_delete", "history", "append"},
       .default_value = "upsert",
       .help = "How events are applied to a SQL target.",
       .see = "targets.md#load-modes"},
      {.name = "max_deletes",
       .type = kShare,
       .default_value = "50%",
       .help = "The share of the table that inferred deletes may remove without a release.",
       .see = "deletes.md#max_deletes"}};
  return concat(own, vocabulary.table_options);
}

Options common_table_defaults() {
  Options defaults;
  defaults.add_defaults(common_table_options({}));
  return defaults;
}

}  // namespace tailrace::config
