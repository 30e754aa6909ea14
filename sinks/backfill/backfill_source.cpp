#include "sinks/backfill/backfill_source.h"

#include <algorithm>
#include <atomic>
#include <set>
#include <thread>

#include "base/heartbeat.h"
#include "base/text.h"
#include "db/database.h"
#include "db/inheritance.h"
#include "model/row.h"
#include "model/row_id.h"
#include "sinks/backfill/numbered_source.h"
#include "sinks/backfill/transformed_source.h"
#include "stream/index/suspect_keys.h"
#include "stream/index/upgrader.h"

namespace tailrace::sinks {
namespace {

class IndexBackfillSource final : public BackfillSource {
 public:
  IndexBackfillSource(const stream::Snapshot& snapshot, const Schema& schema, std::stop_token stop)
      : index_(snapshot.index()), schema_(schema), upgrader_(snapshot.catalog()), stop_(std::move(stop)) {}

  void each(const VisitRow& visit) override {
    index_.each(schema_.table_id, {},
                [&](std::string_view, const stream::Entry& entry) { return hand_over(entry, visit); });
  }

  void find(std::span<const std::string_view> keys, const VisitRow& visit) override {
    index_.find(schema_.table_id, keys,
                [&](std::size_t, const stream::Entry& entry) { return hand_over(entry, visit); });
  }

 private:
  bool hand_over(const stream::Entry& entry, const VisitRow& visit) {
    check_stop(stop_);
    if (!entry.row().empty()) visit(upgrader_.upgrade(entry.row(), entry.schema, schema_));
    return true;
  }

  const stream::RowIndex& index_;
  const Schema& schema_;
  stream::Upgrader upgrader_;
  std::stop_token stop_;
};

class TableBackfillSource final : public BackfillSource {
 public:
  TableBackfillSource(const Route& route, std::unique_ptr<db::Database> database, const db::TableInfo& table,
                      const Schema& schema)
      : schema_(schema),
        stop_(route.stop),
        rate_(route.source.options.number("scan_rows_per_second", 1e12)),
        page_rows_(static_cast<std::size_t>(std::clamp(rate_, 1.0, 250'000.0))),
        database_(std::move(database)),
        reader_(database_->reader(table, schema)) {}

  void each(const VisitRow& visit) override {
    if (schema_.key.empty()) {
      reader_->read_where({}, [&](std::string_view row) { return hand_over(row, visit); });
      return;
    }
    std::string after;
    for (std::size_t rows = page_rows_; rows == page_rows_;) {
      rows = 0;
      const std::string start = std::exchange(after, {});
      reader_->read_page({.after = start, .limit = page_rows_}, [&](std::string_view row) {
        if (++rows == page_rows_) project_row(row, schema_.key, after);
        return hand_over(row, visit);
      });
    }
  }

  void find(std::span<const std::string_view> keys, const VisitRow& visit) override {
    reader_->read_keys(keys, [&](std::string_view row) { return hand_over(row, visit); });
  }

 private:
  bool hand_over(std::string_view row, const VisitRow& visit) {
    if (rows_ % page_rows_ == 0) {
      const std::chrono::duration<double> due(static_cast<double>(rows_) / rate_);
      pause_for(began_ + std::chrono::duration_cast<Clock::duration>(due) - Clock::now(), stop_);
    }
    ++rows_;
    visit(row);
    return true;
  }

  const Schema& schema_;
  std::stop_token stop_;
  double rate_;
  std::size_t page_rows_;
  Clock::time_point began_ = Clock::now();
  std::uint64_t rows_ = 0;
  std::unique_ptr<db::Database> database_;
  std::unique_ptr<db::TableReader> reader_;
};

class CheckedBackfillSource final : public BackfillSource {
 public:
  CheckedBackfillSource(const Route& route, const Schema& schema, const stream::Snapshot& snapshot,
                        stream::Stream& stream)
      : route_(route),
        source_(from_source(route, schema, snapshot)),
        schema_(schema),
        index_(snapshot.index()),
        stream_(stream) {}

  void each(const VisitRow& visit) override {
    PartitionedHashFile seen(route_.config.state_dir);
    source_->each([&](std::string_view row) {
      if (!admit(row)) return;
      seen.add({.key = key_});
      if (is_wanted()) visit(row);
    });
    PartitionedHashFile indexed(route_.config.state_dir);
    index_.each(schema_.table_id, {}, [&](std::string_view key, const stream::Entry&) {
      check_stop(route_.stop);
      indexed.add({.key = key});
      return true;
    });
    PartitionedHashFile::compare(
        indexed, seen, [&](Label, const PartitionedHashFile::Line& line) { check(line.key, {}); },
        route_.stop);
    flush();
  }

  void find(std::span<const std::string_view> keys, const VisitRow& visit) override {
    std::set<std::string_view> missing(keys.begin(), keys.end());
    source_->find(keys, [&](std::string_view row) {
      if (!admit(row)) return;
      missing.erase(key_);
      if (is_wanted()) visit(row);
    });
    for (const std::string_view key : missing) check(key, {});
    flush();
  }

  void leave_out_newer_rows() override { leaves_out_newer_ = true; }

 private:
  // Of the row that was last admitted.
  [[nodiscard]] bool is_wanted() const { return !leaves_out_newer_ || !is_newer_; }

  bool admit(std::string_view row) {
    key_.clear();
    project_row(row, schema_.key, key_);
    compared_.clear();
    project_row(row, schema_.compared, compared_);
    const std::array<char, 16> hash = fingerprint(compared_);
    return check(key_, {hash.data(), hash.size()});
  }

  // Returns whether the index has the key.
  bool check(std::string_view key, std::string_view hash) {
    constexpr std::size_t kMostUnsaved = 10'000;
    bool is_known = false;
    index_.find(schema_.table_id, {&key, 1}, [&](std::size_t, const stream::Entry& entry) {
      is_newer_ = entry.bytes != hash;
      if (is_newer_) doubted_.emplace(key, entry.bytes);
      return is_known = true;
    });
    if (doubted_.size() >= kMostUnsaved) flush();
    return is_known;
  }

  void flush() { stream::mark_suspect_keys(stream_, schema_.table_id, std::exchange(doubted_, {})); }

  const Route& route_;
  std::unique_ptr<BackfillSource> source_;
  const Schema& schema_;
  const stream::RowIndex& index_;
  stream::Stream& stream_;
  std::map<std::string, std::string> doubted_;
  std::string key_;
  std::string compared_;
  bool is_newer_ = false;
  bool leaves_out_newer_ = false;
};

}  // namespace

std::unique_ptr<BackfillSource> from_checked_source(const Route& route, const Schema& schema,
                                                    const stream::Snapshot& snapshot,
                                                    stream::Stream& stream) {
  return std::make_unique<CheckedBackfillSource>(route, schema, snapshot, stream);
}

std::unique_ptr<BackfillSource> from_index(const stream::Snapshot& snapshot, const Schema& schema,
                                           const std::stop_token& stop) {
  return std::make_unique<IndexBackfillSource>(snapshot, schema, stop);
}

std::unique_ptr<BackfillSource> from_source(const Route& route, const Schema& schema,
                                            const stream::Snapshot& snapshot) {
  std::unique_ptr<db::Database> database = db::connect(route.source, db::Purpose::kSource, route.stop);
  std::optional<db::TableInfo> table = database->find_table(schema.name);
  if (!table)
    throw Error(Fault::kOperatorAction, "the source no longer has the table",
                "restore it, or take it out of the configuration");
  db::adopt_heirs(route.config, route.source, *database, {&*table});
  // A name that was swapped since may now be that of a hidden column.
  const std::optional<stream::SourceTable> known = snapshot.hidden().source_table(schema.name);
  const auto is_same = [](const auto& old, const auto& now) {
    return old.name == now.name && old.number == now.number;
  };
  if (known && known->hides_any() && !std::ranges::equal(known->columns, table->columns, is_same)) {
    throw Error(Fault::kOperatorAction,
                "the table hides a column, and its columns have changed since it was last captured",
                "run `tailrace run`; if it reports a problem with this table, mend that first");
  }
  if (schema.transform.empty())
    return std::make_unique<TableBackfillSource>(route, std::move(database), *table, schema);
  const std::optional<config::Options> options =
      route.config.table_options(route.source.name, schema.name, schema.in_default_space);
  const transform::TransformPlanPtr transform = transform::plan_transform(
      route.source, *database, options.value_or(route.config.table_defaults), *table);
  if (!transform || transform->output.transform != schema.transform)
    throw Error(Fault::kTransient, "the table or its transform has changed just now");
  transform::Evaluator evaluator(transform);
  evaluator.read_references(*database);
  std::unique_ptr<BackfillSource> rows = through_transform(
      std::make_unique<TableBackfillSource>(route, std::move(database), *table, transform->input),
      std::move(evaluator), snapshot);
  if (!is_numbered(schema)) return rows;
  return with_row_numbers(std::move(rows), schema, route.config.state_dir);
}

Sides::Sides(const Route& route, BackfillSource& backfill_source, const Contents& contents,
             const RowNormalizer& normalizer)
    : wanted(route.config.state_dir), found(route.config.state_dir) {
  std::atomic<bool> has_failed = false;
  std::exception_ptr failure;
  const auto read = [&](PartitionedHashFile& hashes, const std::function<void(const VisitRow&)>& each) {
    try {
      RowNormalizer own = normalizer;
      each([&](std::string_view row) {
        if (has_failed.load(std::memory_order_relaxed)) throw Interrupted();
        hashes.add(own.line(row));
      });
    } catch (const std::exception&) {
      if (!has_failed.exchange(true)) failure = std::current_exception();
    }
  };
  const auto each_wanted = [&](const VisitRow& visit) {
    const auto as_stored = contents.as_stored;
    backfill_source.each([&](std::string_view row) { visit(as_stored ? as_stored(row) : row); });
  };
  std::jthread other([&] { read(wanted, each_wanted); });
  read(found, contents.each);
  const Heartbeat::Rest rest;
  other.join();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace tailrace::sinks
