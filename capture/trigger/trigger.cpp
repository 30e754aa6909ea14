// capture = "trigger": our triggers note the keys that change, and each poll reads those rows as they are
// now.

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/log.h"
#include "base/text.h"
#include "capture/key_reports.h"
#include "capture/polling/poll_schedule.h"
#include "capture/setup/warnings.h"
#include "capture/strategy.h"
#include "capture/trigger/ancestor_triggers.h"
#include "capture/trigger/objects.h"
#include "db/offset_table.h"
#include "model/row.h"

namespace tailrace::capture {
namespace {

constexpr std::size_t kEntriesPerPoll = 5000;
constexpr Duration kAskAgainIfLocked(500);
// A purge is a write in the source, and in SQLite takes the one write lock. So it is done seldom if it can
// be.
constexpr std::size_t kEntriesPerPurge = 50'000;
constexpr std::chrono::seconds kPurgeEvery(10);

constexpr std::string_view kOffsetKey = "trigger/purged";
constexpr std::string_view kBookmarkKeys = "trigger/bookmark/";
constexpr std::string_view kGenerationKey = "trigger/generation";

class Trigger final : public Strategy {
 public:
  explicit Trigger(const Context& context)
      : context_(context),
        triggers_(triggers_of(context)),
        ancestors_(context, *triggers_),
        offset_row_(context.database, trigger_owner(context)) {}

  void attach(const std::vector<Table*>& tables) override {
    if (!offset_) {
      if (tables.empty() && !offset_row_.read()) return;
      claim();
    }
    const std::string generation = context_.stream.metadata(kGenerationKey).value_or("");
    std::map<TableName, Watched> watched;
    std::vector<TableName> names;
    for (Table* table : tables) {
      names.push_back(table->plan.name);
      db::Installation installed;
      table->plan.problem = survive(
          context_.database, [&] { installed = triggers_->install(table->plan.info, *table->schema); });
      if (table->plan.problem) continue;
      Watched& each = watched[table->plan.name] = std::move(watched_[table->plan.name]);
      installed.id += generation;
      if (!each.delta || table->attachment != installed.id) each.delta = std::move(installed.delta);
      table->attachment = installed.id;
      each.table = table;
      each.needs_sweep = installed.storage.empty() || table->plan.cascades.needs_sweep;
      check_not_restored(each);
      notice_truncate(*table, installed);
    }
    watched_ = std::move(watched);
    ancestors_.attach(tables, names);
    context_.builder.flush();
    save_warning(context_.stream, "trigger", tables.empty() ? "" : triggers_->warning());
    // A table that is busy loses its triggers in a later round.
    const std::optional<Error> error = survive(context_.database, [&] { triggers_->remove_except(names); });
    if (!error || error->fault() == Fault::kTransient) return;
    if (context_.creates_objects()) throw Error(*error);
    if (has_warned_) return;
    has_warned_ = true;
    log::warn(
        fmt::format("source \"{}\": a table that is not captured has our triggers, so its delta table keeps "
                    "growing\n  hint: {}",
                    context_.source.name, error->hint()));
  }

  bool release() override {
    if (!context_.creates_objects()) return true;
    const bool has_marks = offset_row_.is_readable();
    const std::optional<StreamOffset> offset = has_marks ? offset_row_.read() : std::nullopt;
    if (offset && context_.stream.judge(*offset) == stream::OffsetRelation::kForeign &&
        !may_take_over(context_.stream))
      return false;
    triggers_->remove_except({});
    if (offset) offset_row_.remove();
    // Another user may own it.
    if (has_marks && offset_row_.is_alone())
      static_cast<void>(survive(context_.database, [&] {
        context_.database.execute("DROP TABLE " + db::OffsetRow::table().table);
      }));
    return true;
  }

  Clock::time_point poll() override {
    Clock::time_point soonest = Clock::now() + kPurgeEvery;
    std::vector<Table*> due;
    for (auto& [name, each] : watched_) {
      if (each.table->is_ready() && std::max(next_poll(*each.table), each.locked_until) <= Clock::now())
        due.push_back(each.table);
    }
    const bool ancestors_have_more = ancestors_.poll(due);
    bool has_more = false;
    for (Table* table : due) {
      if (!table->is_ready()) continue;  // An ancestor could not be read.
      Watched& each = watched_.at(table->plan.name);
      if (report_some(each, true) || (ancestors_have_more && !table->plan.cascades.causes.empty())) {
        has_more = true;
      } else if (each.locked_until < Clock::now()) {
        finish_poll(*table, context_.builder);
        sweep_if_due(*table, context_.builder, each.needs_sweep);
      }
    }
    for (auto& [name, each] : watched_) {
      if (!each.table->is_ready()) continue;
      soonest = std::min(soonest, std::max(next_poll(*each.table), each.locked_until));
    }
    const bool is_time = triggers_->commits_in_order()
                             ? Clock::now() >= purged_at_ + kPurgeEvery
                             : !has_more || Clock::now() >= purged_at_ + std::chrono::seconds(1);
    if (is_time || unpurged() >= kEntriesPerPurge) acknowledge();
    return soonest;
  }

  void make_due() override {
    for (auto& [name, each] : watched_) {
      if (each.table->is_wanted()) each.table->demand.apply(DemandEvent::kHurry);
    }
  }

  void catch_up() override {
    while (ancestors_.catch_up()) {
      check_stop(context_.stop);
      if (unpurged() >= kEntriesPerPurge) acknowledge();
    }
    for (auto& [name, each] : watched_) {
      while (each.table->is_ready() && report_some(each, false)) {
        check_stop(context_.stop);
        if (unpurged() >= kEntriesPerPurge) acknowledge();
      }
      if (each.table->is_ready()) each.table->progress.polled_at = wall_clock();
      if (each.table->is_ready() && !each.table->has_fresh_scan())
        sweep_if_due(*each.table, context_.builder, each.needs_sweep);
    }
  }

  void acknowledge() override {
    if (unpurged() == 0 && !is_offset_behind_) return;
    context_.builder.sync();
    for (auto& [name, each] : watched_) {
      if (!each.has_consumed) continue;
      each.has_consumed = false;
      check_not_restored(each);
      context_.builder.batch().set_metadata(bookmark_key(each), "");
    }
    context_.builder.sync();
    triggers_->give_way();
    db::Transaction transaction(context_.database);
    for (auto& [name, each] : watched_) each.delta->purge();
    ancestors_.purge();
    move_offset();
    transaction.commit();
    record_offset();
    unpurged_ = 0;
    is_offset_behind_ = false;
    purged_at_ = Clock::now();
  }

  // Only the mark would show that the source was restored to before a cascade that this scan has found.
  void after_scan(Table& table) override {
    if (!table.plan.cascades.causes.empty()) is_offset_behind_ = true;
  }

 private:
  struct Watched {
    Table* table = nullptr;
    std::unique_ptr<db::DeltaTable> delta;
    bool needs_sweep = false;  // Truncates or cascades change it unseen.
    bool has_consumed = false;
    Clock::time_point locked_until;
  };

  [[nodiscard]] std::size_t unpurged() const { return unpurged_ + ancestors_.unpurged(); }

  void notice_truncate(Table& table, const db::Installation& installed) {
    const std::string entry_key = fmt::format("trigger/storage/{}", table.schema->table_id);
    const std::string before = context_.stream.metadata(entry_key).value_or("");
    const std::string triggers = digest(installed.id);
    if (before == triggers + installed.storage) return;
    if (before.starts_with(triggers)) table.request_rescan(context_.builder, Deletes::kTrusted);
    context_.builder.batch().set_metadata(entry_key, triggers + installed.storage);
  }

  // The mark says how far the stream had come at the last purge.
  void claim() {
    if (!offset_row_.read()) triggers_->give_way();
    offset_ = offset_row_.read_or_create(context_.stream.offset(0));
    const stream::OffsetRelation standing = context_.stream.judge(*offset_);
    if (standing == stream::OffsetRelation::kForeign && !may_take_over(context_.stream))
      throw held_by_another_folder("its triggers");
    // Otherwise the state folder or the source was restored from a backup.
    if (standing != stream::OffsetRelation::kOurs ||
        offset_->seq < parse_number<Seq>(context_.stream.metadata(kOffsetKey).value_or(""))) {
      start_afresh();
      move_offset();
      record_offset();
    }
  }

  // Has every table scanned.
  void start_afresh() {
    if (context_.creates_objects()) {
      triggers_->remove_except({});
      return;
    }
    context_.builder.sync();
    std::map<std::string, std::string> entries = {{std::string(kGenerationKey), random_id()}};
    context_.stream.each_metadata(kBookmarkKeys, [&](std::string_view table, std::string_view) {
      entries[fmt::format("{}{}", kBookmarkKeys, table)].clear();
      return true;
    });
    context_.stream.save_metadata(entries);
  }

  static std::string bookmark_key(const Watched& each) {
    return fmt::format("{}{}", kBookmarkKeys, each.table->schema->table_id);
  }

  void check_not_restored(const Watched& each) {
    if (!each.delta->has_lost(context_.stream.metadata(bookmark_key(each)).value_or(""))) return;
    start_afresh();
    throw Error(Fault::kTransient, "the database has gone back to an earlier state");
  }

  void record_offset() {
    context_.stream.save_metadata(kOffsetKey, std::to_string(offset_.value_or(StreamOffset{}).seq));
  }

  void move_offset() {
    const StreamOffset now = context_.stream.offset(context_.stream.log().head().whole);
    offset_row_.move(offset_.value_or(now), now);
    offset_ = now;
  }

  // Returns whether more entries may be waiting.
  bool report_some(Watched& each, bool avoids_locks) {
    Table& table = *each.table;
    const auto must_wait = [&] {
      if (!avoids_locks || !context_.database.is_locked(table.plan.info)) return false;
      each.locked_until = Clock::now() + kAskAgainIfLocked;
      return true;
    };
    try {
      if (triggers_->shares_locks() && must_wait()) return false;
      const std::vector<std::string> entries = each.delta->peek(kEntriesPerPoll);
      if (entries.empty()) {
        table.recover();
        return false;
      }
      if (!triggers_->shares_locks() && must_wait()) return false;
      const std::size_t done = report_keys(context_, table, entries);
      if (std::ranges::any_of(std::span(entries).first(done),
                              [](const std::string& key) { return row_has(key, Kind::kNull); })) {
        table.request_rescan(context_.builder, Deletes::kGuarded);
      }
      each.delta->consume(done);
      each.has_consumed = true;
      context_.builder.batch().set_metadata(bookmark_key(each), each.delta->bookmark());
      context_.builder.flush();
      unpurged_ += done;
      table.recover();
      return done < entries.size() || done == kEntriesPerPoll;
    } catch (const Error& error) {
      table.fail(error);
      return false;
    }
  }

  const Context& context_;

  std::unique_ptr<db::Triggers> triggers_;
  AncestorTriggers ancestors_;
  db::OffsetRow offset_row_;
  std::optional<StreamOffset> offset_;
  std::map<TableName, Watched> watched_;
  std::size_t unpurged_ = 0;
  bool is_offset_behind_ = false;
  bool has_warned_ = false;
  Clock::time_point purged_at_ = Clock::now();
};

}  // namespace

StrategyKind trigger_strategy() {
  return {.spec = {.name = "trigger",
                   .engines = db::engine_names(&db::Roles::triggering),
                   .options = with_poll_schedule({sweep_option()})},
          .check = check_triggers,
          .open = [](const Context& context) -> std::unique_ptr<Strategy> {
            return std::make_unique<Trigger>(context);
          },
          .set_up = set_up_triggers,
          .tear_down = tear_down_triggers};
}

}  // namespace tailrace::capture
