#include "sinks/hiding/clear_values.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "model/row.h"
#include "model/row_id.h"
#include "sinks/sql/version_writer.h"
#include "stream/index/snapshot.h"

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

// Sets one column in rows that are given by their keys, many at a time.
class KeyedStamps {
 public:
  KeyedStamps(std::unique_ptr<db::TableWriter> writer, std::string condition, const std::stop_token& stop)
      : writer_(std::move(writer)), condition_(std::move(condition)), stop_(stop) {}

  // Of two values for a key that wait together, the first counts.
  void add(std::string_view key, const Value& value = {}) {
    constexpr std::size_t kKeysPerWrite = 10'000;
    std::string row(key);
    put_value(row, value);
    rows_.try_emplace(std::string(key), std::move(row));
    if (rows_.size() == kKeysPerWrite) flush();
  }

  void flush() {
    check_stop(stop_);
    std::vector<db::Change> changes;
    changes.reserve(rows_.size());
    for (const auto& [key, row] : rows_) changes.push_back({key, row});
    if (!changes.empty()) writer_->stamp(changes, condition_);
    rows_.clear();
  }

 private:
  std::unique_ptr<db::TableWriter> writer_;
  std::string condition_;
  const std::stop_token& stop_;
  std::map<std::string, std::string> rows_;
};

ClearColumn only_where(ClearColumn column, const std::string& condition) {
  column.clear_rows = fmt::format("{} AND {}", column.clear_rows.value_or(std::string(kEveryRow)), condition);
  return column;
}

}  // namespace

SchemaPtr prepared_version(const TargetState& stored, const TargetSpec& spec, const stream::Stream* stream) {
  return stream != nullptr && stored.lineage == spec.lineage ? stream->catalog().find(stored.version)
                                                             : nullptr;
}

bool was_ever_clear(const TracedColumn& traced, TableId table, const stream::Stream* stream) {
  return stream != nullptr &&
         std::ranges::any_of(stream->hidden().versions(table),
                             [&](const SchemaPtr& version) { return traced.is_clear_in(*version); });
}

ClearValues::ClearValues(SqlSink& sink, const TargetSpec& spec, const stream::Stream* stream)
    : sink_(sink),
      database_(sink.database()),
      spec_(spec),
      stream_(stream),
      state_(TargetState::of(sink, spec)),
      prepared_(prepared_version(state_, spec, stream)),
      // Other shards may have altered their target since it was prefetched.
      table_(spec.schema->shard.empty() ? database_.cache().find(spec.target)
                                        : database_.find_table(spec.target)) {
  if (!table_) return;
  names_ = sink.column_names(spec, *table_);
  newest_ = names_.in_target(*spec.schema);
  shape_ = stored_shape(sink.metadata("shape/" + digest(spec.target.text() + spec.shard_suffix())), *table_);
  if (shape_.lineage == spec.lineage) return;
  for (Shape::Place& place : shape_.places) place.id = 0;
}

std::vector<ClearColumn> ClearValues::find(const TracedColumn& traced,
                                           const HidingProgress::Entry* recorded) const {
  std::vector<ClearColumn> found;
  if (!table_) return found;
  const TracedColumn in_target{traced.name, traced.ids, names_.all_of(traced.names)};
  for (const db::ColumnInfo& column : table_->columns) {
    if (column.generated) continue;
    if (std::optional<ClearColumn> clear = judge(column.name, in_target, recorded))
      found.push_back(std::move(*clear));
  }
  return found;
}

std::optional<ClearColumn> ClearValues::judge(const std::string& name, const TracedColumn& traced,
                                              const HidingProgress::Entry* recorded) const {
  const Schema& newest = newest_;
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
  } else if (recorded != nullptr) {
    column.is_current = recorded->stage == HidingProgress::Stage::kInCurrentRows && holder == nullptr;
  } else {
    column.is_current = !prepared_ && holder == nullptr;  // Another state folder has loaded it.
  }
  if (holder != nullptr && !column.is_current && !narrow_to_clear_rows(column, traced, recorded))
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
                                       const HidingProgress::Entry* recorded) const {
  // A mask with an id of its own has never shared its column.
  const TracedColumn itself{.ids = column.id == 0 ? traced.ids : std::set{column.id}};
  const TableId table = spec_.schema->table_id;
  if (recorded != nullptr ? recorded->stage == HidingProgress::Stage::kGone : state_.load == Load::kUpsert)
    return false;
  if ((recorded == nullptr || column.id != 0) && !was_ever_clear(itself, table, stream_)) return false;
  if (state_.load == Load::kUpsert) {
    column.is_uncertain = true;
    return true;
  }
  const bool has_numbers = state_.load >= Load::kHistory;
  std::string last = recorded != nullptr ? recorded->last_clear : "";
  if (recorded == nullptr && has_numbers) {  // An earlier release has masked it, and made no metadata entry.
    const LastClearEvent event = last_clear_event(*stream_, table, itself);
    last = std::to_string(event.seq);
    column.is_uncertain = !event.is_certain;
  } else if (recorded == nullptr) {
    column.is_uncertain = true;
  } else if (last.empty()) {
    return false;
  }
  column.clear_rows = fmt::format("NOT ({})", current_rows());
  if (!last.empty()) {
    *column.clear_rows +=
        fmt::format(" AND {} <= {}", has_numbers ? kSeq : kDeletedAt, database_.literal(last));
  }
  return true;
}

std::string ClearValues::current_rows() const {
  const std::string_view end = end_column(state_.load);
  if (state_.load == Load::kAppend) return std::string(kNoRow);
  return table()->column(end) == nullptr ? std::string(kEveryRow) : fmt::format("{} IS NULL", end);
}

std::string ClearValues::own_rows() const {
  const std::string shard = shard_condition(database_, *table(), newest_);
  return shard.empty() ? std::string(kEveryRow) : "t." + shard;
}

// It names only the load mode's own columns, so it needs no name for the table.
std::string ClearValues::extent_of(const ClearColumn& column, Extent rows) const {
  std::string all = column.clear_rows.value_or(std::string(kEveryRow));
  if (rows == Extent::kAll) return all;
  return fmt::format("{} AND {}({})", all, rows == Extent::kOthers ? "NOT " : "",
                     column.is_current ? current_rows() : kNoRow);
}

std::string ClearValues::condition(const ClearColumn& column, Extent rows) const {
  return fmt::format("t.{} IS NOT NULL AND {} AND {}", database_.quote(column.name), own_rows(),
                     extent_of(column, rows));
}

std::string ClearValues::select(std::string_view what, const std::string& where) const {
  const db::TextRows rows = database_.query_first(
      1, fmt::format("SELECT {} FROM {} t WHERE {}", what, database_.from(*table()), where));
  return rows.empty() ? "" : rows[0][0];
}

bool ClearValues::has(const ClearColumn& column, Extent rows) const {
  return !select("1", condition(column, rows)).empty();
}

std::uint64_t ClearValues::count(const ClearColumn& column, Extent rows) const {
  return parse_number<std::uint64_t>(select("count(*)", condition(column, rows))).value_or(0);
}

std::uint64_t ClearValues::count_current_rows() const {
  return parse_number<std::uint64_t>(select("count(*)", own_rows() + " AND " + current_rows())).value_or(0);
}

std::string ClearValues::last_row() const {
  const std::string_view column = state_.load >= Load::kHistory ? kSeq : kDeletedAt;
  if (state_.load == Load::kUpsert || !table_ || table_->column(column) == nullptr) return {};
  return select(fmt::format("max(t.{})", column), own_rows());
}

void ClearValues::allow_null(const ClearColumn& column) {
  if (column.is_key || table()->column(column.name)->nullable) return;
  database_.ddl().alter_table(*table(), {.engine = spec_.schema->engine}, {.relaxed = {column.name}});
  database_.cache().forget(spec_.target);
  if (std::optional<db::TableInfo> altered = database_.find_table(spec_.target)) table_ = std::move(altered);
}

// Unlike a plain UPDATE, a writer keeps columns that note the time of a change as they are.
std::unique_ptr<db::TableWriter> ClearValues::writer(const Schema& keyed, const std::string& column) const {
  db::TableInfo target = *table();
  target.keys.clear();  // Nothing is upserted through it.
  Schema rows{.engine = spec_.schema->engine, .name = spec_.schema->name};
  for (const std::size_t position : keyed.key) {
    const Column& part = keyed.columns[position];
    const Shape::Place* const place = shape_.find(part.id);
    rows.key.push_back(rows.columns.size());
    rows.columns.push_back(
        {.name = place == nullptr ? names_.of(part.name) : place->name, .type = part.room()});
  }
  rows.columns.push_back({.name = column, .type = target.column(column)->type});
  if (column == kDeletedAt) rows.columns.back().type.kind = Kind::kTimestampTz;
  return database_.writing().writer(target, rows);
}

void ClearValues::stamp_all(const std::string& column, const Value& value, const std::string& where) {
  std::string row;
  put_value(row, value);
  const std::array<db::Change, 1> change = {db::Change{.row = row}};
  writer({}, column)->stamp(change, where);
}

void ClearValues::erase(const ClearColumn& column, Extent rows) {
  sink_.begin();
  if (!column.is_key) {
    // A row id is made of the row's values. Where it is the key, the rows get new ones.
    if (const std::string id(kRowIdName); table()->column(id) != nullptr && !is_key(id))
      stamp_all(id, {}, condition(column, rows));
    stamp_all(column.name, {}, condition(column, rows));
    return;
  }
  // Not every engine lets a DELETE give its table another name.
  const std::string own = shard_condition(database_, *table(), newest_);
  database_.execute(fmt::format("DELETE FROM {} WHERE {} IS NOT NULL AND {} AND {}", database_.from(*table()),
                                database_.quote(column.name), own.empty() ? kEveryRow : own,
                                extent_of(column, rows)));
}

// Null if the row index has no keys, or others than the target's rows.
const Schema* ClearValues::indexed_version() const {
  const SchemaPtr version =
      stream_->catalog().find(stream_->catalog().table(spec_.schema->table_id).scanned_as);
  return version && !version->key.empty() && version->key_signature() == state_.key ? version.get() : nullptr;
}

bool ClearValues::can_find_by_key(const ClearColumn& column) const {
  return !column.is_key && indexed_version() != nullptr;
}

void ClearValues::each_end(Seq after, const std::function<void(const Event&)>& visit) const {
  const stream::Head head = stream_->log().head();
  stream_->log().each(std::max(after, head.trimmed), head.whole, [&](const Event& event) {
    if (event.label != Label::kDeleted && event.label != Label::kReset) return;
    const Schema& version = stream_->catalog().schema(event.schema);
    if (version.table_id == spec_.schema->table_id && version.key_signature() == state_.key) visit(event);
  });
}

void ClearValues::erase_by_key(const ClearColumn& column, bool takes_deleted, const std::stop_token& stop) {
  sink_.begin();
  KeyedStamps stamps(writer(*indexed_version(), column.name),
                     condition(only_where(column, current_rows()), Extent::kAll), stop);
  const stream::Snapshot snapshot(*stream_);
  snapshot.index().each(spec_.schema->table_id, {}, [&](std::string_view key, const stream::Entry&) {
    stamps.add(key);
    return true;
  });
  if (takes_deleted) {
    each_end(0, [&](const Event& event) {
      if (event.label == Label::kDeleted) stamps.add(event.key);
    });
  }
  stamps.flush();
}

void ClearValues::erase_indexed(const ClearColumn& column, const std::stop_token& stop) {
  erase_by_key(column, false, stop);
}

bool ClearValues::can_erase_own(const ClearColumn& column) const {
  return state_.load >= Load::kHistory || can_find_by_key(column) ||
         !has(only_where(column, current_rows()), Extent::kAll);
}

void ClearValues::erase_own(const ClearColumn& column, const std::stop_token& stop) {
  if (state_.load >= Load::kHistory) {
    erase(only_where(column, fmt::format("{} > 0", kSeq)), Extent::kAll);
    return;
  }
  erase(only_where(column, fmt::format("NOT ({})", current_rows())), Extent::kAll);
  if (can_find_by_key(column)) erase_by_key(column, true, stop);
}

void ClearValues::mark_deleted_rows(Seq after, const std::stop_token& stop) {
  const std::string column(kDeletedAt);
  const std::string is_current = fmt::format("t.{} AND {}", current_rows(), own_rows());
  sink_.begin();
  KeyedStamps stamps(writer(*indexed_version(), column), is_current, stop);
  each_end(after, [&](const Event& event) {
    const Value time = Value::of(Kind::kTimestampTz, event.origin.time);
    if (event.label == Label::kDeleted) {
      stamps.add(event.key, time);
    } else {
      stamps.flush();
      stamp_all(column, time, is_current);
    }
  });
  stamps.flush();
}

}  // namespace tailrace::sinks
