// capture = "wal": follows PostgreSQL's log by logical replication.

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>

#include "base/log.h"
#include "capture/freshness.h"
#include "capture/polling/poll_schedule.h"
#include "capture/setup/warnings.h"
#include "capture/strategy.h"
#include "capture/wal/catalog_survey.h"
#include "capture/wal/decoder.h"
#include "capture/wal/generated/generated_values.h"
#include "capture/wal/log_flush.h"
#include "capture/wal/log_snapshot.h"
#include "capture/wal/objects.h"
#include "capture/wal/publication.h"
#include "capture/wal/replication_stream.h"
#include "capture/wal/requirements.h"
#include "capture/wal/slot.h"
#include "capture/wal/slot_limit.h"
#include "capture/wal/standby.h"
#include "capture/wal/value_format.h"
#include "db/postgres/database.h"

namespace tailrace::capture {
namespace wal {
namespace {

using db::postgres::Connection;
using db::postgres::Result;
using db::postgres::Snapshot;
using db::postgres::Xid;

constexpr int kMostFramesPerPoll = 50'000;
constexpr std::chrono::seconds kIdleCheckpointEvery(1);
// Under a backlog, a reader that takes each message at once makes the server spend most of its time on
// small sends. A nap lets the socket fill.
constexpr Duration kBacklogNap(20);
constexpr std::chrono::microseconds kBacklogAge = Duration(250);
// Such a message fills packets by itself, and a nap would only make the server wait.
constexpr std::size_t kLargeMessage = std::size_t{16} << 10U;

class Wal final : public Strategy {
 public:
  explicit Wal(const Context& context)
      : context_(context),
        sql_(connection_of(context)),
        names_(Names::of(context)),
        publication_(context, names_.publication),
        decoder_(context.builder, context.pending, std::bind_front(&HeirScans::on_removed, &heir_scans_),
                 &generated_) {}

  void attach(const std::vector<Table*>& followed) override {
    std::vector<Table*> tables = followed;
    std::erase_if(tables, [](const Table* table) { return table->departure != Departure::kNone; });
    std::set<std::uint32_t> holders;
    if (replication_) {
      const ObjectFacts objects = ObjectFacts::read(context_, names_);
      publication_.check_still_there(objects);
      holders = publication_.publish(tables, objects);
      if (!unseen_commits_.empty()) forget_visible(Snapshot::take(sql_));
    } else if (!followed.empty() || (context_.creates_objects() && publication_.is_ours())) {
      binary_ = can_read_binary(context_, followed, printer_);
      holders = start(tables);
    }
    for (Table* table : tables) table->attachment += " " + generation_;
    save_warning(context_.stream, "wal", replication_ ? slot_limit_warning(context_) : "");
    heir_scans_.attach(tables, holders);
    expressions_.attach(followed);
    survey_.watch(followed);
    decoder_.watch(followed, std::move(holders),
                   {&context_.migrations, &context_.database, &expressions_, &survey_, &printer_, binary_});
  }

  bool release() override { return drop(Names::load(context_.stream).value_or(names_)); }

  void look_ahead() override {
    if (replication_) freshness_.look(received_, [&] { return log_end(sql_); });
  }

  [[nodiscard]] Instant fresh_until(const Table& /*table*/) const override { return freshness_.until(); }

  Clock::time_point poll() override {
    if (replication_ && pump()) return Clock::now();
    return Clock::now() + kIdleCheckpointEvery;
  }

  [[nodiscard]] int descriptor() const override { return replication_ ? replication_->descriptor() : -1; }

  void catch_up() override {
    if (!replication_) return;
    read_up_to_now();
    heir_scans_.catch_up();
    send_position();
  }

  void acknowledge() override {
    if (replication_) replication_->acknowledge(context_.stop);
  }

  // A transaction that is writing to a table now may have changes that the log will not report: from
  // before the table was published, or that an earlier process has passed. It holds its lock until it
  // is visible.
  void prepare_scans(const std::vector<Table*>& tables) override {
    Fence fence{.warn_at = Clock::now() + std::chrono::seconds(5)};
    OpenWriters writers;
    if (is_on_standby()) {
      fence.all_before = next_transaction_id(sql_);
    } else {
      writers = open_writers(sql_, tables);
    }
    for (const Table* table : tables) {
      fence.writers = writers[table->plan.info.id];
      fences_[table->schema->table_id] = fence;
    }
  }

  std::optional<ReadTerms> begin_read(Table& table) override {
    constexpr std::size_t kMostAwaitedCommits = 10'000;
    if (!has_passed_fence(table)) return std::nullopt;
    if (unseen_commits_.size() > kMostAwaitedCommits) forget_visible(Snapshot::take(sql_));
    return ReadTerms{.await_reported = std::bind_front(await_commits, unseen_commits_),
                     .read_at_snapshot = read_beside_log};
  }

  void pass_reads() override { read_up_to_now(); }

 private:
  struct Fence {
    std::vector<Xid> writers;
    std::optional<std::int64_t> all_before;  // On a standby, any transaction before this may be a writer.
    Clock::time_point warn_at;
  };

  // A promotion ends no connection.
  bool is_on_standby() {
    was_on_standby_ = was_on_standby_ && is_standby(sql_);
    return was_on_standby_;
  }

  // Without a publication of ours, a slot is ours only by its usual name, or because we have used it.
  bool drop(const Names& names) {
    if (!context_.creates_objects()) return true;
    const std::optional<PublicationFacts> facts = find_publication(sql_, names.publication);
    if (is_standby(sql_) || (facts && facts->is_from_our_script())) {
      if (Names::load(context_.stream) == names) drop_slot(sql_, names.slot);
      return true;
    }
    if (facts && !facts->is_of_a_stream()) return true;
    Publication publication(context_, names.publication);
    if (publication.is_ours() == false && !may_take_over(context_.stream)) return false;
    if (facts || !context_.source.options.has("slot") || Names::load(context_.stream) == names)
      drop_slot(sql_, names.slot);
    publication.drop();
    return true;
  }

  void claim_names() {
    const std::optional<Names> stored = Names::load(context_.stream);
    if (stored == names_) return;
    if (stored) drop(*stored);
    if (const ObjectFacts objects = ObjectFacts::read(context_, names_); objects.is_managed)
      check_not_of_others(context_, objects);
    names_.save(context_.stream);
  }

  std::set<std::uint32_t> start(const std::vector<Table*>& tables) {
    const auto connect = [&source = context_.source, stop = context_.stop] {
      return Connection(source, Connection::Mode::kReplication, stop);
    };
    Connection replication = connect();
    check_same_server(sql_, replication);
    claim_names();
    const ObjectFacts objects = publication_.claim(names_);
    std::set<std::uint32_t> holders = publication_.publish(tables, objects);
    generation_ = secure_slot(context_, replication, objects);
    received_ = sent_ = durable_position(context_.stream);
    replication_ = std::make_unique<ReplicationStream>(
        std::move(replication),
        SlotAccess{.names = names_,
                   .is_binary = binary_,
                   .may_copy_slot = context_.creates_objects() && !objects.is_standby &&
                                    !is_in_marked_log(context_.stream, kStreamUntilKey),
                   .durable = [&stream = context_.stream] { return durable_position(stream); },
                   .connect = connect});
    replication_->hang_up_with(sql_);
    return holders;
  }

  // Reads whole transactions until the socket is empty or a batch is full. Returns true in the second case.
  bool pump() {
    try {
      return read_transactions();
    } catch (const NeedsText&) {
      mark_unread_log(context_, kTextUntilKey);
      throw;
    } catch (const NeedsStream&) {
      mark_unread_log(context_, kStreamUntilKey);
      throw;
    }
  }

  bool read_transactions() {
    BatchBuilder& builder = context_.builder;
    bool has_more = true;
    for (int frames = 0; decoder_.in_transaction() || (frames < kMostFramesPerPoll && !builder.is_due());
         ++frames) {
      if (const std::optional<Frame> frame = replication_->receive()) {
        accept(*frame);
      } else if (is_behind_) {
        is_behind_ = false;
        pause_for(kBacklogNap, context_.stop);
      } else if (decoder_.in_transaction()) {
        wait_for_io(replication_->descriptor(), POLLIN, Clock::now() + kIdleCheckpointEvery, context_.stop);
      } else {
        has_more = false;
        break;
      }
    }
    // Even with no rows the position moves on now and then, or quiet tables would hold back the server's log.
    if (!builder.batch().empty() || builder.has_spilled() || Clock::now() >= sent_at_ + kIdleCheckpointEvery)
      send_position();
    generated_.end_batch();
    return has_more;
  }

  void accept(const Frame& frame) {
    if (frame.message.empty()) {
      if (!decoder_.in_transaction()) received_ = std::max(received_, frame.sent_up_to);
      if (frame.sent_at == 0) sent_at_ = {};  // The backlog's reader waits for this position.
      return;
    }
    if (decoder_.decode(frame.message)) {
      received_ = std::max(received_, decoder_.commit().end);
      unseen_commits_.push_back(decoder_.commit().xid);
      freshness_.pass_commit(decoder_.commit().time);
    }
    is_behind_ = frame.message.size() < kLargeMessage && frame.sent_at != 0 &&
                 frame.sent_at - decoder_.commit().time > kBacklogAge.count();
  }

  void send_position() {
    heir_scans_.confirm_removals();
    if (sent_ != received_) {
      sent_ = received_;
      context_.builder.batch().set_metadata(kPositionKey, received_.text());
      save_last_commit(context_.builder.batch(), decoder_.commit().end, decoder_.commit().time);
    }
    sent_at_ = Clock::now();
    context_.builder.flush();
  }

  // Reads every transaction that a query could have seen so far.
  void read_up_to_now() {
    if (is_on_standby()) {
      read_up_to(log_end(sql_), [] {});
    } else {
      read_up_to_now_on_primary();
    }
  }

  void read_up_to_now_on_primary() {
    const auto look = [&] {
      return sql_.run(
          "SELECT pg_current_snapshot(), pg_current_wal_insert_lsn(), pg_current_wal_insert_lsn() > "
          "pg_current_wal_flush_lsn()");
    };
    Result now = look();
    forget_visible(Snapshot(now.text(0, 0)));
    if (now.text(0, 0) == passed_snapshot_) return;  // No transaction has ended since the last time.
    if (now.flag(0, 2)) {
      flush_log(sql_);
      now = look();
    }
    const Lsn goal = Lsn::parse(now.text(0, 1));
    read_up_to(goal, [&] {
      if (log_end(sql_) < goal) flush_log(sql_);
    });
    passed_snapshot_ = now.text(0, 0);
  }

  void read_up_to(Lsn goal, const std::function<void()>& when_slow) {
    Clock::time_point slow_at = Clock::now() + Duration(500);
    while (received_ < goal) {
      check_stop(context_.stop);
      if (pump() || received_ >= goal) continue;
      if (Clock::now() >= slow_at) {
        when_slow();
        slow_at = Clock::now() + Duration(500);
      }
      if (!wait_for_io(replication_->descriptor(), POLLIN, Clock::now() + Duration(5), context_.stop))
        replication_->send_status();
    }
  }

  void forget_visible(const Snapshot& snapshot) {
    std::erase_if(unseen_commits_, [&](Xid xid) { return snapshot.has_ended(xid); });
  }

  bool has_passed_fence(const Table& table) {
    Fence& fence = fences_[table.schema->table_id];
    if (!fence.writers.empty()) {
      const Snapshot snapshot = Snapshot::take(sql_);
      std::erase_if(fence.writers, [&](Xid xid) { return snapshot.has_ended(xid); });
    }
    if (fence.all_before) {
      fence.writers.clear();
      if (const std::optional<Xid> open = oldest_open_before(sql_, *fence.all_before))
        fence.writers = {*open};
      if (fence.writers.empty()) fence.all_before.reset();
    }
    if (!fence.writers.empty() && Clock::now() >= fence.warn_at) {
      log::warn(fmt::format("source \"{}\": table {}: its scan waits for the open transaction {} to end",
                            context_.source.name, table.plan.name.text(), fence.writers.front()));
      fence.warn_at += kForever;
    }
    return fence.writers.empty();
  }

  const Context& context_;
  Connection& sql_;
  Names names_;
  Publication publication_;
  HeirScans heir_scans_{context_};
  GenerationExpressions expressions_{context_};
  CatalogSurvey survey_{context_, expressions_};
  db::postgres::TypePrinter printer_{sql_};
  GeneratedValues generated_{context_, printer_,
                             [this]() -> const std::deque<KeptFrame>& { return replication_->read_ahead(); }};
  Decoder decoder_;
  std::unique_ptr<ReplicationStream> replication_;  // Null while no table has ever been fit for the log.
  bool binary_ = true;
  bool was_on_standby_ = true;  // Until the server has said otherwise.
  std::string generation_;

  Lsn received_;  // Every transaction that ends up to here has been decoded.
  Lsn sent_;      // The last position that went into the batch builder.
  Clock::time_point sent_at_;
  bool is_behind_ = false;
  Freshness<Lsn> freshness_;

  std::vector<Xid> unseen_commits_;  // Reported, but not yet known to be visible.
  std::map<TableId, Fence> fences_;
  std::string passed_snapshot_;
};

}  // namespace
}  // namespace wal

StrategyKind wal_strategy() {
  return {.spec = {.name = "wal", .engines = {db::postgres::kEngine}, .options = {sweep_option()}},
          .connections = 2,
          .check = wal::check_requirements,
          .open = [](const Context& context) -> std::unique_ptr<Strategy> {
            return std::make_unique<wal::Wal>(context);
          },
          .reads_log = true,
          .source_options = {{.name = "slot",
                              .default_help = "Made from `name`, the source and the database",
                              .help = "The replication slot's name, in small letters, digits and `_`."},
                             {.name = "publication",
                              .default_help = "Made from `name`, the source and the database",
                              .help = "The publication's name, in small letters, digits and `_`."}},
          .set_up = wal::set_up_objects,
          .tear_down = wal::tear_down_objects,
          .held_bytes = wal::retained_bytes,
          .check_usable = wal::check_usable,
          .warning = wal::slot_limit_warning};
}

}  // namespace tailrace::capture
