// capture = "binlog": follows the binary log of MySQL or MariaDB, as a replica does.

#include <fmt/core.h>
#include <poll.h>

#include "base/log.h"
#include "base/text.h"
#include "capture/binlog/decoder.h"
#include "capture/binlog/log_reader.h"
#include "capture/binlog/log_snapshot.h"
#include "capture/binlog/requirements.h"
#include "capture/freshness.h"
#include "capture/polling/poll_schedule.h"
#include "capture/schema/cascades.h"
#include "capture/strategy.h"
#include "db/mysql/client/errors.h"

namespace tailrace::capture {
namespace binlog {
namespace {

using db::mysql::FilePosition;

constexpr std::string_view kPositionKey = "binlog/position";

constexpr int kMostEventsPerPoll = 200'000;
constexpr Duration kBacklogNap(5);
constexpr std::chrono::seconds kIdleCheckpointEvery(1);

// The server drops a reader when another one comes with its id. People give their servers small ones.
std::uint32_t replica_id(const stream::Stream& stream) {
  const std::array<char, 16> hash = fingerprint(stream.id());
  return ByteReader({hash.data(), hash.size()}).fixed<std::uint32_t>() | 0x80000000U;
}

// The server keeps nothing for a reader. This is the part that it must not purge.
std::optional<std::uint64_t> unread_bytes(const SourceContext& context, const stream::Stream& stream) {
  const std::string stored = stream.metadata(kPositionKey).value_or("");
  const FilePosition at = stored.empty() ? FilePosition() : Position::decode(stored).place.at;
  if (at.file.empty()) return std::nullopt;
  std::uint64_t bytes = 0;
  for (const auto& file : context.database.query("SHOW BINARY LOGS")) {
    if (!(FilePosition{file[0], at.offset} < at)) bytes += parse_number<std::uint64_t>(file[1]).value_or(0);
  }
  return bytes - std::min(bytes, at.offset);
}

class Binlog final : public Strategy {
 public:
  explicit Binlog(const Context& context)
      : context_(context),
        database_(mysql_of(context)),
        followed_(context.stream),
        prepared_(context.stream),
        layouts_(database_, context.stream, [this] { return ddl_ahead(); }),
        decoder_(context.source.name,
                 {.is_mariadb = database_.is_mariadb(),
                  .resolve = [this](const TableName& name) { return database_.resolve(name); },
                  .query = [this](const std::string& sql) { return database_.query(sql); },
                  .migrations = &context.migrations,
                  .layouts = &layouts_},
                 {.builder = context.builder,
                  .pending = context.pending,
                  .followed = followed_,
                  .send_earlier = [this] { send_position(); }},
                 prepared_),
        sent_(context.stream.metadata(kPositionKey).value_or("")) {}

  void attach(const std::vector<Table*>& tables) override {
    followed_.enrol(tables);
    if (reader_) {
      end_of_log();
    } else if (!tables.empty()) {
      start();
    }
    decoder_.watch();
    layouts_.watch(tables);
    for (Table* table : tables) {
      if (table->departure == Departure::kNone)
        notice_other_cascades(*table, {}, context_.stream, context_.builder);
    }
    send_position();
    for (Table* table : tables) {
      if (table->is_ready()) sweep_if_due(*table, context_.builder, table->plan.cascades.needs_sweep);
    }
  }

  bool release() override {
    followed_.enrol({});
    prepared_.clear();
    send_position();
    return true;
  }

  void look_ahead() override {
    if (reader_) freshness_.look(reader_->next(), [&] { return end_of_log(); });
  }

  [[nodiscard]] Instant fresh_until(const Table& /*table*/) const override { return freshness_.until(); }

  Clock::time_point poll() override {
    return reader_ && pump() ? Clock::now() : Clock::now() + kIdleCheckpointEvery;
  }

  [[nodiscard]] int descriptor() const override { return reader_ ? reader_->descriptor() : -1; }

  void catch_up() override {
    if (!reader_) return;
    read_up_to_now();
    send_position();
  }

  std::vector<NameChanges> name_changes(const db::TableInfo& earlier, const db::TableInfo& present) override {
    NameHistory& names = decoder_.names();
    if (!followed_.needs_past() || !may_read_ahead()) return {};
    names.read_ahead(database_, Position::decode(sent_), replica_id(context_.stream) ^ 1U);
    std::vector<NameChanges> changes = names.since(earlier, names.end());
    names.reflect(present);
    return changes;
  }

  void prepare_scans(const std::vector<Table*>& tables) override {
    std::vector<Table*> muted = tables;
    std::erase_if(muted, [&](const Table* table) { return !followed_.is_muted(*table); });
    if (muted.empty()) return;
    read_up_to_now();
    for (Table* table : muted) {
      if (table->is_live()) followed_.unmute(*table);
    }
    send_position();
  }

  std::optional<ReadTerms> begin_read(Table& table) override {
    prepare_scans({&table});
    const std::optional<Gtids>& reported = reader_->position().gtids;
    return ReadTerms{.await_reported = [gtids = reported ? reported->text() : ""](
                                           db::Database& database) { database.await_visible(gtids); },
                     .read_at_snapshot = read_beside_log};
  }

  void pass_reads() override { read_up_to_now(); }

 private:
  [[nodiscard]] bool may_read_ahead() const {
    return context_.source.options.number("max_connections", 3) >= 3;
  }

  const DdlByPosition* ddl_ahead() {
    NameHistory& names = decoder_.names();
    const bool is_read = may_read_ahead() &&
                         names.read_ahead(database_, reader_->position(), replica_id(context_.stream) ^ 1U);
    return is_read ? &names.ddl() : nullptr;
  }

  void start() {
    const std::uint32_t id = replica_id(context_.stream);
    if (followed_.needs_past()) {
      const Position stored = Position::decode(sent_);
      reader_ = LogReader::open(database_, stored, id);
      if (!reader_ || reader_->position().server != stored.server) layouts_.change_server();
      if (reader_) return;
      log::warn(fmt::format(
          "source \"{}\": the binary log no longer has {}: it was purged or reset, or this is another server",
          context_.source.name, stored.place.at.text()));
    }
    followed_.start_afresh();
    prepared_.clear();
    reader_ = LogReader::open(database_, LogReader::end_of_log(database_), id);
    if (!reader_) throw Error(Fault::kTransient, "the server does not send the end of its binary log");
  }

  // A server whose log is reset does not always tell its readers.
  FilePosition end_of_log() {
    known_end_ = log_end(database_);
    if (known_end_ < reader_->next()) throw Error(Fault::kTransient, "the binary log was reset");
    return known_end_;
  }

  // Reads every transaction that a query could have seen so far.
  void read_up_to_now() {
    const FilePosition goal = end_of_log();
    while (reader_->next() < goal) {
      check_stop(context_.stop);
      if (!pump() && reader_->next() < goal && !await_event()) end_of_log();
    }
  }

  bool await_event() {
    return wait_for_io(reader_->descriptor(), POLLIN, Clock::now() + kIdleCheckpointEvery, context_.stop);
  }

  // Events that are known to come are worth a short wait, as a larger batch is cheaper.
  bool await_backlog() {
    pause_for(kBacklogNap, context_.stop);
    return wait_for_io(reader_->descriptor(), POLLIN, Clock::now(), context_.stop);
  }

  // Reads whole transactions until none has arrived or a batch is full. Returns true in the second case.
  bool pump() {
    BatchBuilder& builder = context_.builder;
    bool has_more = true;
    try {
      for (int events = 0;
           has_more && (decoder_.in_transaction() || (events < kMostEventsPerPoll && !builder.is_due()));
           ++events) {
        if (const std::optional<LogEvent> event = reader_->receive()) {
          accept(*event);
        } else if (decoder_.in_transaction()) {
          await_event();
        } else {
          has_more = reader_->next() < known_end_ && await_backlog();
        }
      }
    } catch (const Error& error) {
      stop_at(error);
    }
    // Even with no rows the position moves on now and then, or the server would purge the file that it is in.
    if (!builder.batch().empty() || builder.has_spilled() || Clock::now() >= sent_at_ + kIdleCheckpointEvery)
      send_position();
    return has_more;
  }

  void accept(const LogEvent& event) {
    const bool was_in_transaction = decoder_.in_transaction();
    decoder_.decode(event, reader_->next());
    reader_->pass(event, was_in_transaction || decoder_.in_transaction());
    if (decoder_.in_transaction()) return;
    reader_->settle(decoder_.take_ended());
    freshness_.pass_commit(decoder_.last_time());
    has_read_ = true;
  }

  // Delivers what came before the fault.
  [[noreturn]] void stop_at(const Error& error) {
    if (error.fault() == Fault::kTransient) throw Error(error);
    decoder_.withdraw();
    send_position();
    context_.builder.sync();
    // It says the same of a log that was reset. The next connection tells the two apart.
    if (has_read_ && db::mysql::has_code(error, kCannotSendLog)) throw Error(Fault::kTransient, error.what());
    throw Error(Fault::kOperatorAction,
                fmt::format("the binary log cannot be read at {}: {}", reader_->next().text(), error.what()),
                "nothing was skipped. If the file is damaged, run FLUSH BINARY LOGS and PURGE BINARY LOGS "
                "past it; the tables are then scanned for differences");
  }

  void send_position() {
    BatchBuilder& builder = context_.builder;
    const std::string position = reader_ ? reader_->position().encode() : sent_;
    if (position != sent_) {
      sent_ = position;
      builder.batch().set_metadata(kPositionKey, position);
    }
    if (reader_) layouts_.pass(reader_->position().place.at);
    layouts_.save_changes(builder);
    followed_.save_if_changed(builder);
    prepared_.save_if_changed(builder);
    sent_at_ = Clock::now();
    builder.flush();
  }

  const Context& context_;
  db::mysql::Mysql& database_;
  FollowedTables followed_;
  Prepared prepared_;
  LayoutHistory layouts_;
  Decoder decoder_;
  std::unique_ptr<LogReader> reader_;  // Null while no table has been fit for the log.
  bool has_read_ = false;
  FilePosition known_end_;
  Freshness<FilePosition> freshness_;

  std::string sent_;  // The last position that went into the batch builder.
  Clock::time_point sent_at_;
};

}  // namespace
}  // namespace binlog

StrategyKind binlog_strategy() {
  return {.spec = {.name = "binlog", .engines = {db::mysql::kEngine}, .options = {sweep_option()}},
          .connections = 2,
          .check = binlog::check_requirements,
          .open = [](const Context& context) -> std::unique_ptr<Strategy> {
            return std::make_unique<binlog::Binlog>(context);
          },
          .reads_log = true,
          .set_up = binlog::set_up_server,
          .held_bytes = binlog::unread_bytes};
}

}  // namespace tailrace::capture
