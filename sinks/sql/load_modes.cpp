#include "sinks/sql/load_modes.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "model/row.h"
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

Value instant(Instant time) { return Value::of(Kind::kTimestampTz, time); }
Value number(Seq seq) { return Value::integer(static_cast<std::int64_t>(seq)); }

std::string_view with(std::string_view bytes, const Value& value, WriteSteps& steps) {
  std::string out(bytes);
  put_value(out, value);
  return steps.keep(out);
}

bool has_label(TableBatch::Events events, Label label) {
  return std::ranges::any_of(events, [&](const Event* event) { return event->label == label; });
}

}  // namespace

Schema lay_out(const Schema& schema, Load load, const db::Engine& engine) {
  if (schema.key.empty() && !end_column(load).empty()) {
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

VersionWriter::VersionWriter(db::Database& database, const db::TableInfo& table, const Shape& shape,
                             const Schema& version, const Schema& layout, Load load, Collisions& collisions)
    : database_(database),
      version_(version),
      load_(load),
      collisions_(collisions),
      target_(database.from(table)),
      ours_(shard_condition(database, table, version)),
      columns_(table, shape, version, layout),
      leaves_columns_out_(table.columns.size() > columns_.rows().columns.size()),
      outlet_{.version = &version, .rows = columns_.rows()} {
  const Schema& rows = outlet_.rows;
  outlet_.writer = database.writer(table, rows);
  if (end_column(load).empty()) return;

  // Ending a row must leave these columns as they are, also where the target would set them itself.
  db::TableInfo loaded = table;
  const std::vector<std::string> names = rows.column_names();
  std::erase_if(loaded.columns,
                [&](const db::ColumnInfo& column) { return std::ranges::count(names, column.name) == 0; });
  loaded.keys.clear();  // Nothing is upserted through it.
  Schema ends{.engine = version.engine, .name = version.name, .columns = {rows.columns.back()}};
  all_ends_ = database.writer(loaded, ends);
  for (std::size_t at = 0; at < version.key.size(); ++at) {
    ends.columns.insert(ends.columns.end() - 1, rows.columns[rows.key[at]]);
    ends.key.push_back(at);
  }
  key_ends_ = database.writer(loaded, ends);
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
  if (dropped_count_ > 0) dropped_ = database_.writer(keyless, cleared);
}

// A key that comes back is a new row, and must not inherit the old one's values.
void VersionWriter::clear_dropped(const Changes& returning, WriteSteps& steps) {
  Changes cleared;
  for (const db::Change& change : returning) {
    scratch_ = change.key;
    for (std::size_t count = 0; count < dropped_count_; ++count) put_value(scratch_, {});
    cleared.push_back({change.key, steps.keep(scratch_)});
  }
  steps.add({&version_, dropped_.get(), std::move(cleared),
             [this](WriteSteps::Changes some) { dropped_->stamp(some, "true"); }});
}

void VersionWriter::plan(const TableBatch& table_batch, Pass pass, Instant& latest, WriteSteps& steps) {
  switch (load_) {
    case Load::kUpsert:
      plan_upsert(table_batch, steps);
      break;
    case Load::kSoftDelete:
      plan_soft_delete(table_batch, steps);
      break;
    case Load::kHistory:
      plan_history(table_batch, pass, latest, steps);
      break;
    case Load::kAppend:
      plan_append(table_batch, pass, steps);
      break;
  }
}

void VersionWriter::plan_upsert(const TableBatch& table_batch, WriteSteps& steps) {
  Changes removed;
  Changes changed;
  Changes added;
  table_batch.each_key([&](TableBatch::Events events) {
    const Event& last = *events.back();
    // A key that comes back is a new row, and must not inherit what the old one had in the other columns.
    const bool is_reborn = leaves_columns_out_ && has_label(events, Label::kDeleted);
    if (last.label == Label::kDeleted || is_reborn) removed.push_back({.key = last.key});
    if (last.label == Label::kDeleted) return;
    (events[0]->label == Label::kNew || is_reborn ? added : changed)
        .push_back({last.key, written(last.after, {}, steps)});
  });
  db::TableWriter* const writer = outlet_.writer.get();
  if (table_batch.reset != nullptr) {
    steps.add({&version_, writer, Changes(1), [this](WriteSteps::Changes) {
                 if (ours_.empty()) {
                   outlet_.writer->clear();
                 } else {
                   database_.execute(fmt::format("DELETE FROM {} WHERE {}", target_, ours_));
                 }
                 collisions_.waiting().clear();
               }});
  }
  steps.add({&version_, writer, std::move(removed), [this](WriteSteps::Changes changes) {
               outlet_.writer->remove(changes);
               collisions_.waiting().remove(changes);
             }});
  add_upserts(std::move(changed), false, steps);
  add_upserts(std::move(added), true, steps);
}

void VersionWriter::plan_soft_delete(const TableBatch& table_batch, WriteSteps& steps) {
  Changes ended;
  Changes gone;
  Changes changed;
  Changes added;
  Changes returning;
  table_batch.each_key([&](TableBatch::Events events) {
    const Event& last = *events.back();
    if (dropped_ && has_label(events, Label::kNew)) returning.push_back({.key = last.key});
    const Value end = last.label == Label::kDeleted ? instant(last.origin.time) : Value();
    const Event& with_row = end.is_null() || events.size() == 1 ? last : *events[events.size() - 2];
    if (with_row.after.empty()) {
      ended.push_back({last.key, with(last.key, end, steps)});
    } else if (!end.is_null()) {
      gone.push_back({last.key, written(with_row.after, {end}, steps)});
    } else {
      (events[0]->label == Label::kNew ? added : changed)
          .push_back({last.key, written(with_row.after, {end}, steps)});
    }
  });
  if (table_batch.reset != nullptr)
    add_ends(*all_ends_, {{.row = with({}, instant(table_batch.reset->origin.time), steps)}}, {}, steps);
  add_ends(*key_ends_, std::move(ended), {}, steps);
  clear_dropped(returning, steps);
  // These go first, or the old spelling of a key could overwrite the new one.
  add_upserts(std::move(gone), false, steps);
  add_upserts(std::move(changed), false, steps);
  add_upserts(std::move(added), true, steps);
}

void VersionWriter::plan_history(const TableBatch& table_batch, Pass pass, Instant& latest,
                                 WriteSteps& steps) {
  const Instant floor = pass == Pass::kReplay ? INT64_MIN : latest;
  const std::set<Seq> loaded = present(table_batch, pass);
  if (!loaded.empty()) end_outlived_versions(table_batch, steps);
  Changes ended;
  Changes versions;
  table_batch.each_key([&](TableBatch::Events events) {
    Instant time = std::max(floor, events[0]->origin.time);
    // Also for a new key: a target that was kept or repaired may have a version of it.
    ended.push_back({events[0]->key, with(events[0]->key, instant(time), steps)});
    for (std::size_t at = 0; at < events.size(); ++at) {
      const Event& event = *events[at];
      const Value from = instant(time);
      const bool is_last = at + 1 == events.size();
      if (!is_last) time = std::max(time, events[at + 1]->origin.time);
      if (event.label == Label::kDeleted || loaded.contains(event.seq)) continue;
      versions.push_back(
          {with(event.key, number(event.seq), steps),
           written(event.after, {number(event.seq), from, is_last ? Value() : instant(time)}, steps)});
    }
    latest = std::max(latest, time);
  });
  // In a replay, the versions that are open may be later ones.
  std::optional<Seq> below;
  if (pass == Pass::kReplay)
    below = (table_batch.reset != nullptr ? table_batch.reset : table_batch.events[0])->seq;
  if (table_batch.reset != nullptr) {
    add_ends(*all_ends_, {{.row = with({}, instant(std::max(floor, table_batch.reset->origin.time)), steps)}},
             below, steps);
  }
  add_ends(*key_ends_, std::move(ended), below, steps);
  add_upserts(std::move(versions), true, steps);
}

// A replay skips the versions that the target has. One is still open if the event after it was rejected.
void VersionWriter::end_outlived_versions(const TableBatch& table_batch, WriteSteps& steps) {
  const std::set<Seq> open = present(table_batch, Pass::kReplay, fmt::format("{} IS NULL", kValidTo));
  table_batch.each_key([&](TableBatch::Events events) {
    for (std::size_t at = 0; at + 1 < events.size(); ++at) {
      const Event& event = *events[at];
      if (!open.contains(event.seq)) continue;
      const Instant end = std::max(event.origin.time, events[at + 1]->origin.time);
      add_ends(*key_ends_, {{event.key, with(event.key, instant(end), steps)}}, event.seq + 1, steps);
    }
  });
}

void VersionWriter::plan_append(const TableBatch& table_batch, Pass pass, WriteSteps& steps) {
  const std::set<Seq> loaded = present(table_batch, pass);
  Changes rows;
  const auto add = [&](const Event& event) {
    if (loaded.contains(event.seq)) return;
    const std::string_view image = event.after.empty() ? event.before : event.after;
    const std::string bare = image.empty() ? row_of_key(event.key) : "";
    rows.push_back({event.key, written(image.empty() ? bare : image,
                                       {number(event.seq), Value::text(label_name(event.label))}, steps)});
  };
  if (table_batch.reset != nullptr) add(*table_batch.reset);
  for (const Event* event : table_batch.events) add(*event);
  add_upserts(std::move(rows), true, steps);
}

std::string_view VersionWriter::written(std::string_view row, std::initializer_list<Value> more,
                                        WriteSteps& steps) {
  if (columns_.is_identity() && more.size() == 0) return row;
  scratch_ = columns_.is_identity() ? row : "";
  if (!columns_.is_identity()) columns_.put(row, scratch_);
  for (const Value& value : more) put_value(scratch_, value);
  return steps.keep(scratch_);
}

// NULL in every other column, and in all if `key` is empty.
std::string VersionWriter::row_of_key(std::string_view key) const {
  std::vector<Value> values(version_.columns.size());
  if (!version_.shard.empty()) values.back() = Value::text(version_.shard);
  RowReader reader(key);
  for (std::size_t at = 0; !reader.done(); ++at) values[version_.key[at]] = reader.next();
  std::string row;
  for (const Value& value : values) put_value(row, value);
  return row;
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
      {&version_, outlet_.writer.get(), std::move(changes),
       [this, probably_new](WriteSteps::Changes some) { collisions_.upsert(outlet_, some, probably_new); }});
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
