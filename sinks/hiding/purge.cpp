#include "sinks/hiding/purge.h"

#include <fmt/core.h>

#include <algorithm>

#include "sinks/hiding/clear_values.h"
#include "sinks/hiding/out_of_reach.h"
#include "sinks/hiding/views_on_copies.h"

namespace tailrace::sinks {
namespace {

class SinkPurge {
 public:
  SinkPurge(const Route& route, const stream::Stream& stream, const Schema& newest,
            const TracedColumn& traced, PurgeMode mode)
      : route_(route),
        stream_(stream),
        newest_(newest),
        traced_(traced),
        mode_(mode),
        sink_(connect(route, Intent::kCheck)) {}

  Holdings run() {
    const std::optional<StreamOffset> offset = sink_->peek();
    if (!offset) return {};
    if (sql() != nullptr) check_offset(*offset, &stream_);
    if (mode_.applies && sql() != nullptr) {
      sink_ = connect(route_, Intent::kLoad);
      offset_ = sink_->open(*offset);
    }
    const std::set<TableName> names = possible_targets();
    for (const Schema& shard : shards()) {
      for (const TableName& name : names) visit({.schema = &shard, .target = name, .is_ours = true});
    }
    return std::move(found_);
  }

 private:
  // Null if its targets are out of our reach.
  SqlSink* sql() { return capability<SqlSink>(*sink_); }

  // A metadata entry has only a digest of its target's name, and the configuration may no longer tell it.
  std::set<TableName> possible_targets() {
    const config::Options options =
        route_.config.table_options(route_.source.name, newest_.name, newest_.in_default_space)
            .value_or(route_.config.table_defaults);
    std::set<TableName> names = {sink_->target(newest_, options)};
    if (sql() == nullptr) return names;
    for (const db::ListedTable& table : sql()->database().list_tables()) {
      names.insert(table.name);
      if (table.in_default_space) names.insert({.table = table.name.table});
    }
    return names;
  }

  // The newest version once for each origin that its rows have had.
  [[nodiscard]] std::vector<Schema> shards() const {
    std::vector<Schema> shards = {newest_};
    for (const SchemaPtr& version : stream_.hidden().versions(newest_.table_id)) {
      if (std::ranges::count(shards, version->shard, &Schema::shard) > 0) continue;
      Schema& shard = shards.emplace_back(newest_);
      shard.shard = version->shard;
      if (!shard.shard.empty()) shard.columns.push_back(version->columns.back());
    }
    return shards;
  }

  void visit(TargetSpec spec) {
    const TargetState state = TargetState::of(*sink_, spec);
    if (state.table != newest_.table_id && state.table_name != newest_.name.text()) return;
    spec.load = state.load;
    if (state.table == newest_.table_id) spec.lineage = state.lineage;
    if (sql() == nullptr) {
      std::ranges::copy(out_of_reach(route_, *sink_, spec, traced_, &stream_),
                        std::back_inserter(found_.out_of_reach));
      return;
    }
    try {
      purge_target(spec);
    } catch (const Error& error) {
      if (error.fault() == Fault::kTransient) throw error.within("target " + spec.target.text());
      found_.failures.push_back(error.within("target " + spec.target.text()));
      if (offset_) sink_->discard();
    }
  }

  void purge_target(const TargetSpec& spec) {
    ClearValues values(*sql(), spec, &stream_);
    HidingProgress hiding(*sink_, spec);
    if (values.table() == nullptr) return;
    const std::vector<ViewsOnCopy> on_copies =
        find_views_on_copies(sql()->database(), *values.table(), values.names().in_target(newest_));
    std::vector<ViewsOnCopy> moves;
    std::vector<ClearColumn> columns;
    const std::size_t first = found_.targets.size();
    const bool spares_rows = may_have_foreign_rows(route_, spec);
    for (const ClearColumn& column : values.find(traced_, hiding.find(traced_))) {
      const std::uint64_t count = mode_.views_only ? 0 : values.count(column, Extent::kAll);
      if (spares_rows && count > 0 && !values.can_erase_own(column)) throw cannot_tell_rows(column);
      found_.targets.push_back({spec.target, column.name, count, spares_rows && count > 0, column.is_key});
      if (const auto read = std::ranges::find(on_copies, column.name, &ViewsOnCopy::copy);
          read != on_copies.end())
        found_.targets.back().views = moves.emplace_back(*read).views;
      if (column.id != 0) found_.ids.insert(column.id);
      if (count > 0) columns.push_back(column);
    }
    if (!offset_) return;
    if (!mode_.views_only) erase(spec, values, columns, hiding);
    if (spares_rows) report_spared(values, columns, std::span(found_.targets).subspan(first));
    for (const ViewsOnCopy& each : moves) {
      db::Database& database = sql()->database();
      if (const std::optional<db::TableInfo> table = database.find_table(spec.target))
        database.move_dependents(*table, each.copy, each.original);
    }
  }

  void erase(const TargetSpec& spec, ClearValues& values, const std::vector<ClearColumn>& columns,
             HidingProgress& hiding) {
    for (const ClearColumn& column : columns) values.allow_null(column);
    for (const ClearColumn& column : columns) {
      may_have_foreign_rows(route_, spec) ? values.erase_own(column, route_.stop)
                                          : values.erase(column, Extent::kAll);
    }
    if (std::ranges::any_of(columns, [&](const ClearColumn& each) { return needs_backfill(each); })) {
      TargetState state = values.state();
      state.apply(TargetTransition::kMissedEvents);
      state.save(*sink_, TargetState::name_for(spec));
    }
    if (!traced_.ids.empty()) hiding.set(traced_, {});
    if (offset_) sink_->flush(*offset_);
  }

  void report_spared(const ClearValues& values, const std::vector<ClearColumn>& columns,
                     std::span<Holdings::InTarget> listed) {
    for (const ClearColumn& column : columns) {
      Holdings::InTarget& entry = *std::ranges::find(listed, column.name, &Holdings::InTarget::column);
      const std::uint64_t spared = values.count(column, Extent::kAll);
      entry.values -= std::min(entry.values, spared);
      entry.spares_rows = false;
      if (spared == 0) continue;
      found_.out_of_reach.push_back(
          fmt::format(R"({} value(s) of column "{}" in target {}, in rows that others may have written)",
                      spared, column.name, entry.target.text()));
    }
  }

  static Error cannot_tell_rows(const ClearColumn& column) {
    return {Fault::kOperatorAction,
            fmt::format(R"(column "{}" is left as it is: the sink has on_existing = "keep", and no key is )"
                        "left that tells Tailrace's rows from those of others",
                        column.name),
            "erase the values yourself, and purge again; or rename the target, and it is filled anew"};
  }

  // Whether no event would bring back what the target is still meant to have: masked values that could not
  // be told from clear ones, or the values of a table that returns to the configuration.
  [[nodiscard]] bool needs_backfill(const ClearColumn& column) const {
    if (column.is_rewritten) return !column.is_current && !column.clear_rows;
    return stream_.catalog().newest(newest_.name)->column(column.id) != nullptr;
  }

  const Route& route_;
  const stream::Stream& stream_;
  const Schema& newest_;
  const TracedColumn& traced_;
  PurgeMode mode_;
  std::unique_ptr<Sink> sink_;
  std::optional<StreamOffset> offset_;  // Set if the mode applies.
  Holdings found_;
};

}  // namespace

Holdings purge_sink(const Route& route, const stream::Stream& stream, const Schema& newest,
                    const TracedColumn& traced, PurgeMode mode) {
  return SinkPurge(route, stream, newest, traced, mode).run();
}

}  // namespace tailrace::sinks
