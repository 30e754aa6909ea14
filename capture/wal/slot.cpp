#include "capture/wal/slot.h"

#include <fmt/core.h>

#include "capture/wal/requirements.h"
#include "model/log.h"
#include "model/text.h"

namespace tailrace::capture::wal {
namespace {

constexpr std::string_view kHistoryNote = "wal/history";
constexpr std::string_view kGenerationNote = "wal/generation";

Lsn create_slot(const Context& context, db::postgres::Connection& replication, const std::string& name) {
  drop_slot(connection_of(context.site), name);
  log::info(fmt::format("source \"{}\": creating the slot {}, once open transactions have ended",
                        context.site.source.name, name));
  return Lsn::parse(
      replication.run(fmt::format(R"(CREATE_REPLICATION_SLOT "{}" LOGICAL pgoutput NOEXPORT_SNAPSHOT)", name))
          .text(0, 1));
}

Lsn skip_to_present(db::postgres::Connection& connection, const std::string& name) {
  return Lsn::parse(
      connection
          .run("SELECT end_lsn FROM pg_replication_slot_advance($1, pg_current_wal_flush_lsn())", {name})
          .text(0, 0));
}

}  // namespace

Lsn durable_position(const stream::Stream& stream) {
  return Lsn::parse(stream.note(kPositionNote).value_or(""));
}

std::string secure_slot(const Context& context, db::postgres::Connection& replication,
                        const std::string& name, const std::string& publication) {
  stream::Stream& stream = context.stream;
  db::postgres::Connection& sql = connection_of(context.site);
  // A position means something only within one cluster's one timeline. And a slot cannot decode the log
  // from before its publication was made.
  const db::postgres::Result system = replication.run("IDENTIFY_SYSTEM");
  const std::string history = fmt::format("{} {} {}", system.text(0, 0), system.text(0, 1), publication);
  const db::postgres::Result slot = sql.run(
      "SELECT confirmed_flush_lsn, active, wal_status = 'lost' FROM pg_replication_slots WHERE slot_name = "
      "$1",
      {name});
  if (slot.rows() > 0 && slot.flag(0, 1)) {
    throw Error(Fault::kPassing, fmt::format("the slot {} is still in use", name),
                "if this lasts, stop the other process that reads it");
  }

  Lsn available;
  if (slot.rows() > 0 && !slot.flag(0, 2) && stream.note(kHistoryNote) == history &&
      durable_position(stream) <= Lsn::parse(system.text(0, 2))) {
    available = Lsn::parse(slot.text(0, 0));
  } else {
    // From position 0, the gap is found again after a crash at any later step.
    stream.save_note(kPositionNote, Lsn{}.text());
    available =
        context.site.creates_objects() ? create_slot(context, replication, name) : skip_to_present(sql, name);
    stream.save_note(kHistoryNote, history);
  }

  if (available > durable_position(stream)) {
    if (stream.note(kGenerationNote)) {
      log::warn(fmt::format("source \"{}\": the log before {} is no longer available",
                            context.site.source.name, available.text()));
    }
    stream.save_note(kGenerationNote, random_id());
    stream.save_note(kPositionNote, available.text());
  }
  return stream.note(kGenerationNote).value_or("");
}

void drop_slot(db::postgres::Connection& connection, const std::string& name) {
  connection.run(
      "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1 AND "
      "database = current_database()",
      {name});
}

}  // namespace tailrace::capture::wal
