#include "daemon/selection.h"

#include <fmt/core.h>

#include <algorithm>

#include "config/options.h"

namespace tailrace::daemon {
namespace {

void check_name(const std::vector<config::Endpoint>& endpoints, std::string_view role,
                const std::string& name) {
  const std::vector<std::string> names = config::names_of(endpoints);
  if (name.empty() || std::ranges::count(names, name) > 0) return;
  throw Error(Fault::kConfig, fmt::format("there is no {} \"{}\"", role, name), config::suggest(name, names));
}

}  // namespace

bool Selection::names(const TableName& name, bool in_default_space) const {
  return tables.empty() || std::ranges::any_of(tables, [&](const std::string& pattern) {
           return config::TableEntry{.name = pattern}.names(name, in_default_space);
         });
}

void Selection::check_tables(const std::vector<SchemaPtr>& known) const {
  for (const std::string& pattern : tables) {
    const config::TableEntry entry{.name = pattern};
    if (std::ranges::any_of(known, [&](const SchemaPtr& schema) {
          return entry.names(schema->name, schema->in_default_space);
        }))
      continue;
    std::vector<std::string> spellings;
    spellings.reserve(known.size());
    for (const SchemaPtr& schema : known)
      spellings.push_back(schema->in_default_space ? schema->name.table : schema->name.text());
    throw Error(Fault::kConfig, fmt::format("the stream has no table \"{}\"", pattern),
                known.empty() ? "use `tailrace run` first" : config::suggest(pattern, spellings));
  }
}

void Selection::check_names(const config::Config& config) const {
  check_name(config.sources, "source", source);
  check_name(config.sinks, "sink", sink);
}

void Selection::require_one_source(const config::Config& config) {
  check_names(config);
  if (!source.empty()) return;
  if (config.sources.size() > 1)
    throw Error(Fault::kConfig, "there are several sources; name one with --source",
                config::suggest("", config::names_of(config.sources)));
  source = config.sources[0].name;
}

}  // namespace tailrace::daemon
