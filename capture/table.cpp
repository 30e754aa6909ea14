#include "capture/table.h"

#include <fmt/core.h>

#include "model/row.h"
#include "model/text.h"

namespace tailrace::capture {
namespace {

constexpr std::chrono::seconds kRetryAfter(30);
constexpr const char* kKeyHint =
    "mend those rows, or choose columns that tell all rows apart with key = [...]";

std::string note_name(TableId table) { return fmt::format("table/{}", table); }

}  // namespace

Progress Progress::load(const stream::Stream& stream, TableId table) {
  const std::optional<std::string> note = stream.note(note_name(table));
  if (!note) return {};
  ByteReader in(*note);
  return {.revision = std::string(in.string()),
          .scanning = in.byte() != 0,
          .after = std::string(in.string()),
          .scanned_at = in.fixed<Instant>()};
}

void Progress::save(Outbox& outbox, TableId table) const {
  std::string out;
  put_string(out, revision);
  put_byte(out, scanning ? 1 : 0);
  put_string(out, after);
  put_fixed(out, scanned_at);

  outbox.batch().note(note_name(table), out);
}

void Table::begin_scan(Outbox& outbox) {
  progress.scanning = true;
  progress.after.clear();
  scan = {};

  outbox.flush();
  outbox.batch().scan_begin(schema->id);
  progress.save(outbox, schema->table_id);
  outbox.flush();
}

void Table::lose_track(Outbox& outbox) {
  live = false;
  progress.revision.clear();
  progress.save(outbox, schema->table_id);
}

void Table::fail(const Error& error) {
  if (error.fault() == Fault::kPassing) throw Error(error);
  trouble = error;
  retry_at = Clock::now() + kRetryAfter;
}

void Table::key_of(std::string_view row, std::string& key) const {
  key.clear();
  project_row(row, schema->key, key);
  if (row_has(key, Kind::kNull)) throw null_key();
}

Error Table::null_key() const {
  return {Fault::kNeedsPerson, fmt::format("a row has NULL in its key ({})", join(schema->key_names())),
          kKeyHint};
}

Error Table::repeated_key(std::string_view described) const {
  return {
      Fault::kNeedsPerson,
      fmt::format("the key ({}) is not unique: several rows have {}", join(schema->key_names()), described),
      kKeyHint};
}

}  // namespace tailrace::capture
