#include "capture/table.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/tagged.h"
#include "base/text.h"
#include "model/row.h"

namespace tailrace::capture {
namespace {

constexpr std::chrono::seconds kRetryAfter(30);
constexpr int kRestPerScan = 4;
// A scan may have been slow only because it waited for a lock, or for room in the log.
constexpr std::chrono::hours kLongestRest(1);
constexpr const char* kKeyHint =
    "mend those rows, or choose columns that tell all rows apart with key = [...]";

constexpr const char* kInheritedKeyHint =
    "the table has the rows of the tables that inherit from it: mend those rows, give the inheriting tables "
    "entries of their own, or choose another key = [...]";

std::string metadata_key(TableId table) { return fmt::format("table/{}", table); }

Error too_large_row(const Schema& schema, std::string_view key, std::string_view row) {
  std::vector<std::string_view> cells;
  split_row(row, cells);
  const auto largest = std::ranges::max_element(cells, {}, &std::string_view::size) - cells.begin();
  return {Fault::kOperatorAction,
          fmt::format(R"({} has {} bytes, and a row may have {} MiB; its largest column is "{}")",
                      key.empty() ? "a row" : "the row " + schema.describe_key(key), row.size(),
                      kMostRowBytes >> 20U, schema.columns.at(static_cast<std::size_t>(largest)).name),
          "shorten or delete the row, or exclude that column; nothing was skipped"};
}

}  // namespace

Progress Progress::load(const stream::Stream& stream, TableId table) {
  return decode_record<Progress>(stream.metadata(metadata_key(table)).value_or(""));
}

void Progress::save(ReportBatch& batch, TableId table) const {
  batch.set_metadata(metadata_key(table), encode_record(*this));
}

void request_scan(stream::Stream& stream, TableId table) {
  Progress progress = Progress::load(stream, table);
  progress.scan_state.apply(ScanEvent::kDiscard);
  stream.save_metadata(metadata_key(table), encode_record(progress));
}

Error held_by_another_folder(const std::string& objects) {
  return {Fault::kOperatorAction, objects + " belong to another state folder",
          "if that folder is lost, run `tailrace resync --all`. If another pipeline uses it, give this one "
          "its own name = \"...\""};
}

void Table::set_version(SchemaPtr emitted) {
  schema = stored = std::move(emitted);
  if (!plan.transform) return;
  Schema read = plan.schema;
  read.id = stored->id;
  read.table_id = stored->table_id;
  read.transform = stored->transform;
  schema = std::make_shared<Schema>(std::move(read));
}

void Table::count_gap(const SourceContext& context, const stream::Stream& stream) {
  const stream::TableState state = stream.catalog().table(schema->table_id);
  if (state.scanned_as != schema->id || !state.is_complete) return;
  ++progress.heals;
  log::info(
      fmt::format("source \"{}\": table {}: changes may have been missed, so it is scanned for differences",
                  context.source.name, plan.name.text()));
}

void Table::count_gap_before_drain(const SourceContext& context, const stream::Stream& stream) {
  count_gap(context, stream);
  is_gap_counted_ = true;
}

void Table::count_gap_on_resume(const SourceContext& context, const stream::Stream& stream, bool has_gap) {
  if (has_gap && !is_gap_counted_) count_gap(context, stream);
  is_gap_counted_ = false;
}

void Table::begin_scan(BatchBuilder& builder) {
  progress.scan_state.apply(ScanEvent::kBegin);
  progress.after.clear();
  scan = {};

  builder.flush();
  builder.batch().origin({.time = wall_clock(), .scan = true});
  builder.batch().scan_begin(schema->id);
  progress.save(builder, schema->table_id);
  builder.flush();
}

void Table::request_rescan(BatchBuilder& builder, Deletes deletes) {
  put_off_until.reset();
  progress.scan_state.apply(ScanEvent::kRequest);
  if (deletes == Deletes::kTrusted) progress.has_stated_deletes = true;
  progress.save(builder, schema->table_id);
}

void Table::request_deferred_rescan(BatchBuilder& builder, Clock::time_point not_before) {
  if (progress.owes_scan()) return;
  request_rescan(builder);
  put_off_until = not_before;
}

bool Table::puts_off_scan() const {
  return put_off_until && Clock::now() < std::max(*put_off_until, rested_at);
}

void Table::begin_rest() {
  const Clock::time_point now = Clock::now();
  rested_at = now + std::min<Clock::duration>(kRestPerScan * (now - scan.began_at), kLongestRest);
}

void Table::notice_migration(BatchBuilder& builder) {
  phase.apply(PhaseEvent::kLogDiffers);
  if (progress.revision.empty()) return;
  progress.revision = Progress::kMigrated;
  progress.save(builder, schema->table_id);
}

void Table::lose_track(BatchBuilder& builder) {
  phase.apply(PhaseEvent::kLoseTrack);
  progress.revision.clear();
  progress.save(builder, schema->table_id);
}

void Table::fail(const Error& error) {
  if (error.fault() == Fault::kTransient) throw Error(error);
  note_trouble(error);
}

void Table::note_trouble(const Error& error) {
  trouble = error;
  retry_at = Clock::now() + kRetryAfter;
}

// The trouble of a scan stays, and so does that of held deletes, which is not tried again.
void Table::recover() {
  if (progress.is_scanning() || retry_at == Clock::time_point()) return;
  retry_at = {};
  trouble.reset();
}

void Table::key_of(std::string_view row, std::string& key) const {
  key.clear();
  project_row(row, schema->key, key);
  if (row_has(key, Kind::kNull)) throw null_key();
  if (row.size() > kMostRowBytes) throw too_large_row(*schema, key, row);
}

Error Table::null_key() const {
  return {Fault::kOperatorAction, fmt::format("a row has NULL in its key ({})", join(schema->key_names())),
          kKeyHint};
}

Error Table::repeated_key(std::string_view described) const {
  return {
      Fault::kOperatorAction,
      fmt::format("the key ({}) is not unique: several rows have {}", join(schema->key_names()), described),
      plan.info.heir_ids.empty() ? kKeyHint : kInheritedKeyHint};
}

std::optional<Error> survive(db::Database& database, const std::function<void()>& step) {
  try {
    step();
    return std::nullopt;
  } catch (const Error& error) {
    database.rollback();
    database.query("SELECT 1");
    return error;
  }
}

}  // namespace tailrace::capture
