#include "sinks/delivery/target_preparer.h"

#include <algorithm>

#include "sinks/delivery/left_behind.h"
#include "sinks/delivery/shard_columns.h"
#include "sinks/naming/table_naming.h"
#include "sinks/sql/former_origin.h"

namespace tailrace::sinks {

TargetPreparer::TargetPreparer(const Route& route, stream::Stream& stream, TargetClaims& claims,
                               SinkSession& session)
    : route_(route),
      stream_(stream),
      claims_(claims),
      session_(session),
      sink_(session.sink()),
      target_catalog_(capability<TableCatalog>(sink_)),
      hiding_(route, sink_, stream) {}

void TargetPreparer::prepare_again(TableId table) {
  session_.tables().erase(table);
  make_due();
}

void TargetPreparer::resume_hiding() {
  for (const TableId table : hiding_.take_due(session_.tables())) prepare_again(table);
}

void TargetPreparer::follow_catalog() {
  const std::uint64_t version = stream_.catalog().version();
  if (version_ == version) return;
  version_ = version;
  session_.runs().reread_tables();
  const std::vector<ConfiguredTable> shards = prepare_all(find_due());
  for (const ConfiguredTable& table : prepare_all(shards)) prepare_alone(table);
  report_left_behind(route_, sink_, stream_);
}

std::vector<ConfiguredTable> TargetPreparer::find_due() {
  HeldTables& holds = session_.holds();
  std::vector<ConfiguredTable> due;
  const std::vector<SchemaPtr> newest = stream_.catalog().newest();
  introduce_tables(sink_, stream_);
  for (const SchemaPtr& schema : newest) {
    const TableId id = schema->table_id;
    if (holds.is_paused(id) && !holds.has_cursor(id)) session_.give_cursor(id);
    if (is_over(id)) {
      holds.recover(id);
      claims_.release(route_, *schema);
      continue;
    }
    const auto prepared = session_.tables().find(id);
    if ((prepared != session_.tables().end() && prepared->second.spec.schema == schema.get()) ||
        holds.is_waiting(id))
      continue;
    session_.for_table_or_hold(*schema, [&] {
      const std::optional<config::Options> table =
          route_.config.table_options(route_.source.name, schema->name, schema->in_default_space);
      if (table && config::goes_to(*table, route_.sink)) due.push_back({schema.get(), *table});
    });
  }
  return due;
}

// A retired table still gets its last events, unless they are all from before the sink was added.
bool TargetPreparer::is_over(TableId table) const {
  if (!stream_.catalog().is_retired(table) || session_.holds().has_cursor(table)) return false;
  const Seq last = stream_.catalog().table(table).last_seq;
  return last <= session_.loaded() || (last <= session_.joined_at() && !session_.tables().contains(table));
}

std::vector<ConfiguredTable> TargetPreparer::prepare_all(const std::vector<ConfiguredTable>& tables) {
  TargetPrefetch prefetch(sink_);
  prefetch.add(tables);
  std::vector<NewTarget> together;
  std::set<std::string> being_created;
  std::vector<ConfiguredTable> later;
  for (const ConfiguredTable& table : tables) {
    session_.for_table_or_hold(*table.schema, [&] {
      AssessedTable assessed = look_at(table);
      const bool shares_new_target = assessed.is_missing && !table.schema->shard.empty() &&
                                     !being_created.insert(sink_.identify(assessed.spec.target)).second;
      if (shares_new_target) {
        later.push_back(table);
      } else if (can_join_others(assessed)) {
        together.push_back({&table, std::move(assessed)});
      } else {
        finish_alone(std::move(assessed), table.options);
      }
    });
  }
  prepare_together(together);
  for (NewTarget& target : together) {
    target.is_ready ? start_loading(std::move(target.assessed)) : prepare_alone(*target.table);
  }
  return later;
}

AssessedTable TargetPreparer::look_at(const ConfiguredTable& table) {
  const Schema& schema = *table.schema;
  if (stream_.hidden().awaits_capture(schema.table_id) && !stream_.catalog().is_retired(schema.table_id)) {
    throw Error(Fault::kOperatorAction,
                "a column is newly hidden, and the table has not been captured under that configuration yet",
                "run `tailrace run`; if it reports a problem with this table, mend that first");
  }
  const TableName target = sink_.target(schema, table.options);
  claims_.claim(route_, sink_, schema, table.options, target);
  session_.keys().before_prepare({.schema = &schema, .target = target}, session_.loaded());
  if (move_from_former_origin(sink_, stream_, {.schema = &schema, .target = target})) session_.commit();
  AssessedTable assessed = assess(route_, sink_, schema, table.options, &stream_, session_.loaded());
  follow_durable_offset(sink_, stream_, assessed, session_.loaded());
  return assessed;
}

void TargetPreparer::prepare_alone(const ConfiguredTable& table) {
  session_.for_table_or_hold(*table.schema, [&] { finish_alone(look_at(table), table.options); });
}

void TargetPreparer::finish_alone(AssessedTable assessed, const config::Options& table) {
  if (!hiding_.admit(assessed, table, session_.loaded(), [&] { session_.commit(); })) {
    session_.suspend(assessed.spec.schema->table_id);
    return;
  }
  // Another's target is checked and shaped before the target state makes it ours. Otherwise the target state
  // comes first, to tell after a kill that we have created the target, or that a new column lacks its values.
  const bool is_adopted = !assessed.spec.is_ours && !assessed.state.is_being_created();
  if (is_adopted) sink_.prepare(assessed.spec);
  assessed.spec.is_ours = true;
  follow_version(assessed);
  session_.save(assessed);
  session_.track(assessed.state);
  if (!is_adopted && (assessed.state.is_whole() || assessed.state.is_being_created()))
    sink_.prepare(assessed.spec);
  if (assessed.state.is_being_created()) {
    assessed.state.apply(TargetTransition::kCreated);
    session_.save(assessed);
  }
  start_loading(std::move(assessed));
}

// What a new version asks of the rows is done before the target state names it, or in the same transaction.
void TargetPreparer::follow_version(AssessedTable& assessed) {
  const Schema& schema = *assessed.spec.schema;
  const TargetState stored = TargetState::of(sink_, assessed.spec);
  if (stored.lineage != assessed.state.lineage || stored.version == schema.id) return;
  const Schema& before = stream_.catalog().schema(stored.version);
  session_.writer().retry_entries(schema.table_id);
  if (!assessed.has_rows) return;
  if (reuses_a_column(stream_, assessed, before)) assessed.state.apply(TargetTransition::kLostValues);
  const std::vector<VacatedColumn> vacated = vacated_columns(stream_, assessed, before);
  if (vacated.empty() || target_catalog_ == nullptr) return;
  // Altering the target hides that it lacks values, so that is recorded first.
  AssessedTable unaltered = assessed;
  unaltered.state.version = stored.version;
  unaltered.state.version_digest = stored.version_digest;
  session_.save(unaltered);
  sink_.prepare(assessed.spec);
  target_catalog_->vacate(assessed.spec, vacated);
}

// Without a catalog, a sink can only create a target and commit it in one step.
bool TargetPreparer::can_join_others(const AssessedTable& assessed) const {
  const bool needs_no_target = assessed.spec.target.table.empty() && !assessed.state.is_being_created();
  return !assessed.spec.is_ours && (target_catalog_ != nullptr || needs_no_target);
}

void TargetPreparer::prepare_together(std::vector<NewTarget>& targets) {
  try {
    create(targets);
    for (NewTarget& target : targets) target.is_ready = take_as_it_is(target);
    if (std::ranges::any_of(targets, &NewTarget::is_ready)) session_.commit();
  } catch (const Error& error) {  // It comes again, for the table that causes it.
    if (session_.is_cut_off_by(error)) throw;
    session_.roll_back();
    for (NewTarget& target : targets) target.is_ready = false;
  }
}

// The target states are stored first, to tell after a kill that we have created these targets.
void TargetPreparer::create(std::vector<NewTarget>& targets) {
  std::vector<TargetSpec> specs;
  for (NewTarget& target : targets) {
    if (!target.assessed.state.is_being_created()) continue;
    stage(target);
    specs.push_back(target.assessed.spec);
  }
  if (!specs.empty()) target_catalog_->create(specs);
}

// Returns false if the target is missing, has to be altered, or may be another's. The caller commits.
bool TargetPreparer::take_as_it_is(NewTarget& target) {
  AssessedTable& assessed = target.assessed;
  // Somebody may have made a table of that name since the first look, which is long ago for the last of many.
  if (assessed.is_missing && sink_.inspect(assessed.spec).has_rows) return false;
  if (target_catalog_ == nullptr) {
    sink_.prepare(assessed.spec);
  } else if (!target_catalog_->prepare_unaltered(assessed.spec)) {
    return false;
  }
  if (assessed.state.is_being_created()) assessed.state.apply(TargetTransition::kCreated);
  stage(target);
  return true;
}

// The next commit makes the target ours.
void TargetPreparer::stage(NewTarget& target) {
  AssessedTable& assessed = target.assessed;
  if (!assessed.spec.is_ours) {  // We have written no clear value there, so hiding only takes notes.
    const bool is_admitted = hiding_.admit(assessed, target.table->options, session_.loaded(), [] {});
    require(is_admitted);
  }
  assessed.spec.is_ours = true;
  assessed.state.save(sink_, TargetState::name_for(assessed.spec));
}

void TargetPreparer::start_loading(AssessedTable assessed) {
  const TableId id = assessed.spec.schema->table_id;
  session_.track(assessed.state);
  if (assessed.state.is_streaming()) session_.holds().recover(id);
  // A table that was renamed may go on in the target of its old name.
  std::set<TableId>& earlier = tables_by_state_[TargetState::name_for(assessed.spec)];
  for (const TableId other : earlier) {
    const auto found = session_.tables().find(other);
    if (found != session_.tables().end() && found->second.spec.target == assessed.spec.target &&
        found->second.spec.shard_suffix() == assessed.spec.shard_suffix() &&
        stream_.catalog().is_retired(other))
      session_.tables().erase(found);
  }
  earlier.insert(id);
  session_.census().watch(assessed);
  session_.keys().after_prepare(assessed);
  session_.tables().insert_or_assign(id, std::move(assessed));
}

}  // namespace tailrace::sinks
