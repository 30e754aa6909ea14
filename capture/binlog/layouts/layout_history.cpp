#include "capture/binlog/layouts/layout_history.h"

#include <algorithm>

#include "base/tagged.h"
#include "base/text.h"
#include "capture/binlog/layouts/replay.h"
#include "db/mysql/client/errors.h"

namespace tailrace::capture::binlog {
namespace {

constexpr std::string_view kLayoutPrefix = "binlog/layout/";

using StoredLayout = std::pair<TableName, Layout>;

}  // namespace

LayoutHistory::LayoutHistory(db::mysql::Mysql& database, stream::Stream& stream, ReadAhead read_ahead)
    : database_(database), stream_(stream), read_ahead_(std::move(read_ahead)) {
  stream.each_metadata(kLayoutPrefix, [&](std::string_view key, std::string_view value) {
    if (value.empty()) {
      emptied_[std::string(kLayoutPrefix).append(key)] = "";
    } else {
      layouts_.insert(decode_record<StoredLayout>(value));
    }
    return true;
  });
}

void LayoutHistory::watch(const std::vector<Table*>& tables) {
  if (!emptied_.empty()) stream_.save_metadata(std::exchange(emptied_, {}));
  const std::map<TableName, Watched> before = std::exchange(watched_, {});
  for (const Table* table : tables) {
    watched_[table->plan.name] = {digest_of(table->plan.info), table->plan.hides_columns()};
    for (const Cause& cause : table->plan.cascades.causes) watched_.try_emplace(cause.table);
  }
  spaces_.clear();
  std::set<TableName> unread;
  for (const auto& [name, watched] : watched_) {
    spaces_.insert(name.space);
    const auto earlier = before.find(name);
    const bool is_new = earlier == before.end() || earlier->second.definition != watched.definition;
    if (is_new || (!layouts_[name].is_complete() && !awaits_reading(name))) unread.insert(name);
  }
  if (!unread.empty()) read_catalog(unread);
  forget_oldest_unwatched();
}

// The catalog's times are whole seconds, so they would not show an ALTER in the second of a table's last one.
// A first reading waits that second out, if the layout is going to be used.
void LayoutHistory::read_catalog(const std::set<TableName>& tables) {
  constexpr Duration kAskEvery(50);
  const std::int64_t now = server_time(database_);
  CatalogReading reading = CatalogReading::take(database_, tables);
  const bool is_too_early = std::ranges::any_of(reading.layouts, [&](const auto& each) {
    return each.second.changed_at == now && layouts_[each.first].changed_at == 0;
  });
  if (is_too_early && database_.query("SELECT @@global.binlog_row_metadata").at(0).at(0) != "FULL") {
    const Clock::time_point give_up_at = Clock::now() + std::chrono::seconds(1);
    while (server_time(database_) == now && Clock::now() < give_up_at)
      pause_for(kAskEvery, database_.connection().stop());
    reading = CatalogReading::take(database_, tables);
  }
  readings_.push_back(std::move(reading));
}

void LayoutHistory::forget_oldest_unwatched() {
  constexpr std::size_t kMostUnwatched = 100;
  std::multimap<std::int64_t, TableName> by_age;
  for (const auto& [name, layout] : layouts_) {
    if (!watched_.contains(name)) by_age.emplace(layout.is_known() ? layout.changed_at : 0, name);
  }
  for (; by_age.size() > kMostUnwatched; by_age.erase(by_age.begin())) {
    const TableName& name = by_age.begin()->second;
    if (layouts_.at(name).is_known()) unsaved_.insert(name);
    layouts_.erase(name);
  }
}

bool LayoutHistory::awaits_reading(const TableName& table) const {
  return std::ranges::any_of(readings_,
                             [&](const CatalogReading& reading) { return reading.layouts.contains(table); });
}

void LayoutHistory::change_server() {
  const std::int64_t now = server_time(database_);
  for (auto& [name, layout] : layouts_) {
    layout.changed_at = now;
    layout.confirmed_id = {};
    unsaved_.insert(name);
  }
}

// A reading that is no newer than the layout may have been taken while a logged statement was not yet
// visible.
void LayoutHistory::pass(const db::mysql::FilePosition& at) {
  for (; !readings_.empty() && !(at < readings_.front().until); readings_.pop_front()) {
    for (auto& [name, shown] : readings_.front().layouts) {
      const Layout& layout = layouts_[name];
      if (!layout.is_complete() || layout.refused_id != LoggedTableId() ||
          shown.changed_at > layout.changed_at)
        adopt(name, std::move(shown));
    }
  }
}

void LayoutHistory::adopt(const TableName& table, Layout shown) {
  layouts_[table] = std::move(shown);
  unsaved_.insert(table);
  ++revision_;
}

void LayoutHistory::follow(const LogEvent& query_event, const db::mysql::FilePosition& at) {
  pass(at);
  for (Ddl& part : ddl_of(query_event, database_.is_mariadb())) {
    const Ddl ddl = resolved(std::move(part), database_);
    if (!spaces_.contains(ddl.table.space) && !layouts_.contains(ddl.table) && !layouts_.contains(ddl.from))
      continue;
    for (CatalogReading& reading : readings_) {
      if (!(at < reading.from))
        std::erase_if(reading.layouts, [&](const auto& each) { return ddl.concerns(each.first); });
    }
    for (const auto& [name, layout] : layouts_) {
      if (ddl.concerns(name) && layout.is_known()) unsaved_.insert(name);
    }
    replay(ddl, layouts_);
    if (!ddl.table.table.empty() && layouts_.at(ddl.table).is_known()) unsaved_.insert(ddl.table);
    ++revision_;
  }
}

bool LayoutHistory::complete(const TableName& table, const MapOrigin& origin,
                             std::vector<LoggedColumn>& columns) {
  if (!is_confirmed(table, origin)) return false;
  Layout& layout = layouts_.at(table);
  const LoggedTableId id{origin.at.file, origin.table_id};
  if (!layout.complete(columns) ||
      !may_have_unlisted(table, std::span(columns).subspan(layout.columns.size()))) {
    layout.refused_id = id;
    if (!awaits_reading(table)) read_catalog({table});
    return false;
  }
  if (layout.confirmed_id != id) unsaved_.insert(table);
  layout.confirmed_id = id;
  return true;
}

bool LayoutHistory::is_confirmed(const TableName& table, const MapOrigin& origin) {
  using enum Confirmation::Verdict;
  Layout& layout = layouts_[table];
  const LoggedTableId id{origin.at.file, origin.table_id};
  if (layout.refused_id == id) return false;
  if (layout.confirmed_id == id) return true;
  // A new id that no statement explains may come from a flush of the server's caches, or from DDL that was
  // not logged. A later statement can have wiped out the trace of that, and hidden values are not staked on
  // it.
  const bool needs_proof = layout.confirmed_id.file == id.file && watched_[table].hides_columns;
  if (!needs_proof && layout.is_complete() && origin.at < layout.confirmed_until) return true;
  Confirmation confirmation = Confirmation::of(table, layout, origin, database_, read_ahead_);
  const Confirmation::Verdict verdict = confirmation.verdict;
  if (verdict == kReplaced) adopt(table, confirmation.reading.layouts.at(table));
  if (verdict == kReplaced || verdict == kConfirmed || (verdict != kRefuted && !needs_proof)) {
    if (verdict != kNoTrace) layout.confirmed_until = confirmation.reading.from;
    return true;
  }
  layout.refused_id = id;
  if (!awaits_reading(table)) readings_.push_back(std::move(confirmation.reading));
  return false;
}

// Whether these columns can follow the last one that the catalog lists. MariaDB keeps a hash there for each
// long unique index, and the catalog lists no column on which our user has no grant.
bool LayoutHistory::may_have_unlisted(const TableName& table, std::span<const LoggedColumn> columns) {
  const auto is_hash = [&](const LoggedColumn& column) {
    return database_.is_mariadb() && column.type == ColumnType::kLongLong;
  };
  if (std::ranges::all_of(columns, is_hash)) return true;
  const std::optional<Error> error = survive(
      database_, [&] { database_.query("SELECT * FROM " + database_.quote_table(table) + " LIMIT 0"); });
  constexpr unsigned kTableDenied = 1142;
  constexpr unsigned kColumnDenied = 1143;
  return error && (db::mysql::has_code(*error, kTableDenied) || db::mysql::has_code(*error, kColumnDenied));
}

void LayoutHistory::save_changes(BatchBuilder& builder) {
  for (const TableName& name : std::exchange(unsaved_, {})) {
    const auto found = layouts_.find(name);
    const bool is_known = found != layouts_.end() && found->second.is_known();
    builder.batch().set_metadata(std::string(kLayoutPrefix) + digest(encode_record(name)),
                                 is_known ? encode_record(StoredLayout(*found)) : "");
  }
}

}  // namespace tailrace::capture::binlog
