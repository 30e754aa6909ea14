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

constexpr std::string_view kMarkNote = "trigger/purged";
constexpr std::string_view kBookmarkNotes = "trigger/bookmark/";
constexpr std::string_view kGenerationNote = "trigger/generation";

class Trigger final : public Strategy {
 public:
  explicit Trigger(const Context& context)
      : context_(context),
        triggers_(triggers_of(context.site)),
        ancestors_(context, *triggers_),
        mark_row_(context.site.database, trigger_owner(context.site)) {}

  void attach(const std::vector<Table*>& tables) override {
    if (!mark_) {
      if (tables.empty() && !mark_row_.read()) return;
      claim();
    }
    const std::string generation = context_.stream.note(kGenerationNote).value_or("");
    std::map<TableName, Watched> watched;
    std::vector<TableName> names;
    for (Table* table : tables) {
      names.push_back(table->plan.name);
      db::Installation installed;
      table->plan.problem = survive(
          context_.site.database, [&] { installed = triggers_->install(table->plan.info, *table->schema); });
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
    context_.outbox.flush();
    save_warning(context_.stream, "trigger", tables.empty() ? "" : triggers_->warning());
    // A table that is busy loses its triggers in a later round.
    const std::optional<Error> error =
        survive(context_.site.database, [&] { triggers_->remove_except(names); });
    if (!error || error->fault() == Fault::kPassing) return;
    if (context_.site.creates_objects()) throw Error(*error);
    if (std::exchange(has_warned_, true)) return;
    log::warn(
        fmt::format("source \"{}\": a table that is not captured has our triggers, so its delta table keeps "
                    "growing\n  hint: {}",
                    context_.site.source.name, error->hint()));
  }

  bool release() override {
    if (!context_.site.creates_objects()) return true;
    const bool has_marks = mark_row_.is_readable();
    const std::optional<Mark> mark = has_marks ? mark_row_.read() : std::nullopt;
    if (mark && context_.stream.judge(*mark) == stream::Standing::kForeign && !may_take_over(context_.stream))
      return false;
    triggers_->remove_except({});
    if (mark) mark_row_.remove();
    // Another user may own it.
    if (has_marks && mark_row_.is_alone())
      static_cast<void>(survive(context_.site.database, [&] {
        context_.site.database.execute("DROP TABLE " + db::MarkRow::table().table);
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
        note_poll(*table, context_.outbox);
        sweep_if_due(*table, context_.outbox, each.needs_sweep);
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

  void hurry() override {
    for (auto& [name, each] : watched_) each.table->is_asked = each.table->is_asked || each.table->is_wanted;
  }

  void catch_up() override {
    while (ancestors_.catch_up()) {
      check_stop(context_.site.stop);
      if (unpurged() >= kEntriesPerPurge) acknowledge();
    }
    for (auto& [name, each] : watched_) {
      while (each.table->is_ready() && report_some(each, false)) {
        check_stop(context_.site.stop);
        if (unpurged() >= kEntriesPerPurge) acknowledge();
      }
      if (each.table->is_ready()) each.table->progress.polled_at = wall_clock();
      if (each.table->is_ready() && !each.table->scanned_from_start)
        sweep_if_due(*each.table, context_.outbox, each.needs_sweep);
    }
  }

  void acknowledge() override {
    if (unpurged() == 0 && !is_mark_behind_) return;
    context_.outbox.sync();
    for (auto& [name, each] : watched_) {
      if (!std::exchange(each.has_consumed, false)) continue;
      check_not_restored(each);
      context_.outbox.batch().note(bookmark_note(each), "");
    }
    context_.outbox.sync();
    triggers_->give_way();
    db::Transaction transaction(context_.site.database);
    for (auto& [name, each] : watched_) each.delta->purge();
    ancestors_.purge();
    move_mark();
    transaction.commit();
    note_mark();
    unpurged_ = 0;
    is_mark_behind_ = false;
    purged_at_ = Clock::now();
  }

  // Only the mark would show that the source was restored to before a cascade that this scan has found.
  bool scan(const Context& context, Table& table) override {
    const bool went_on = Strategy::scan(context, table);
    if (!table.progress.scanning && !table.plan.cascades.causes.empty()) is_mark_behind_ = true;
    return went_on;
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
    const std::string note = fmt::format("trigger/storage/{}", table.schema->table_id);
    const std::string before = context_.stream.note(note).value_or("");
    const std::string triggers = digest(installed.id);
    if (before == triggers + installed.storage) return;
    if (before.starts_with(triggers)) table.owe_scan(context_.outbox, Deletes::kTrusted);
    context_.outbox.batch().note(note, triggers + installed.storage);
  }

  // The mark says how far the stream had come at the last purge.
  void claim() {
    if (!mark_row_.read()) triggers_->give_way();
    mark_ = mark_row_.read_or_create(context_.stream.mark(0));
    const stream::Standing standing = context_.stream.judge(*mark_);
    if (standing == stream::Standing::kForeign && !may_take_over(context_.stream))
      throw held_by_another_folder("its triggers");
    // Otherwise the state folder or the source was restored from a backup.
    if (standing != stream::Standing::kOurs ||
        mark_->seq < parse_number<Seq>(context_.stream.note(kMarkNote).value_or(""))) {
      start_afresh();
      move_mark();
      note_mark();
    }
  }

  // Has every table scanned.
  void start_afresh() {
    if (context_.site.creates_objects()) {
      triggers_->remove_except({});
      return;
    }
    context_.outbox.sync();
    std::map<std::string, std::string> notes = {{std::string(kGenerationNote), random_id()}};
    context_.stream.each_note(kBookmarkNotes, [&](std::string_view table, std::string_view) {
      notes[fmt::format("{}{}", kBookmarkNotes, table)].clear();
      return true;
    });
    context_.stream.save_notes(notes);
  }

  static std::string bookmark_note(const Watched& each) {
    return fmt::format("{}{}", kBookmarkNotes, each.table->schema->table_id);
  }

  void check_not_restored(const Watched& each) {
    if (!each.delta->has_lost(context_.stream.note(bookmark_note(each)).value_or(""))) return;
    start_afresh();
    throw Error(Fault::kPassing, "the database has gone back to an earlier state");
  }

  void note_mark() { context_.stream.save_note(kMarkNote, std::to_string(mark_.value_or(Mark{}).seq)); }

  void move_mark() {
    const Mark now = context_.stream.mark(context_.stream.log().head().whole);
    mark_row_.move(mark_.value_or(now), now);
    mark_ = now;
  }

  // Returns whether more entries may be waiting.
  bool report_some(Watched& each, bool avoids_locks) {
    Table& table = *each.table;
    const auto must_wait = [&] {
      if (!avoids_locks || !context_.site.database.is_locked(table.plan.info)) return false;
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
        table.owe_scan(context_.outbox, Deletes::kGuarded);
      }
      each.delta->consume(done);
      each.has_consumed = true;
      context_.outbox.batch().note(bookmark_note(each), each.delta->bookmark());
      context_.outbox.flush();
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
  db::MarkRow mark_row_;
  std::optional<Mark> mark_;
  std::map<TableName, Watched> watched_;
  std::size_t unpurged_ = 0;
  bool is_mark_behind_ = false;
  bool has_warned_ = false;
  Clock::time_point purged_at_ = Clock::now();
};

}  // namespace

StrategyKind trigger_strategy() {
  return {.spec = {.name = "trigger",
                   .engines = db::engine_names(),
                   .options = with_timetable({{"sweep_every", config::OptionType::kDuration}})},
          .check = check_triggers,
          .open = [](const Context& context) -> std::unique_ptr<Strategy> {
            return std::make_unique<Trigger>(context);
          },
          .set_up = set_up_triggers,
          .tear_down = tear_down_triggers};
}

}  // namespace tailrace::capture
