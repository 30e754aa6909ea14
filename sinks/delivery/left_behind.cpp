#include "sinks/delivery/left_behind.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/tagged.h"
#include "sinks/delivery/target_state.h"

namespace tailrace::sinks {
namespace {

std::string left_behind_key(const std::string& sink) { return "left-behind/" + sink; }

std::string fate_of(const Schema& old, const std::vector<SchemaPtr>& tables) {
  const auto renamed = std::ranges::find_if(tables, [&](const SchemaPtr& each) {
    return old.source_id != 0 && each->source_id == old.source_id && each->id > old.id;
  });
  return renamed == tables.end() ? "was renamed or dropped, or is no longer selected"
                                 : "is now called " + (*renamed)->name.text();
}

// Empty if the sink has none that the table has loaded.
TableName loaded_target(const Route& route, Sink& sink, const Schema& schema) {
  try {
    const std::optional<config::Options> options =
        route.config.table_options(route.source.name, schema.name, schema.in_default_space);
    const TargetSpec spec{.schema = &schema,
                          .target = sink.target(schema, options.value_or(route.config.table_defaults))};
    if (TargetState::of(sink, spec).table != schema.table_id) return {};
    auto* const tables = capability<TableCatalog>(sink);
    return tables == nullptr || tables->exists(spec.target) ? spec.target : TableName();
  } catch (const Error& error) {  // A table that is gone must not stop the sink.
    if (error.fault() == Fault::kTransient) throw;
    return {};
  }
}

}  // namespace

std::vector<std::string> find_left_behind(const Route& route, Sink& sink, const stream::Catalog& catalog,
                                          const std::function<bool(const Schema&)>& is_captured) {
  std::vector<std::string> messages;
  const std::vector<SchemaPtr> tables = catalog.newest();
  for (const SchemaPtr& schema : tables) {
    const TableName target = is_captured(*schema) ? TableName() : loaded_target(route, sink, *schema);
    if (target.table.empty()) continue;
    messages.push_back(
        fmt::format("target {} is left behind and gets no more changes from table {}, which {}",
                    target.text(), schema->name.text(), fate_of(*schema, tables)));
  }
  return messages;
}

void report_left_behind(const Route& route, Sink& sink, stream::Stream& stream) {
  const stream::Catalog& catalog = stream.catalog();
  const std::vector<std::string> known = reported_left_behind(stream, route.sink.name);
  const std::vector<std::string> found = find_left_behind(
      route, sink, catalog, [&](const Schema& schema) { return !catalog.is_retired(schema.table_id); });
  if (found == known) return;
  for (const std::string& message : found) {
    if (std::ranges::count(known, message) == 0) log::warn(route.describe() + ": " + message);
  }
  stream.save_metadata({{left_behind_key(route.sink.name), encode_list(found)}});
}

std::vector<std::string> reported_left_behind(const stream::Stream& stream, const std::string& sink) {
  return decode_list<std::vector<std::string>>(stream.metadata(left_behind_key(sink)).value_or(""));
}

}  // namespace tailrace::sinks
