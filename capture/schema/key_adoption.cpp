#include "capture/schema/key_adoption.h"

#include <fmt/core.h>

#include "base/log.h"
#include "capture/hiding/hiding.h"
#include "capture/scan/inferred_deletes.h"
#include "capture/schema/evolution.h"

namespace tailrace::capture {
namespace {

Schema next_version(const Context& context, Table& table, const Schema& stored, Strategy* log,
                    NewKey new_key) {
  const std::optional<Definition>& latest = table.definitions.latest;
  std::vector<NameChanges> logged;
  if (log != nullptr && latest && !is_same_definition(latest->info, table.plan.info)) {
    logged = log->name_changes(latest->info, table.plan.info);
    // A version is stored before its definition is, so after a kill it may have these names already.
    if (latest->version->id != stored.id) logged.clear();
  }
  Schema planned = evolve(stored, table.plan, context.database, context.stream, logged);
  if (new_key == NewKey::kRefused && planned.key_signature() != stored.key_signature())
    throw Error(Fault::kOperatorAction, "its key has changed");
  check_new_key(context, table, planned);
  record_hidden_columns(context.stream, table.plan, planned);
  return planned;
}

}  // namespace

void adopt_schema(const Context& context, Table& table, Strategy* log, NewKey new_key) {
  stream::Catalog& catalog = context.stream.catalog();
  const SchemaPtr stored = catalog.newest(table.plan.name);
  if (stored && !table.stored) {
    table.progress = Progress::load(context.stream, stored->table_id);
    table.definitions = Definitions::load(context.stream, stored->table_id);
  }
  Schema planned = stored ? next_version(context, table, *stored, log, new_key) : table.plan.emitted();
  const SchemaPtr schema = stored && planned == *stored ? stored : catalog.add(std::move(planned));
  if (const std::string change = stored ? describe_change(*stored, *schema) : ""; !change.empty()) {
    log::info(
        fmt::format("source \"{}\": table {}: {}", context.source.name, table.plan.name.text(), change));
  }
  catalog.set_retired(schema->table_id, false);
  if (!table.stored && (table.definitions.latest || schema == stored))
    table.adaptation.apply(AdaptationEvent::kDefinitionsKnown);
  if (table.stored != schema) table.set_version(schema);
  if (log != nullptr) table.definitions.advance({table.plan.info, schema}, context.builder);
}

}  // namespace tailrace::capture
