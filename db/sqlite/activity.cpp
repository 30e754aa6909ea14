#include <fmt/core.h>
#include <sqlite3.h>

#include "config/schedule.h"
#include "db/sqlite/database.h"

namespace tailrace::db::sqlite {
namespace {

class SqliteActivity final : public Activity {
 public:
  explicit SqliteActivity(Sqlite& database) : database_(database) {}

  std::string grant_to_read(const TableName& /*table*/,
                            const std::vector<std::string>& /*columns*/) override {
    return {};
  }

  // With a rollback journal, a read blocks every commit, and so no table can change meanwhile.
  ConnectionRoom connection_room() override {
    database_.check_not_moved();  // Another connection would open the new file with the old one's journal.
    return {.free = database_.query("PRAGMA journal_mode").at(0).at(0) == "wal" ? INT32_MAX : 0};
  }

  CursorFacts cursor_facts(const TableInfo& table, const ColumnInfo& column) override {
    const auto facts =
        database_.query(fmt::format(R"(
        SELECT pk = 1 OR EXISTS (SELECT 1 FROM pragma_index_list({0}) l, pragma_index_info(l.name) i
                                 WHERE NOT l.partial AND i.seqno = 0 AND i.name = {1}),
               pk = 1 AND NOT EXISTS (SELECT 1 FROM pragma_index_list({0}) WHERE origin = 'pk'),
               dflt_value LIKE '%now%' OR dflt_value LIKE '%current%'
        FROM pragma_table_xinfo({0}) WHERE name = {1})",
                                    database_.literal(table.name.table), database_.literal(column.name)));
    if (facts.empty()) return {};
    const bool is_row_id = facts[0][1] == "1";
    return {.indexed = facts[0][0] == "1",
            .by_server = is_row_id || facts[0][2] == "1",
            .in_commit_order = is_row_id};
  }

  ServerClock clock() override {
    const Instant now = wall_clock();
    return {.now = now,
            .offset =
                std::min(config::zone_offset({}, now), config::zone_offset({}, now + (2 * kMicrosPerHour)))};
  }

  std::string blind_spot() override {
    return sqlite3_db_readonly(database_.handle(), "main") == 1
               ? "without write access to the file, an open transaction cannot be seen; let this user write "
                 "to it"
               : "";
  }

  // There is one writer at a time, and the next commit is its own.
  std::optional<OpenWork> open_work() override {
    const std::string version = database_.query("PRAGMA data_version")[0][0];
    return database_.is_being_written() ? OpenWork{{version}} : OpenWork{{}};
  }

  // Each connection counts the versions for itself.
  [[nodiscard]] bool has_lasting_names() const override { return false; }

  // A table that is made again may get the same page and the same SQL. But each CREATE adds one to both the
  // version and the objects, so their difference moves exactly when something was dropped or altered.
  Storage storage(const std::vector<const TableInfo*>& tables) override {
    const std::string changes = database_.query(
        "SELECT schema_version - (SELECT count(sql) FROM sqlite_master WHERE name <> 'sqlite_sequence') FROM "
        "pragma_schema_version")[0][0];
    Storage found;
    for (const TableInfo* table : tables) found[table->name] = {{.mark = changes}};
    return found;
  }

 private:
  Sqlite& database_;
};

}  // namespace

std::unique_ptr<Activity> Sqlite::activity() { return std::make_unique<SqliteActivity>(*this); }

}  // namespace tailrace::db::sqlite
