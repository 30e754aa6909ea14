#include "sinks/topic_loader/shared_target.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "model/row.h"
#include "model/widening.h"
#include "sinks/topic_loader/hidden_values.h"

namespace tailrace::sinks {
namespace {

// Holds the lock under which metadata is read and targets are shaped.
class ShapingLock {
 public:
  ShapingLock(db::Database& database, std::string name) : database_(database), name_(std::move(name)) {
    database_.writing().lock(name_);
  }
  ShapingLock(const ShapingLock&) = delete;
  ShapingLock& operator=(const ShapingLock&) = delete;
  ~ShapingLock() {
    try {
      database_.rollback();
      database_.writing().unlock(name_);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a lost connection has no lock.
    }
  }

 private:
  db::Database& database_;
  std::string name_;
};

// Returns the positions of those that stay.
std::vector<std::size_t> keep_columns(Schema& schema,
                                      const std::function<bool(const Column&, std::size_t)>& stays) {
  std::vector<std::size_t> kept;
  std::vector<Column> columns;
  for (std::size_t at = 0; at < schema.columns.size(); ++at) {
    if (!schema.is_key(at) && !stays(schema.columns[at], at)) continue;
    kept.push_back(at);
    columns.push_back(schema.columns[at]);
  }
  for (std::size_t& position : schema.key)
    position = static_cast<std::size_t>(std::ranges::find(kept, position) - kept.begin());
  schema.columns = std::move(columns);
  schema.compared.clear();
  return kept;
}

// Gives the version the ids that `all` has for its names, and adds to that what it lacks.
void unite(Schema& all, Schema& version) {
  for (Column& column : version.columns) {
    auto known = std::ranges::find(all.columns, column.name, &Column::name);
    if (known == all.columns.end()) {
      column.id = ++all.last_column_id;
      known = all.columns.insert(known, column);
    }
    if (holds_all_of(column.type, known->type)) known->type = column.type;
    column.id = known->id;
  }
  all.key.clear();
  for (const std::string& name : version.key_names())
    all.key.push_back(
        static_cast<std::size_t>(std::ranges::find(all.columns, name, &Column::name) - all.columns.begin()));
}

bool has_columns_of(const Schema& all, const Schema& version) {
  return std::ranges::all_of(version.columns, [&](const Column& column) {
    return std::ranges::count(all.columns, column.id, &Column::id) > 0;
  });
}

std::uint32_t highest_column_id(const Schema& version) {
  std::uint32_t highest = version.is_interim ? 0 : version.last_column_id;
  for (const Column& column : version.columns) highest = std::max(highest, column.id);
  return highest;
}

// An interim version has a higher id than the later one that follows it, so only its columns tell its age.
bool supersedes(const Schema& version, const Schema& stored) {
  if (version.is_interim) return highest_column_id(version) > highest_column_id(stored);
  return highest_column_id(version) >= highest_column_id(stored) &&
         (version.id > stored.id || (version.id == stored.id && !has_columns_of(stored, version)));
}

// An interim version is stored under the id of the one before it.
Schema as_noted(Schema version, const Schema& stored) {
  if (!version.is_interim) return version;
  version.id = stored.id;
  version.last_column_id = highest_column_id(version);
  version.is_interim = false;
  return version;
}

bool has_same_key(const Schema& one, const Schema& other) {
  return std::ranges::equal(one.key, other.key, [&](std::size_t a, std::size_t b) {
    return one.columns[a].id == other.columns[b].id;
  });
}

}  // namespace

SharedTarget::SharedTarget(const Route& route, TargetClaims& claims)
    : route_(route),
      claims_(claims),
      sink_(connect_sql(route, Intent::kShare)),
      database_(sink_->database()),
      owner_(topic_owner(route)),
      offsets_(database_, owner_) {
  const ShapingLock lock(database_, owner_);
  sink_->open({});
  introduce_topic_tables(*sink_);
  offsets_.create();
}

bool SharedTarget::spares_rows(const kafka::Decoded& event) const {
  return route_.keeps_other_rows() &&
         load_of(topic_table_options(route_, event.table, event.in_default_space)) != Load::kAppend;
}

bool SharedTarget::has_admitted(const kafka::Decoded& event, const std::string& topic) const {
  const auto own = table_routes_.find(topic);
  if (own == table_routes_.end()) return false;
  const auto found = own->second.lower_bound({event.version.get(), {}});
  return found != own->second.end() && found->first.first == event.version.get() && found->second != nullptr;
}

const kafka::TopicTable* SharedTarget::table_of(const std::string& topic) {
  if (!topic_tables_.contains(topic)) {
    sink_->peek();
    for (const kafka::TopicTable& table :
         topic_tables_[topic] = tables_of_topic(sink_->all_metadata(), topic))
      stored_versions_.push_back(table.version);
  }
  const std::vector<kafka::TopicTable>& tables = topic_tables_.at(topic);
  if (tables.size() > 1) {
    throw Error(Fault::kRejected,
                fmt::format("it is a tombstone, which does not tell whether its row is of table {} or {}",
                            tables[0].table.text(), tables[1].table.text()),
                "give each table a topic of its own");
  }
  return tables.empty() ? nullptr : tables.data();
}

bool SharedTarget::clear_hidden_values() {
  if (has_cleared_ && waiting_.empty()) return false;
  const ShapingLock lock(database_, owner_);
  sink_->peek();
  bool has_fenced = false;
  for (const StoredVersion& stored : StoredVersion::all(sink_->all_metadata())) {
    const Schema& schema = stored.schema;
    if ((has_cleared_ && !waiting_.contains(schema.name)) ||
        !is_loaded_table(route_, schema.name, schema.in_default_space))
      continue;
    const TableName target =
        topic_target(route_, *sink_, schema.name, schema.in_default_space, schema.engine);
    const SeenColumns seen(route_, sink_->all_metadata(), schema.name, schema.in_default_space, stored);
    has_fenced = clear_hidden_values(stored, target, seen) || has_fenced;
  }
  has_cleared_ = true;
  return has_fenced;
}

// Whatever goes wrong stops only this table.
bool SharedTarget::clear_hidden_values(const StoredVersion& stored, const TableName& target,
                                       const SeenColumns& seen) {
  const TableName& table = stored.schema.name;
  bool has_fenced = false;
  try {
    HiddenValues values(route_, *sink_, stored, target, seen);
    values.erase_current([&] {
      has_fenced = true;
      offsets_.release_all();
    });
    values.check_past();
    waiting_.erase(table);
  } catch (const Error& error) {
    if (error.fault() == Fault::kTransient) throw;
    sink_->discard();
    const Error wait(Fault::kOperatorAction, error.what(), error.hint());
    if (waiting_.insert_or_assign(table, wait).second) log::error(wait.within(route_.describe()).describe());
  }
  return has_fenced;
}

// Returns the names of the version's hidden columns. Its metadata entries are committed before any row is.
std::set<std::string> SharedTarget::admit_columns(const kafka::Decoded& event, const std::string& topic,
                                                  const TargetSpec& spec,
                                                  const std::optional<StoredVersion>& before) {
  const TopicOrigin origin = TopicOrigin::of(event, topic);
  if (!event.is_tombstone) origin.check_sole(sink_->all_metadata(), offsets_, spec.target);
  // Each source has metadata of its own, so two that find the target empty would both take it.
  if (!event.is_tombstone && origin.shard.empty() && !route_.keeps_other_rows())
    claims_.claim(route_, *sink_, {.name = event.table},
                  topic_table_options(route_, event.table, event.in_default_space), spec.target);
  if (const auto wait = waiting_.find(event.table); wait != waiting_.end()) throw Error(wait->second);
  if (!event.version || event.is_tombstone) return {};

  SeenColumns seen(route_, sink_->all_metadata(), event.table, event.in_default_space, before);
  const std::set<std::string> hidden = seen.admit(*event.version, event.lineage);
  // This loader may still have an earlier configuration, so the next to hide a column must erase it again.
  Schema shown{.name = event.table};
  std::ranges::copy_if(event.version->columns, std::back_inserter(shown.columns),
                       [&](const Column& column) { return !hidden.contains(column.name); });
  HidingProgress hiding(*sink_, {.schema = &shown, .target = spec.target});
  hiding.forget_lifted(shown, {});
  const bool has_new_columns = seen.save(*sink_);
  if (origin.save(*sink_) || has_new_columns || hiding.has_changed()) sink_->flush({});
  topic_tables_.erase(topic);

  // A column that was loaded may have been renamed to a hidden name.
  if (!before || !has_new_columns || event.lineage.empty()) return hidden;
  if (clear_hidden_values(*before, spec.target, seen))
    throw db::Overtaken(Fault::kTransient, "a target was altered");
  if (const auto wait = waiting_.find(event.table); wait != waiting_.end()) throw Error(wait->second);
  return hidden;
}

// The target may spell a key otherwise, so its rows are only counted.
std::vector<std::string_view> SharedTarget::lacking(const TableRoute& table_route,
                                                    std::span<const std::string_view> keys) {
  constexpr std::size_t kKeysPerQuery = 2000;
  const std::optional<db::TableInfo> table = database_.find_table(table_route.target);
  if (!table) return {keys.begin(), keys.end()};
  const ColumnNames names = sink_->column_names(
      {.schema = &table_route.schema, .target = table_route.target, .is_ours = true}, *table);
  const Schema read = table->schema_of(names.in_target(table_route.schema).key_names());
  const std::unique_ptr<db::TableReader> reader = database_.reader(*table, read);
  std::vector<std::string_view> missing;
  for (std::size_t count = kKeysPerQuery; !keys.empty();) {
    const std::span<const std::string_view> some = keys.first(std::min(count, keys.size()));
    std::size_t found = 0;
    reader->read_keys(some, [&](std::string_view) { return ++found > 0; });
    const bool is_clear = found == 0 || found >= some.size();
    if (found == 0) missing.insert(missing.end(), some.begin(), some.end());
    if (is_clear) keys = keys.subspan(some.size());
    count = is_clear ? std::min(2 * count, kKeysPerQuery) : some.size() / 2;
  }
  return missing;
}

const SharedTarget::TableRoute* SharedTarget::admit(const kafka::Decoded& event, const std::string& topic) {
  std::string left_out;
  if (event.lineage.empty() && row_has(event.after, Kind::kUnchanged)) {
    for (RowReader values(event.after); !values.done();)
      left_out += values.next().kind == Kind::kUnchanged ? 'y' : 'n';
  }
  if (!event.version) return open_table_route(event, topic, {});
  const TableRoute*& table_route = table_routes_[topic][{event.version.get(), left_out}];
  if (table_route == nullptr) table_route = open_table_route(event, topic, left_out);
  if (table_route->is_partial && (event.label == Label::kNew || table_route->load >= Load::kHistory)) {
    throw Error(
        Fault::kRejected,
        "it has Debezium's placeholder for an unchanged value, which the new row in the target would lack",
        "give the source's table REPLICA IDENTITY FULL");
  }
  if (event.key.empty() && event.label != Label::kNew && event.label != Label::kReset &&
      table_route->load != Load::kAppend)
    throw Error(Fault::kRejected, "it changes a row that has no key",
                R"(give the table a key, or use load = "append")");
  return table_route;
}

const SharedTarget::TableRoute* SharedTarget::open_table_route(const kafka::Decoded& event,
                                                               const std::string& topic,
                                                               const std::string& left_out) {
  const config::Options options = topic_table_options(route_, event.table, event.in_default_space);
  const ShapingLock lock(database_, owner_);
  sink_->peek();
  introduce_topic_tables(*sink_);
  TargetSpec spec{
      .load = load_of(options),
      .target = topic_target(route_, *sink_, event.table, event.in_default_space, event.engine())};
  const std::optional<StoredVersion> before = StoredVersion::of(sink_->all_metadata(), spec.target);
  if (before && before->schema.name != event.table) {
    throw options.error(
        "target",
        fmt::format("target {} is also loaded from table {}", spec.target.text(), before->schema.name.text()),
        "give one of them another target");
  }
  if (!event.version && !before) return nullptr;

  TableRoute table_route{event.version ? *event.version : before.value_or(StoredVersion()).schema, spec.load};
  Schema& version = table_route.schema;
  table_route.source_columns = version.columns.size();
  const std::set<std::string> hidden = admit_columns(event, topic, spec, before);
  const auto is_chosen = [&](const Column& column, std::size_t) { return !hidden.contains(column.name); };
  const std::vector<std::size_t> chosen_at = keep_columns(version, is_chosen);
  StoredVersion after =
      before.value_or(StoredVersion{std::string(kByNames), {.engine = version.engine, .name = version.name}});
  if (event.lineage.empty()) {
    unite(after.schema, version);
  } else if (event.lineage != after.lineage) {
    after = {event.lineage, as_noted(version, {})};
  } else if (supersedes(version, after.schema)) {
    after.schema = as_noted(version, after.schema);
  }
  if (!has_same_key(version, after.schema))
    throw Error(Fault::kRejected, "it has another key than the later events of its table");

  const TableId table = table_ids_.try_emplace(event.table, table_ids_.size() + 1).first->second;
  Schema& shaped = made_.emplace_back(TableRoute{after.schema}).schema;
  shaped.table_id = version.table_id = table;
  spec.schema = &shaped;
  spec.lineage = after.lineage;
  fit_target(spec, before, after, topic);

  for (const std::size_t at : keep_columns(version, [&](const Column&, std::size_t each) {
         return left_out.empty() || left_out[chosen_at[each]] == 'n';
       }))
    table_route.kept.push_back(chosen_at[at]);
  table_route.target = spec.target;
  table_route.is_partial = table_route.kept.size() < chosen_at.size();
  if (!event.version || table_route.kept.size() == event.version->columns.size()) table_route.kept.clear();
  version.id = static_cast<SchemaId>(made_.size());
  return &made_.emplace_back(std::move(table_route));
}

void SharedTarget::fit_target(TargetSpec spec, const std::optional<StoredVersion>& before,
                              const StoredVersion& after, const std::string& topic) {
  const bool exists = database_.find_table(spec.target).has_value();
  const auto has_begun = [](const auto& each) { return each.second.next > 0; };
  if (before && !exists && std::ranges::any_of(offsets_.read(topic), has_begun)) {
    throw Error(Fault::kOperatorAction, fmt::format("target {} was dropped", spec.target.text()),
                "to load it again from what the topic retains: " + offsets_.removal(topic));
  }
  spec.is_ours = before.has_value();
  const bool has_rows = sink_->inspect(spec).has_rows;
  if (!before && has_rows && !route_.keeps_other_rows()) {
    throw Error(Fault::kOperatorAction, fmt::format("target {} already holds rows", spec.target.text()),
                R"(empty it, or give the sink on_existing = "keep"; a topic cannot be compared with it)");
  }
  if (before && before->lineage == after.lineage && before->lineage == kByNames && has_rows &&
      !has_same_key(before->schema, after.schema))
    throw Error(Fault::kOperatorAction, fmt::format("the key of target {} has changed", spec.target.text()),
                "empty the target, and have the table published again");
  const std::string record = after.encode();
  const bool is_news = !before || record != before->encode();
  if (before && is_news) offsets_.release_all();
  if (!before) sink_->prepare(spec);
  sink_->set_metadata(StoredVersion::name_for(spec.target), record);
  if (is_news) sink_->flush({});
  if (before) sink_->prepare(spec);
  if (before && is_news) throw db::Overtaken(Fault::kTransient, "a target was altered");
}

}  // namespace tailrace::sinks
