#include "upgrade/format_1.h"

#include <gtest/gtest.h>

#include "base/tagged.h"
#include "capture/binlog/position.h"
#include "capture/binlog/prepared.h"
#include "capture/table.h"
#include "model/report.h"
#include "sinks/delivery/target_state.h"
#include "stream/stream.h"
#include "tests/support/folder.h"

namespace tailrace::test {
namespace {

using namespace std::string_literals;
using StoredRecords = std::map<std::string, std::string>;

std::string migrated(std::string_view key, std::string_view value) {
  return upgrade::store_record(key, value, [](std::string_view) { return ""s; });
}

// A scan of the revision "r" has come as far as the key "k", and the table was healed three times.
std::string format_1_progress() {
  return "\1r\1\1k"s + std::string(7, '\0') + "\5" + std::string(8, '\0') + "\0\1\3"s;
}

TEST(Format1, KeepsATablesProgress) {
  const auto progress = decode_record<capture::Progress>(migrated("note/table/1", format_1_progress()));
  EXPECT_EQ(std::tuple(progress.revision, progress.is_scanning(), progress.after, progress.scanned_at,
                       progress.heals),
            std::tuple("r", true, "k", 5, 3));
}

TEST(Format1, KeepsTheBinlogPositionAndPreparedTransactions) {
  const auto position =
      capture::binlog::Position::decode(migrated("note/binlog/position", "\1s\3b.7\x90\1\2\1\0050-1-9"s));
  EXPECT_EQ(std::tuple(position.server, position.place.at.text(), position.place.file_time),
            std::tuple("s", "b.7:144", 2));
  EXPECT_EQ(position.gtids.value_or(capture::binlog::Gtids()).text(), "0-1-9");

  using Prepared = std::map<std::string, capture::binlog::PreparedTransaction>;
  const auto held = decode_list<Prepared>(migrated("note/binlog/prepared", "\1x\4rows\2\1\2\0"s)).at("x");
  EXPECT_EQ(held.reports, "rows");
  EXPECT_EQ(held.complete, (std::set<SchemaId>{1, 2}));
  EXPECT_TRUE(held.cascaded.empty());
}

TEST(Format1, KeepsTheCursorOfATargetThatIsHeldAtTheStart) {
  const std::string stored = "\1t\2\7\1l\1k\1\4\0\0\3\1d\0"s;
  EXPECT_EQ(decode_record<sinks::TargetState>(upgrade::sink_record("target/1", stored)).held_at(),
            std::nullopt);
  const auto state = decode_record<sinks::TargetState>(upgrade::sink_record("target/1", stored + '\0'));
  EXPECT_EQ(std::tuple(state.load, state.table, state.is_whole(), state.backfilled_at, state.version,
                       state.held_at()),
            std::tuple(sinks::Load::kHistory, 7, true, 4, 3, 0));
}

// Two versions of a table of MySQL's, which the list of followed tables names by the second.
StoredRecords format_1_store() {
  const std::string rest = "\1\5mysql\0\1t\1\1\1\2id\3\14int unsigned\14int unsigned\0\0\1\0\1\0\0\0\0\1"s;
  return {{"schema/\0\0\0\1"s, "\1" + rest},      {"schema/\0\0\0\2"s, "\2" + rest},
          {"note/binlog/roster", "\2\5token\0"s}, {"note/table/1", format_1_progress()},
          {"note/wal/position", "0/16"},          {"spool", "\1\0\0"s}};
}

std::string spool_part(const std::string& progress) {
  ReportBatch batch;
  batch.row(1, "key", "row");
  batch.set_metadata("table/1", progress);
  batch.gone(1, "other");
  return std::string(batch.bytes());
}

// As a crash leaves it that came after the first `converted` records.
void write_store(const std::filesystem::path& folder, std::size_t converted) {
  const StoredRecords records = format_1_store();
  const ReadRecord read = [&](std::string_view key) { return records.at(std::string(key)); };
  stream::Store store(folder, stream::Access::kWrite);
  stream::Store::Batch batch(store);
  const std::string progress = format_1_progress();
  stream::Spool::put_part(batch, 0,
                          spool_part(converted > 0 ? migrated("note/table/1", progress) : progress));
  std::size_t place = 1;
  for (const auto& [key, value] : records)
    batch.put(stream::Family::kMeta, key,
              place++ < converted ? upgrade::store_record(key, value, read) : value);
  store.write(batch);
}

void expect_whole(stream::Stream& stream) {
  const Type& type = stream.catalog().schema(2).columns.at(0).type;
  EXPECT_EQ(std::tuple(type.family, type.width, type.is_unsigned),
            std::tuple(TypeFamily::kInteger, 32, true));
  using Followed = std::map<TableId, std::pair<std::string, bool>>;
  EXPECT_EQ(decode_list<Followed>(stream.metadata("binlog/roster").value_or("")),
            (Followed{{1, {"token", false}}}));
  EXPECT_EQ(capture::Progress::load(stream, 1).after, "k");
  EXPECT_EQ(stream.metadata("wal/position"), "0/16");
  EXPECT_EQ(stream.spool().progress().value_or(stream::Spool::Progress()).parts, 1);
}

TEST(Format1, AStoreOpensWholeAfterACrashAtAnyStepOfItsMigration) {
  for (std::size_t converted = 0; converted <= format_1_store().size() + 1; ++converted) {
    SCOPED_TRACE(converted);
    const Folder folder;
    write_store(folder / "store", converted);
    for (const stream::Access access : {stream::Access::kRead, stream::Access::kWrite}) {
      stream::Stream stream(folder / "store", access, {}, upgrade::store_record);
      expect_whole(stream);
    }
    stream::Stream without_migration(folder / "store", stream::Access::kWrite);
    expect_whole(without_migration);
    EXPECT_EQ(without_migration.spool().part(0), spool_part(migrated("note/table/1", format_1_progress())));
  }
}

// Digests of it are stored in format 1, and a difference would have every transformed table scanned again.
TEST(Format1, AVersionsSignatureIsItsOldLayout) {
  const std::string stored = format_1_store().at("schema/\0\0\0\2"s);
  EXPECT_EQ(Schema::decode(upgrade::schema_record(stored)).signature(), stored);
}

}  // namespace
}  // namespace tailrace::test
