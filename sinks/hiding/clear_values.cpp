#include "sinks/hiding/clear_values.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "model/row.h"
#include "model/text.h"
#include "sinks/load_modes.h"
#include "stream/snapshot.h"

namespace tailrace::sinks {
namespace {

constexpr std::string_view kNoRow = "1 = 0";
constexpr std::string_view kEveryRow = "1 = 1";

struct LastClearEvent {
  Seq seq = 0;
  bool is_certain = false;  // If not, it was this one or an earlier one that is no longer retained.
};

LastClearEvent last_clear_event(const stream::Stream& stream, TableId table, const TracedColumn& traced) {
  std::set<SchemaId> clear;
  for (const SchemaPtr& version : stream.hidden().versions(table)) {
    if (traced.is_clear_in(*version)) clear.insert(version->id);
  }
  const stream::Head head = stream.log().head();
  LastClearEvent last{head.trimmed, head.trimmed == 0};
  stream.log().each(head.trimmed, head.whole, [&](const Event& event) {
    if (clear.contains(event.schema)) last = {event.seq, true};
  });
  return last;
}

}  // namespace

SchemaPtr prepared_version(const Record& stored, const Task& task, const stream::Stream* stream) {
  return stream != nullptr && stored.lineage == task.lineage ? stream->catalog().find(stored.version)
                                                             : nullptr;
}

bool was_ever_clear(const TracedColumn& traced, TableId table, const stream::Stream* stream) {
  return stream != nullptr &&
         std::ranges::any_of(stream->hidden().versions(table),
                             [&](const SchemaPtr& version) { return traced.is_clear_in(*version); });
}

ClearValues::ClearValues(Sink& sink, const Task& task, const stream::Stream* stream)
    : sink_(sink),
      database_(*sink.database()),
      task_(task),
      stream_(stream),
      record_(Record::of(sink, task)),
      prepared_(prepared_version(record_, task, stream)),
      table_(database_.find_table(task.target)) {
  if (!table_) return;
  shape_ = noted_shape(sink.note("shape/" + digest(task.target.text() + task.shard_suffix())), *table_);
  if (shape_.lineage == task.lineage) return;
  for (Shape::Place& place : shape_.places) place.id = 0;
}

std::vector<ClearColumn> ClearValues::find(const TracedColumn& traced, const HidingNote::Entry* noted) const {
  std::vector<ClearColumn> found;
  if (!table_) return found;
  for (const db::ColumnInfo& column : table_->columns) {
    if (column.generated) continue;
    if (std::optional<ClearColumn> clear = judge(column.name, traced, noted))
      found.push_back(std::move(*clear));
  }
  return found;
}

std::optional<ClearColumn> ClearValues::judge(const std::string& name, const TracedColumn& traced,
                                              const HidingNote::Entry* noted) const {
  const Schema& newest = *task_.schema;
  const auto place = std::ranges::find(shape_.places, name, &Shape::Place::name);
  const bool is_ours = place != shape_.places.end();
  const std::uint32_t id = is_ours ? place->id : 0;
  if (!traced.ids.contains(id) && !traced.names.contains(name) && !traced.has_copy(name)) return std::nullopt;

  const auto named = std::ranges::find(newest.columns, name, &Column::name);
  const Column* const namesake = named == newest.columns.end() ? nullptr : &*named;
  const Column* const holder = id == 0 ? namesake : newest.column(id);
  const bool is_copy = holder == nullptr && !original_of_copy(name).empty() && !traced.names.contains(name);
  ClearColumn column{.name = name,
                     .id = id,
                     .is_key = is_key(name),
                     .is_rewritten = holder != nullptr || namesake != nullptr,
                     .is_uncertain = !is_ours && !is_copy};
  if (holder != nullptr && !(is_mask(*holder) && traced.ids.contains(holder->id))) return std::nullopt;
  if (!is_ours || is_copy) return holder == nullptr ? std::optional(column) : std::nullopt;

  const Column* const written = prepared_ ? prepared_->column(id) : nullptr;
  if (written != nullptr) {
    column.is_current = !is_mask(*written);
  } else if (noted != nullptr) {
    column.is_current = noted->stage == HidingNote::Stage::kInCurrentRows && holder == nullptr;
  } else {
    column.is_current = !prepared_ && holder == nullptr;  // Another state folder has loaded it.
  }
  if (holder != nullptr && !column.is_current && !narrow_to_clear_rows(column, traced, noted))
    return std::nullopt;
  return column;
}

bool ClearValues::is_key(const std::string& name) const {
  const auto place = std::ranges::find(shape_.places, name, &Shape::Place::name);
  if (place != shape_.places.end() && place->is_key) return true;
  const std::vector<db::UniqueKey>& keys = table()->keys;
  return !keys.empty() && keys[0].primary && std::ranges::count(keys[0].columns, name) > 0;
}

// For a column that is written with masked values. Returns false if it has no others.
bool ClearValues::narrow_to_clear_rows(ClearColumn& column, const TracedColumn& traced,
                                       const HidingNote::Entry* noted) const {
  // A mask with an id of its own has never shared its column.
  const TracedColumn itself{.ids = column.id == 0 ? traced.ids : std::set{column.id}};
  const TableId table = task_.schema->table_id;
  if (noted != nullptr ? noted->stage == HidingNote::Stage::kGone : record_.load == Load::kUpsert)
    return false;
  if ((noted == nullptr || column.id != 0) && !was_ever_clear(itself, table, stream_)) return false;
  if (record_.load == Load::kUpsert) {
    column.is_uncertain = true;
    return true;
  }
  const bool has_numbers = record_.load >= Load::kHistory;
  std::string last = noted != nullptr ? noted->last_clear : "";
  if (noted == nullptr && has_numbers) {  // An earlier release has masked it, and made no note.
    const LastClearEvent event = last_clear_event(*stream_, table, itself);
    last = std::to_string(event.seq);
    column.is_uncertain = !event.is_certain;
  } else if (noted == nullptr) {
    column.is_uncertain = true;
  } else if (last.empty()) {
    return false;
  }
  column.clear_rows = fmt::format("NOT ({})", current_rows());
  if (!last.empty()) {
    *column.clear_rows +=
        fmt::format(" AND t.{} <= {}", has_numbers ? kSeq : kDeletedAt, database_.literal(last));
  }
  return true;
}

std::string ClearValues::current_rows() const {
  const std::string_view end = end_column(record_.load);
  if (record_.load == Load::kAppend) return std::string(kNoRow);
  return table()->column(end) == nullptr ? std::string(kEveryRow) : fmt::format("t.{} IS NULL", end);
}

std::string ClearValues::own_rows() const {
  const std::string shard = shard_condition(database_, *table(), *task_.schema);
  return shard.empty() ? std::string(kEveryRow) : "t." + shard;
}

std::string ClearValues::condition(const ClearColumn& column, Extent rows) const {
  std::string all = fmt::format("t.{} IS NOT NULL AND {} AND {}", database_.quote(column.name), own_rows(),
                                column.clear_rows.value_or(std::string(kEveryRow)));
  if (rows == Extent::kAll) return all;
  return fmt::format("{} AND {}({})", all, rows == Extent::kOthers ? "NOT " : "",
                     column.is_current ? current_rows() : kNoRow);
}

std::string ClearValues::select(std::string_view what, const std::string& where) const {
  const db::TextRows rows =
      database_.query(fmt::format("SELECT {} FROM {} t WHERE {}", what, database_.from(*table()), where));
  return rows.empty() ? "" : rows[0][0];
}

bool ClearValues::has(const ClearColumn& column, Extent rows) const {
  return !select("1", condition(column, rows) + " LIMIT 1").empty();
}

std::uint64_t ClearValues::count(const ClearColumn& column, Extent rows) const {
  return parse_number<std::uint64_t>(select("count(*)", condition(column, rows))).value_or(0);
}

std::uint64_t ClearValues::count_current_rows() const {
  return parse_number<std::uint64_t>(select("count(*)", own_rows() + " AND " + current_rows())).value_or(0);
}

std::string ClearValues::last_row() const {
  const std::string_view column = record_.load >= Load::kHistory ? kSeq : kDeletedAt;
  if (record_.load == Load::kUpsert || !table_ || table_->column(column) == nullptr) return {};
  return select(fmt::format("max(t.{})", column), own_rows());
}

void ClearValues::allow_null(const ClearColumn& column) {
  if (column.is_key || table()->column(column.name)->nullable) return;
  database_.alter_table(*table(), {.engine = task_.schema->engine}, {.relaxed = {column.name}});
  sink_.foresee({});
  if (std::optional<db::TableInfo> altered = database_.find_table(task_.target)) table_ = std::move(altered);
}

// Unlike a plain UPDATE, a writer keeps columns that note the time of a change as they are.
std::unique_ptr<db::TableWriter> ClearValues::writer(Schema key, const ClearColumn& column) const {
  db::TableInfo target = *table();
  target.keys.clear();  // Nothing is upserted through it.
  key.engine = task_.schema->engine;
  key.name = task_.schema->name;
  key.columns.push_back({.name = column.name, .type = target.column(column.name)->type});
  return database_.writer(target, key);
}

void ClearValues::erase(const ClearColumn& column, Extent rows) {
  sink_.begin();
  if (column.is_key) {
    // Not every engine lets a DELETE give its table another name.
    const std::string key = database_.quote(column.name);
    const std::string own = shard_condition(database_, *table(), *task_.schema);
    const std::string_view end = end_column(record_.load);
    std::string where = fmt::format("{} IS NOT NULL AND {}", key, own.empty() ? kEveryRow : own);
    if (rows == Extent::kCurrent && table()->column(end) != nullptr)
      where += fmt::format(" AND {} IS NULL", end);
    database_.execute(fmt::format("DELETE FROM {} WHERE {}", database_.from(*table()), where));
    return;
  }
  std::string null;
  put_value(null, {});
  const std::array<db::Change, 1> change = {db::Change{.row = null}};
  writer({}, column)->stamp(change, condition(column, rows));
}

void ClearValues::erase_indexed(const ClearColumn& column, const std::stop_token& stop) {
  constexpr std::size_t kKeysPerWrite = 10'000;
  const Schema& newest = *task_.schema;
  Schema key;
  for (const std::size_t position : newest.key) {
    const Column& part = newest.columns[position];
    const Shape::Place* const place = shape_.find(part.id);
    key.key.push_back(key.columns.size());
    key.columns.push_back({.name = place == nullptr ? part.name : place->name, .type = part.room()});
  }
  sink_.begin();
  const std::unique_ptr<db::TableWriter> eraser = writer(std::move(key), column);
  std::deque<std::string> rows;
  std::vector<db::Change> changes;
  const auto flush = [&] {
    check_stop(stop);
    if (!changes.empty()) eraser->stamp(changes, condition(column, Extent::kCurrent));
    changes.clear();
    rows.clear();
  };
  const stream::Snapshot snapshot(*stream_);
  snapshot.index().each(newest.table_id, {}, [&](std::string_view indexed, const stream::Entry&) {
    std::string& row = rows.emplace_back(indexed);
    put_value(row, {});
    changes.push_back({std::string_view(row).substr(0, indexed.size()), row});
    if (changes.size() == kKeysPerWrite) flush();
    return true;
  });
  flush();
}

}  // namespace tailrace::sinks
