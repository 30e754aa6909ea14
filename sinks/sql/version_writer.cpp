#include "sinks/sql/version_writer.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "model/row.h"
#include "model/row_id.h"
#include "sinks/hiding/traced_column.h"

namespace tailrace::sinks {
namespace {

constexpr std::string_view kValidFrom = "_valid_from";
constexpr std::string_view kLabel = "_label";

std::vector<Column> own_columns(Load load, const db::Engine& engine) {
  const auto column = [&](std::uint32_t number, std::string_view name, Kind kind, std::string_view type) {
    Column own{.id = UINT32_MAX - number, .name = std::string(name), .type = engine.parse_type(type)};
    own.type.kind = kind;
    return own;
  };
  const auto instant = [&](std::uint32_t number, std::string_view name) {
    return column(number, name, Kind::kTimestampTz, engine.instant_type);
  };
  const Column seq = column(0, kSeq, Kind::kInt, "bigint");
  switch (load) {
    case Load::kSoftDelete:
      return {instant(1, kDeletedAt)};
    case Load::kHistory:
      return {seq, instant(2, kValidFrom), instant(3, kValidTo)};
    case Load::kAppend:
      return {seq, column(4, kLabel, Kind::kText, "varchar(9)")};
    default:
      return {};
  }
}

std::vector<db::Change> without_masks(WriteSteps::Changes changes) {
  std::vector<db::Change> whole(changes.begin(), changes.end());
  for (db::Change& change : whole) change.mask = {};
  return whole;
}

}  // namespace

Schema lay_out(const Schema& schema, Load load, const db::Engine& engine) {
  if ((schema.key.empty() || is_numbered(schema)) && !end_column(load).empty()) {
    throw Error(Fault::kConfig, fmt::format(R"(load = "{}" needs a key)", load_name(load)),
                R"(name one with key = ["..."], or choose "upsert" or "append")");
  }
  Schema layout = schema;
  for (Column& column : layout.columns) column.type = column.room();
  for (const Column& own : own_columns(load, engine)) {
    if (std::ranges::count(schema.columns, own.name,
                           [](const Column& column) { return lower_case(column.name); }) > 0) {
      throw Error(Fault::kConfig,
                  fmt::format(R"(load = "{}" adds the column "{}", which the table has already)",
                              load_name(load), own.name),
                  "leave it out with exclude");
    }
    layout.columns.push_back(own);
  }
  if (load == Load::kHistory) layout.key.push_back(schema.columns.size());
  if (load == Load::kAppend) layout.key.clear();
  return layout;
}

std::string_view end_column(Load load) {
  if (load == Load::kSoftDelete) return kDeletedAt;
  return load == Load::kHistory ? kValidTo : "";
}

std::string shard_condition(const db::Database& database, const db::TableInfo& table, const Schema& schema) {
  if (schema.shard.empty() || table.column(schema.columns.back().name) == nullptr) return {};
  return fmt::format("{} = {}", database.quote(schema.columns.back().name), database.literal(schema.shard));
}

void check_generated(const db::TableInfo& table, const Schema& schema, const Schema& layout) {
  for (std::size_t at = 0; at < layout.columns.size(); ++at) {
    const db::ColumnInfo* const column = table.column(layout.columns[at].name);
    if (column == nullptr || !column->generated || (at < schema.columns.size() && !layout.is_key(at)))
      continue;
    throw Error(Fault::kOperatorAction,
                fmt::format(R"(column "{}" of target {} is generated, but has to be written)", column->name,
                            table.name.text()),
                "make it an ordinary column, or drop the table so that it is created anew");
  }
}

VersionWriter::VersionWriter(const Route& route, Sink& sink, db::Database& database,
                             const db::TableInfo& table, const Shape& shape, const Schema& version,
                             const Schema& layout, Load load, Collisions& collisions, StaleRows* stale_rows)
    : database_(database),
      version_(version),
      load_(load),
      collisions_(collisions),
      stale_rows_(stale_rows),
      target_(database.from(table)),
      ours_(shard_condition(database, table, version)),
      columns_(table, shape, version, layout),
      mask_layout_(columns_.mask_layout(version)),
      values_(route, database, table, shape, version, layout, columns_.rows()),
      key_kinds_(sink, database, table, columns_.rows(), ours_),
      leaves_columns_out_(table.columns.size() > columns_.rows().columns.size()),
      outlet_{.version = &version, .rows = columns_.rows()} {
  const Schema& rows = outlet_.rows;
  outlet_.writer = database.writing().writer(table, rows);
  if (end_column(load).empty()) return;

  // Ending a row must leave these columns as they are, also where the target would set them itself.
  db::TableInfo loaded = table;
  const std::vector<std::string> names = rows.column_names();
  std::erase_if(loaded.columns,
                [&](const db::ColumnInfo& column) { return std::ranges::count(names, column.name) == 0; });
  loaded.keys.clear();  // Nothing is upserted through it.
  Schema ends{.engine = version.engine, .name = version.name, .columns = {rows.columns.back()}};
  all_ends_ = database.writing().writer(loaded, ends);
  for (std::size_t at = 0; at < version.key.size(); ++at) {
    ends.columns.insert(ends.columns.end() - 1, rows.columns[rows.key[at]]);
    ends.key.push_back(at);
  }
  key_ends_ = database.writing().writer(loaded, ends);
  if (load == Load::kSoftDelete) find_dropped(table, shape);
}

void VersionWriter::find_dropped(const db::TableInfo& table, const Shape& shape) {
  const Schema& rows = outlet_.rows;
  Schema cleared{.engine = rows.engine, .name = rows.name};
  for (const std::size_t position : rows.key) {
    cleared.key.push_back(cleared.columns.size());
    cleared.columns.push_back(rows.columns[position]);
  }
  for (const db::ColumnInfo& column : table.columns) {
    // The copy into which a shard moves the values of a dropped column is no place of its shape.
    const bool is_dropped = shape.owns(column.name) || shape.owns(original_of_copy(column.name));
    const auto is_written = [&](const Shape::Place& place) {
      return place.name == column.name && !place.is_dropped;
    };
    if (is_dropped && std::ranges::none_of(shape.places, is_written) && column.nullable &&
        !column.generated && std::ranges::count(rows.columns, column.name, &Column::name) == 0)
      cleared.columns.push_back({.name = column.name, .type = column.type});
  }
  dropped_count_ = cleared.columns.size() - cleared.key.size();
  db::TableInfo keyless = table;
  keyless.keys.clear();  // Nothing is upserted through it.
  if (dropped_count_ > 0) dropped_ = database_.writing().writer(keyless, cleared);
}

void VersionWriter::plan(const TableBatch& table_batch, Pass pass, bool may_mask, Instant& latest,
                         WriteSteps& steps) {
  RowBuilder::MapColumns map;
  if (!columns_.is_identity())
    map = [this](std::string_view row, std::string& out) { columns_.put(row, out); };
  RowBuilder rows(steps.arena(), std::move(map));
  RowChanges changes = load_ < Load::kHistory ? current_rows_for(table_batch, may_mask, rows, steps)
                                              : versions_for(table_batch, pass, latest, rows, steps);
  const std::vector<std::string_view> refitted = values_.fit(changes, steps);
  if (stale_rows_ != nullptr) stale_rows_->add(refitted);
  // In a replay, the versions that are open may be later ones.
  std::optional<Seq> below;
  if (pass == Pass::kReplay && load_ == Load::kHistory)
    below = (table_batch.reset != nullptr ? table_batch.reset : table_batch.events[0])->seq;

  db::TableWriter* const writer = outlet_.writer.get();
  if (changes.clears)
    steps.add({&version_, writer, Changes(1), [this](WriteSteps::Changes) { clear_rows(); }});
  key_kinds_.plan(table_batch, *writer, steps);
  if (changes.all_end_at)
    add_ends(*all_ends_, {{.row = rows.extend({}, instant_value(*changes.all_end_at))}}, below, steps);
  steps.add({&version_, writer, std::move(changes.removed), [this](WriteSteps::Changes some) {
               outlet_.writer->remove(some);
               collisions_.waiting().remove(some);
             }});
  if (!changes.ended.empty()) add_ends(*key_ends_, std::move(changes.ended), below, steps);
  for (db::Change& change : changes.returning) change.row = rows.extend(change.key, {}, dropped_count_);
  steps.add({&version_, dropped_.get(), std::move(changes.returning),
             [this](WriteSteps::Changes some) { dropped_->stamp(some, "true"); }});
  add_upserts(std::move(changes.gone), false, steps);
  add_upserts(std::move(changes.changed), false, steps);
  add_upserts(std::move(changes.added), true, steps);
}

RowChanges VersionWriter::current_rows_for(const TableBatch& table_batch, bool may_mask, RowBuilder& rows,
                                           WriteSteps& steps) {
  const bool wants_masks =
      may_mask && stale_rows_ != nullptr && std::ranges::any_of(table_batch.events, &Event::is_incremental);
  const ColumnMasks::IsStale is_stale = wants_masks ? stale_rows_->test() : nullptr;
  ColumnMasks found(mask_layout_, is_stale);
  ColumnMasks* const masks = is_stale ? &found : nullptr;
  RowChanges changes = load_ == Load::kUpsert
                           ? upsert_changes(table_batch, leaves_columns_out_, rows, masks)
                           : soft_delete_changes(table_batch, dropped_ != nullptr, rows, masks);
  if (masks != nullptr) masks->assign(changes.changed, steps.arena());
  return changes;
}

RowChanges VersionWriter::versions_for(const TableBatch& table_batch, Pass pass, Instant& latest,
                                       RowBuilder& rows, WriteSteps& steps) {
  const std::set<Seq> loaded = present(table_batch, pass);
  if (load_ == Load::kAppend) return append_changes(table_batch, loaded, rows);
  if (!loaded.empty()) end_outlived_versions(table_batch, rows, steps);
  return history_changes(table_batch, pass, loaded, latest, rows);
}

void VersionWriter::clear_rows() {
  if (ours_.empty()) {
    outlet_.writer->clear();
  } else {
    database_.execute(fmt::format("DELETE FROM {} WHERE {}", target_, ours_));
  }
  collisions_.waiting().clear();
}

// A replay skips the versions that the target has. One is still open if the event after it was rejected.
void VersionWriter::end_outlived_versions(const TableBatch& table_batch, RowBuilder& rows,
                                          WriteSteps& steps) {
  const std::set<Seq> open = present(table_batch, Pass::kReplay, fmt::format("{} IS NULL", kValidTo));
  table_batch.each_key([&](TableBatch::Events events) {
    for (std::size_t at = 0; at + 1 < events.size(); ++at) {
      const Event& event = *events[at];
      if (!open.contains(event.seq)) continue;
      const Instant end = std::max(event.origin.time, events[at + 1]->origin.time);
      add_ends(*key_ends_, {{event.key, rows.extend(event.key, instant_value(end))}}, event.seq + 1, steps);
    }
  });
}

// The events of the table batch that the target has a row for, which meets the condition.
std::set<Seq> VersionWriter::present(const TableBatch& table_batch, Pass pass, std::string_view condition) {
  std::set<Seq> found;
  if (pass == Pass::kFirst) return found;
  const Seq first = (table_batch.reset != nullptr ? table_batch.reset : table_batch.events.front())->seq;
  const Seq last = table_batch.events.empty() ? first : table_batch.events.back()->seq;
  for (const auto& row : database_.query(
           fmt::format("SELECT DISTINCT {0} FROM {1} WHERE {0} BETWEEN {2} AND {3} AND {4} AND {5}", kSeq,
                       target_, first, last, ours_.empty() ? "true" : ours_, condition))) {
    found.insert(parse_number<Seq>(row[0]).value_or(0));
  }
  return found;
}

void VersionWriter::add_upserts(Changes changes, bool probably_new, WriteSteps& steps) {
  steps.add(
      {&version_, outlet_.writer.get(), std::move(changes), [this, probably_new](WriteSteps::Changes some) {
         try {
           // A row that waits has not reached the target, which so lacks more than its next event changes.
           const Changes whole = collisions_.has_had_waiting_rows() ? without_masks(some) : Changes();
           collisions_.upsert(outlet_, whole.empty() ? some : WriteSteps::Changes(whole), probably_new);
         } catch (const Error& error) {
           values_.explain(error, some);
           throw;
         }
       }});
}

void VersionWriter::add_ends(db::TableWriter& writer, Changes changes, std::optional<Seq> below,
                             WriteSteps& steps) {
  std::string condition = fmt::format("t.{} IS NULL", end_column(load_));
  if (!ours_.empty()) condition += " AND t." + ours_;
  if (below) condition += fmt::format(" AND t.{} < {}", kSeq, *below);
  steps.add({&version_, &writer, std::move(changes), [this, &writer, condition](WriteSteps::Changes some) {
               writer.stamp(some, condition);
               collisions_.waiting().stamp(some);
             }});
}

}  // namespace tailrace::sinks
