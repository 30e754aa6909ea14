#include "capture/wal/slot.h"

#include <fmt/core.h>

#include "base/log.h"
#include "base/text.h"
#include "capture/wal/requirements.h"
#include "capture/wal/standby.h"

namespace tailrace::capture::wal {
namespace {

constexpr std::string_view kHistoryKey = "wal/history";
constexpr std::string_view kGenerationKey = "wal/generation";
constexpr std::string_view kLastCommitKey = "wal/last_commit";
constexpr std::string_view kOnStandbyKey = "wal/on_standby";
constexpr std::string_view kNoCommit = "0/0";

std::string spell_commit(Lsn end, Instant time) { return fmt::format("{} {}", end.text(), time); }

// An earlier release also stored the version of the publication's row, between a slash and a space.
std::string stored_history(const stream::Stream& stream) {
  std::string history = stream.metadata(kHistoryKey).value_or("");
  if (const std::size_t slash = history.find('/'); slash != std::string::npos)
    history.erase(slash, history.find(' ', slash) - slash);
  return history;
}

void start_at(stream::Stream& stream, Lsn position) {
  stream.save_metadata(
      {{std::string(kPositionKey), position.text()}, {std::string(kLastCommitKey), std::string(kNoCommit)}});
}

// The last transaction that the slot would send before `end`, or kNoCommit. The slot does not move.
std::string last_commit_before(db::postgres::Connection& sql, const Names& names, Lsn end) {
  // In a commit message, the time follows the type, the flags and two positions.
  const db::postgres::Result found = sql.run(R"(
      SELECT lsn, ('x' || encode(substr(data, 19, 8), 'hex'))::bit(64)::bigint
      FROM pg_logical_slot_peek_binary_changes($1, $2, NULL, 'proto_version', '1',
                                               'publication_names', quote_ident($3))
      WHERE get_byte(data, 0) = ascii('C') ORDER BY lsn DESC LIMIT 1)",
                                             {names.slot, end.text(), names.publication});
  if (found.rows() == 0) return std::string(kNoCommit);
  return spell_commit(Lsn::parse(found.text(0, 0)), found.number(0, 1));
}

// A copy of the server's disk keeps its system id, its timeline and the slot, and then writes other
// transactions at the positions that we have passed. Its slot is behind us, but so is one that has not heard
// our last word, or has forgotten it in a restart. The log in between tells them apart: it must end in the
// transaction that we read last, or have none if that came earlier.
bool has_same_past(const Context& context, const Names& names, Lsn confirmed) {
  const Lsn durable = durable_position(context.stream);
  std::string last(kNoCommit);
  const std::optional<Error> error = survive(context.database, [&] {
    if (confirmed < durable) last = last_commit_before(connection_of(context), names, durable);
  });
  if (error && error->fault() == Fault::kTransient) throw Error(*error);
  const std::optional<std::string> stored = context.stream.metadata(kLastCommitKey);
  if (!stored) {  // An earlier release stored none, so there is nothing to hold against the log.
    if (!error) context.stream.save_metadata(kLastCommitKey, last);
    return true;
  }
  const bool is_confirmed = Lsn::parse(stored->substr(0, stored->find(' '))) <= confirmed;
  if (!error && last == (is_confirmed ? kNoCommit : std::string_view(*stored))) return true;
  log::warn(fmt::format("source \"{}\": its log up to {} is not the one that was read, as after a restore",
                        context.source.name, durable.text()));
  return false;
}

// Whether the stored position means the same on this server. It does within one cluster's timeline, and in a
// descendant of that, as after a promotion. Whether the descendant has all that we have read is left to
// has_same_past().
bool continues_history(const Context& context, db::postgres::Connection& replication,
                       const std::string& history, Lsn confirmed) {
  const std::string stored = stored_history(context.stream);
  if (stored == history) return true;
  std::vector<std::string_view> earlier = split(stored, ' ');
  const std::vector<std::string_view> present = split(history, ' ');
  if (earlier.size() != present.size()) return false;
  const std::string_view timeline = std::exchange(earlier[1], present[1]);
  const std::optional<Lsn> fork =
      earlier == present ? fork_from(replication, timeline, present[1]) : std::nullopt;
  if (!fork) return false;
  if (durable_position(context.stream) <= *fork) return true;
  const std::optional<std::string> last = context.stream.metadata(kLastCommitKey);
  if (!last) return false;
  // The old primary may have written more, but nothing for us. The new one has other records there.
  if (Lsn::parse(last->substr(0, last->find(' '))) <= *fork && confirmed <= *fork) {
    context.stream.save_metadata(kPositionKey, fork->text());
    return true;
  }
  // Only a standby changes its timeline while we read, so that what we read past the fork is the new one's.
  return context.stream.metadata(kOnStandbyKey) == "1";
}

// After a restart, a standby replays its log again from some way back.
bool has_reached_us(const Context& context) {
  db::postgres::Connection& sql = connection_of(context);
  const Lsn durable = durable_position(context.stream);
  if (durable <= log_end(sql)) return true;
  if (!is_standby(sql)) return false;
  throw Error(Fault::kTransient,
              fmt::format("the standby has not yet replayed its log up to {}", durable.text()),
              "if this lasts, check that it follows its primary");
}

// A standby that synchronizes slots keeps a copy of such a one. It can have none of its own.
bool takes_failover_slots(db::postgres::Connection& connection) {
  return connection.server_version() >= kHasFailoverSlots && !is_standby(connection);
}

Lsn create_slot(const Context& context, db::postgres::Connection& replication, const std::string& name) {
  db::postgres::Connection& sql = connection_of(context);
  drop_slot(sql, name);
  log::info(fmt::format(
      "source \"{}\": creating the slot {}, once open transactions have ended{}", context.source.name, name,
      is_standby(sql) ? "; if the primary is idle, run SELECT pg_log_standby_snapshot() there" : ""));
  const char* const options =
      takes_failover_slots(sql) ? "(SNAPSHOT 'nothing', FAILOVER true)" : "NOEXPORT_SNAPSHOT";
  return Lsn::parse(
      replication.run(fmt::format(R"(CREATE_REPLICATION_SLOT "{}" LOGICAL pgoutput {})", name, options))
          .text(0, 1));
}

Lsn skip_to_present(db::postgres::Connection& connection, const std::string& name) {
  return Lsn::parse(
      connection.run(fmt::format("SELECT end_lsn FROM pg_replication_slot_advance($1, {})", kLogEnd), {name})
          .text(0, 0));
}

}  // namespace

Lsn durable_position(const stream::Stream& stream) {
  return Lsn::parse(stream.metadata(kPositionKey).value_or(""));
}

void mark_unread_log(const Context& context, std::string_view key) {
  context.stream.save_metadata(key, log_end(connection_of(context)).text());
}

bool is_in_marked_log(const stream::Stream& stream, std::string_view key) {
  return durable_position(stream) < Lsn::parse(stream.metadata(key).value_or(""));
}

void save_last_commit(ReportBatch& batch, Lsn end, Instant time) {
  if (end != Lsn{}) batch.set_metadata(kLastCommitKey, spell_commit(end, time));
}

std::string secure_slot(const Context& context, db::postgres::Connection& replication,
                        const ObjectFacts& objects) {
  const std::string& name = objects.names.slot;
  stream::Stream& stream = context.stream;
  db::postgres::Connection& sql = connection_of(context);
  // This was read before the timeline, which a promotion changes.
  const std::string on_standby = objects.is_standby ? "1" : "";
  // A slot cannot decode the log from before its publication was made.
  const db::postgres::Result system = replication.run("IDENTIFY_SYSTEM");
  const std::string history = fmt::format("{} {} {} {}", system.text(0, 0), system.text(0, 1),
                                          objects.publication.value_or(PublicationFacts()).id, name);
  const db::postgres::Result slot = sql.run(R"(
      SELECT confirmed_flush_lsn, active OR $2 IN (SELECT slot_name FROM pg_replication_slots),
             wal_status = 'lost', (to_jsonb(s) ->> 'failover')::bool
      FROM pg_replication_slots s WHERE slot_name = $1)",
                                            {name, objects.names.slot_copy()});
  if (slot.rows() > 0 && slot.flag(0, 1)) {
    throw Error(Fault::kTransient, fmt::format("the slot {} is still in use", name),
                "if this lasts, stop the other process that reads it");
  }

  const bool is_usable = slot.rows() > 0 && !slot.flag(0, 2);
  Lsn available = is_usable ? Lsn::parse(slot.text(0, 0)) : Lsn();
  if (is_usable && continues_history(context, replication, history, available) && has_reached_us(context) &&
      has_same_past(context, objects.names, available)) {
    if (context.creates_objects() && !slot.flag(0, 3) && takes_failover_slots(sql))
      replication.run(fmt::format(R"(ALTER_REPLICATION_SLOT "{}" (FAILOVER true))", name));
  } else {
    // From position 0, the gap is found again after a crash at any later step.
    start_at(stream, {});
    // A new slot on a standby has to wait for the primary.
    const bool keeps_slot = !context.creates_objects() || (is_usable && is_standby(sql));
    available = keeps_slot ? skip_to_present(sql, name) : create_slot(context, replication, name);
  }
  if (stored_history(stream) != history || stream.metadata(kOnStandbyKey).value_or("") != on_standby)
    stream.save_metadata({{std::string(kHistoryKey), history}, {std::string(kOnStandbyKey), on_standby}});

  if (available > durable_position(stream)) {
    if (stream.metadata(kGenerationKey)) {
      log::warn(fmt::format("source \"{}\": the log before {} is no longer available", context.source.name,
                            available.text()));
    }
    stream.save_metadata(kGenerationKey, random_id());
    start_at(stream, available);
  }
  return stream.metadata(kGenerationKey).value_or("");
}

void drop_slot(db::postgres::Connection& connection, const std::string& name) {
  connection.run(
      "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots s WHERE slot_name = $1 AND "
      "database = current_database() AND NOT (pg_is_in_recovery() AND to_jsonb(s) @> '{\"synced\": true}')",
      {name});
}

}  // namespace tailrace::capture::wal
