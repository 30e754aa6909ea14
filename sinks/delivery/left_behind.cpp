#include "sinks/delivery/left_behind.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/log.h"
#include "base/tagged.h"
#include "sinks/delivery/target_prefetch.h"
#include "sinks/delivery/target_state.h"

namespace tailrace::sinks {
namespace {

std::string left_behind_key(const std::string& sink) { return "left-behind/" + sink; }

// `by_source_id` has the tables that the source numbers.
std::string fate_of(const Schema& old, const std::multimap<std::uint32_t, const Schema*>& by_source_id) {
  const auto [first, end] = by_source_id.equal_range(old.source_id);
  const auto renamed = std::find_if(first, end, [&](const auto& each) { return each.second->id > old.id; });
  return renamed == end ? "was renamed or dropped, or is no longer selected"
                        : "is now called " + renamed->second->name.text();
}

// A table that is gone must not stop the sink.
bool holds_without_error(const std::function<bool()>& condition) {
  try {
    return condition();
  } catch (const Error& error) {
    if (error.fault() == Fault::kTransient) throw;
    return false;
  }
}

// The targets that the tables have loaded, and that still exist.
std::vector<TargetSpec> loaded_targets(const Route& route, Sink& sink,
                                       const std::vector<const Schema*>& tables) {
  std::vector<TargetSpec> specs;
  for (const Schema* schema : tables) {
    TargetSpec spec{.schema = schema};
    const auto has_loaded = [&] {
      const std::optional<config::Options> options =
          route.config.table_options(route.source.name, schema->name, schema->in_default_space);
      spec.target = sink.target(*schema, options.value_or(route.config.table_defaults));
      return !spec.target.table.empty() && TargetState::of(sink, spec).table == schema->table_id;
    };
    if (holds_without_error(has_loaded)) specs.push_back(std::move(spec));
  }
  auto* const catalog = capability<TableCatalog>(sink);
  if (catalog == nullptr) return specs;
  TargetPrefetch prefetch(sink);
  prefetch.add(specs);
  std::erase_if(specs, [&](const TargetSpec& spec) {
    return !holds_without_error([&] { return catalog->exists(spec.target); });
  });
  return specs;
}

}  // namespace

std::vector<std::string> find_left_behind(const Route& route, Sink& sink, const stream::Catalog& catalog,
                                          const std::function<bool(const Schema&)>& is_captured) {
  std::vector<const Schema*> gone;
  std::multimap<std::uint32_t, const Schema*> by_source_id;
  for (const SchemaPtr& schema : catalog.newest()) {
    if (!is_captured(*schema)) gone.push_back(schema.get());
    if (schema->source_id != 0) by_source_id.emplace(schema->source_id, schema.get());
  }
  std::vector<std::string> messages;
  for (const TargetSpec& spec : loaded_targets(route, sink, gone)) {
    messages.push_back(
        fmt::format("target {} is left behind and gets no more changes from table {}, which {}",
                    spec.target.text(), spec.schema->name.text(), fate_of(*spec.schema, by_source_id)));
  }
  return messages;
}

void report_left_behind(const Route& route, Sink& sink, stream::Stream& stream) {
  const stream::Catalog& catalog = stream.catalog();
  const std::vector<std::string> known = reported_left_behind(stream, route.sink.name);
  const std::vector<std::string> found = find_left_behind(
      route, sink, catalog, [&](const Schema& schema) { return !catalog.is_retired(schema.table_id); });
  if (found == known) return;
  const std::set<std::string> logged(known.begin(), known.end());
  for (const std::string& message : found) {
    if (!logged.contains(message)) log::warn(route.describe() + ": " + message);
  }
  stream.save_metadata({{left_behind_key(route.sink.name), encode_list(found)}});
}

std::vector<std::string> reported_left_behind(const stream::Stream& stream, const std::string& sink) {
  return decode_list<std::vector<std::string>>(stream.metadata(left_behind_key(sink)).value_or(""));
}

}  // namespace tailrace::sinks
