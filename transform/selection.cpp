#include "transform/selection.h"

#include <fmt/core.h>

#include <algorithm>

#include "config/values.h"

namespace tailrace::transform {
namespace {

bool is_among(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::count(names, name) > 0;
}

config::FileError no_such_column(const config::Options& options, std::string_view option,
                                 const std::string& name, const std::vector<std::string>& known) {
  return options.error(option, fmt::format(R"({} names "{}", but there is no such column)", option, name),
                       config::suggest(name, known) +
                           (option == "exclude" ? "; or remove it if the source has dropped it" : ""));
}

}  // namespace

std::vector<std::string> find_key(const config::Options& options, const db::TableInfo& info) {
  if (options.has("key")) return options.names("key");
  for (const db::UniqueKey& key : info.keys) {
    if (key.primary || !info.any_nullable(key.columns)) return key.columns;
  }
  return {};
}

bool needs_row_ids(const config::Options& options, const db::TableInfo& info) {
  const bool is_reloaded =
      options.text("capture") == "reload" ||
      (config::is_wildcard(options.text("name")) && options.text("without_key") == "reload");
  return !is_reloaded && find_key(options, info).empty();
}

void check_column_names(const config::Options& options, std::string_view option,
                        const std::vector<std::string>& known) {
  for (const std::string& name : options.names(option)) {
    if (!is_among(known, name)) throw no_such_column(options, option, name, known);
  }
}

const db::ColumnInfo& named_column(const config::Options& options, std::string_view option,
                                   const std::string& name, const db::TableInfo& table) {
  if (const db::ColumnInfo* const column = table.column(name)) return *column;
  throw no_such_column(options, option, name, table.column_names());
}

bool is_kept(const config::Options& options, const std::string& column) {
  return !is_among(options.names("exclude"), column) &&
         (!options.has("columns") || is_among(options.names("columns"), column));
}

config::FileError left_out(const config::Options& options, const std::string& column, std::string_view user) {
  return options.error(is_among(options.names("exclude"), column) ? "exclude" : "columns",
                       fmt::format("column \"{}\" is left out, but {} needs it", column, user),
                       user == "the key"
                           ? R"(keep the column, or give the target another key: target_key = ["..."])"
                           : "keep the column");
}

Schema schema_to_read(const config::Options& options, const db::TableInfo& info, std::string_view engine,
                      const std::vector<std::string>& columns) {
  check_column_names(options, "key", info.column_names());
  if (options.has("source_value") && !options.has("source_column"))
    throw options.error("source_value", "source_value needs source_column",
                        R"(add source_column = "origin")");
  const std::vector<std::string> key = find_key(options, info);
  Schema schema{.engine = std::string(engine),
                .name = info.name,
                .in_default_space = info.in_default_space,
                .fingerprints = options.text("remember") == "fingerprints",
                .emits_identical = options.flag("emit_identical"),
                .source_id = info.id};
  for (const db::ColumnInfo& column : info.columns) {
    if (!is_among(columns, column.name) && !is_among(key, column.name)) continue;
    schema.compared.push_back(schema.columns.size());
    schema.columns.push_back(
        {.id = ++schema.last_column_id, .name = column.name, .type = column.type, .number = column.number});
  }
  if (schema.columns.empty())
    throw options.error("name", "there is no column to capture", "keep at least one");
  for (const std::string& name : key) {
    schema.key.push_back(static_cast<std::size_t>(std::ranges::find(schema.columns, name, &Column::name) -
                                                  schema.columns.begin()));
  }
  return schema;
}

Schema plain_schema(const config::Options& options, const db::TableInfo& info, std::string_view engine) {
  std::vector<std::string> kept = info.column_names();
  for (const std::string_view option : {"columns", "exclude", "compare", "unique", "entity"})
    check_column_names(options, option, kept);
  std::erase_if(kept, [&](const std::string& name) { return !is_kept(options, name); });
  Schema schema = schema_to_read(options, info, engine, kept);
  for (const std::string& name : schema.key_names()) {
    if (!is_among(kept, name)) throw left_out(options, name, "the key");
  }
  const std::vector<std::string> compared = options.names("compare");
  for (const std::string& name : compared) {
    if (!is_among(kept, name)) throw left_out(options, name, "compare");
  }
  if (!compared.empty())
    std::erase_if(schema.compared,
                  [&](std::size_t at) { return !is_among(compared, schema.columns[at].name); });
  return schema;
}

}  // namespace tailrace::transform
