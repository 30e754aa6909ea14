// capture = "trigger": our triggers note the keys that change, and each poll reads those rows as they are
// now.

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <unordered_set>

#include "capture/strategy.h"
#include "db/marks.h"
#include "model/text.h"

namespace tailrace::capture {
namespace {

constexpr std::chrono::seconds kDefaultEvery(1);
constexpr std::size_t kEntriesPerPoll = 5000;
constexpr std::size_t kBytesPerPoll = std::size_t{4} << 20U;
// A purge is a write in the source, and in SQLite takes the one write lock. So it is done seldom.
constexpr std::size_t kEntriesPerPurge = 50'000;
constexpr std::chrono::seconds kPurgeEvery(10);

constexpr std::string_view kMarkNote = "trigger/purged";

class Trigger final : public Strategy {
 public:
  explicit Trigger(const Context& context)
      : context_(context),
        owner_(fmt::format("source/{}/{}", context.site.config.name, context.site.source.name)),
        triggers_(context.site.database.triggers(owner_)),
        mark_row_(context.site.database, owner_) {}

  void attach(const std::vector<Table*>& tables) override {
    if (!mark_) {
      if (tables.empty() && !mark_row_.read()) return;
      claim();
    }
    std::map<TableName, Watched> watched;
    std::vector<TableName> names;
    for (Table* table : tables) {
      Watched& each = watched[table->plan.name] = std::move(watched_[table->plan.name]);
      std::unique_ptr<db::DeltaTable> delta = triggers_->install(table->plan.info, *table->schema);
      table->attachment = delta->installation();
      if (!each.delta || each.delta->installation() != table->attachment) each.delta = std::move(delta);
      each.table = table;
      check_not_restored(each);
      names.push_back(table->plan.name);
    }
    watched_ = std::move(watched);
    triggers_->remove_except(names);
  }

  void release() override {
    const std::optional<Mark> mark = mark_row_.read();
    if (mark && context_.stream.judge(*mark) == stream::Standing::kForeign) return;
    triggers_->remove_except({});
    mark_row_.remove();
  }

  Clock::time_point poll() override {
    Clock::time_point soonest = Clock::now() + (unpurged_ > 0 ? kPurgeEvery : kForever);
    for (auto& [name, each] : watched_) {
      if (!each.table->is_ready()) continue;
      if (Clock::now() >= each.due && !report_some(each)) {
        each.due = Clock::now() + each.table->plan.options.duration("every", kDefaultEvery);
      }
      soonest = std::min(soonest, each.due);
    }
    if (unpurged_ >= kEntriesPerPurge || (unpurged_ > 0 && Clock::now() >= purged_at_ + kPurgeEvery)) {
      context_.outbox.sync();
      acknowledge();
    }
    return soonest;
  }

  void catch_up() override {
    for (auto& [name, each] : watched_) {
      while (each.table->is_ready() && report_some(each)) check_stop(context_.site.stop);
    }
  }

  void acknowledge() override {
    if (unpurged_ == 0) return;
    for (auto& [name, each] : watched_) {
      check_not_restored(each);
      context_.outbox.batch().note(bookmark_note(each), "");
    }
    context_.outbox.sync();
    db::Transaction transaction(context_.site.database);
    for (auto& [name, each] : watched_) each.delta->purge();
    move_mark();
    transaction.commit();
    note_mark();
    unpurged_ = 0;
    purged_at_ = Clock::now();
  }

 private:
  struct Watched {
    Table* table = nullptr;
    std::unique_ptr<db::DeltaTable> delta;
    Clock::time_point due;
  };

  // The mark says how far the stream had come at the last purge.
  void claim() {
    mark_ = mark_row_.read_or_create(context_.stream.mark(0));
    const stream::Standing standing = context_.stream.judge(*mark_);
    if (standing == stream::Standing::kForeign) {
      throw Error(
          Fault::kNeedsPerson, "its triggers belong to another state folder",
          fmt::format(
              "restore that folder, or give this pipeline its own name = \"...\". To take them over, run: {}",
              mark_row_.removal()));
    }
    // Either the state folder or the source was restored from a backup. New triggers cause a scan.
    if (standing == stream::Standing::kAhead ||
        mark_->seq < parse_number<Seq>(context_.stream.note(kMarkNote).value_or(""))) {
      triggers_->remove_except({});
      move_mark();
      note_mark();
    }
  }

  static std::string bookmark_note(const Watched& each) {
    return fmt::format("trigger/bookmark/{}", each.table->schema->table_id);
  }

  void check_not_restored(const Watched& each) {
    if (!each.delta->has_lost(context_.stream.note(bookmark_note(each)).value_or(""))) return;
    triggers_->remove_except({});
    throw Error(Fault::kPassing, "the database has gone back to an earlier state");
  }

  void note_mark() { context_.stream.save_note(kMarkNote, std::to_string(mark_.value_or(Mark{}).seq)); }

  void move_mark() {
    const Mark now = context_.stream.mark(context_.stream.log().head().whole);
    mark_row_.move(mark_.value_or(now), now);
    mark_ = now;
  }

  // Returns whether more entries may be waiting.
  bool report_some(Watched& each) {
    try {
      const std::vector<std::string> entries = each.delta->peek(kEntriesPerPoll);
      const std::size_t done = entries.empty() ? 0 : report_rows(*each.table, entries);
      each.delta->consume(done);
      if (done > 0) context_.outbox.batch().note(bookmark_note(each), each.delta->bookmark());
      context_.outbox.flush();
      unpurged_ += done;
      if (!each.table->progress.scanning && done > 0) each.table->trouble.reset();
      return done < entries.size() || done == kEntriesPerPoll;
    } catch (const Error& error) {
      each.table->fail(error);
      return false;
    }
  }

  // Reports the rows under a first part of `entries`, and returns how long that part is.
  std::size_t report_rows(const Table& table, const std::vector<std::string>& entries) {
    std::vector<std::string_view> keys;
    std::vector<std::size_t> entry_of;
    std::unordered_set<std::string_view> seen;
    for (std::size_t at = 0; at < entries.size(); ++at) {
      if (!seen.insert(entries[at]).second) continue;
      keys.emplace_back(entries[at]);
      entry_of.push_back(at);
    }
    entry_of.push_back(entries.size());

    const SchemaId schema = table.schema->id;
    ReportBatch batch;
    batch.origin({.time = wall_clock()});
    std::size_t next = 0;
    std::size_t end = keys.size();
    std::string key;
    context_.site.database.reader(table.plan.info, *table.schema)
        ->read_keys(keys, [&](std::size_t at, std::string_view row) {
          if (at < next) throw table.repeated_key(table.schema->describe_key(keys[at]));
          if (batch.weight() >= kBytesPerPoll) {
            end = at;
            return false;
          }
          for (; next < at; ++next) batch.gone(schema, keys[next]);
          table.key_of(row, key);
          // The source's collation may find 'A' under the key 'a', which to us is another key.
          if (key != keys[at]) batch.gone(schema, keys[at]);
          if (key == keys[at] || !seen.contains(key)) batch.row(schema, key, row);
          ++next;
          return true;
        });
    for (; next < end; ++next) batch.gone(schema, keys[next]);
    context_.outbox.batch().append(batch);
    return entry_of[end];
  }

  const Context& context_;
  std::string owner_;
  std::unique_ptr<db::Triggers> triggers_;
  db::MarkRow mark_row_;
  std::optional<Mark> mark_;
  std::map<TableName, Watched> watched_;
  std::size_t unpurged_ = 0;
  Clock::time_point purged_at_ = Clock::now();
};

void check(const Site& site, const std::vector<Plan*>& plans) {
  for (Plan* plan : plans) {
    if (plan->info.kind == db::TableKind::kView) {
      plan->problem = plan->options.error("capture", "only a real table can have our triggers",
                                          R"(use capture = "compare")");
    }
  }
  site.database.check_writable(db::MarkRow::table(), false);
}

}  // namespace

StrategyKind trigger_strategy() {
  return {.spec = {.name = "trigger",
                   .engines = {"sqlite"},
                   .options = {{"every", config::OptionType::kDuration}}},
          .check = check,
          .open = [](const Context& context) -> std::unique_ptr<Strategy> {
            return std::make_unique<Trigger>(context);
          }};
}

}  // namespace tailrace::capture
