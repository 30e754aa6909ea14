// PRAGMA foreign_keys does nothing inside a transaction, but the connection's own switch works there.

#include <fmt/core.h>
#include <sqlite3.h>

#include "base/text.h"
#include "db/sqlite/database.h"

namespace tailrace::db::sqlite {
namespace {

int note_foreign_keys_pragma(void* wanted, int action, const char* name, const char* value,
                             const char* /*database*/, const char* /*trigger*/) {
  if (action == SQLITE_PRAGMA && value != nullptr && lower_case(name) == "foreign_keys") {
    const std::string word = lower_case(value);
    *static_cast<std::optional<bool>*>(wanted) =
        word != "off" && word != "0" && word != "false" && word != "no";
  }
  return SQLITE_OK;
}

}  // namespace

void Sqlite::enforce_foreign_keys(bool enforces) {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-vararg)
  check(sqlite3_db_config(handle(), SQLITE_DBCONFIG_ENABLE_FKEY, enforces ? 1 : 0, nullptr));
}

// The usual way to rebuild a table starts with PRAGMA foreign_keys = OFF. If that were ignored, its DROP
// TABLE would cascade.
std::uint64_t Sqlite::execute_as_user(const std::string& sql) {
  if (lower_case(sql).find("foreign_keys") == std::string::npos) return execute(sql);
  for (const char* rest = sql.c_str(); *rest != '\0';) {
    std::optional<bool> wanted;
    sqlite3_stmt* prepared = nullptr;
    const char* const start = rest;
    sqlite3_set_authorizer(handle(), note_foreign_keys_pragma, &wanted);
    const int code = sqlite3_prepare_v2(handle(), start, -1, &prepared, &rest);
    sqlite3_set_authorizer(handle(), nullptr, nullptr);
    check(code);
    sqlite3_finalize(prepared);
    execute(std::string(start, rest));
    if (wanted) enforce_foreign_keys(*wanted);
  }
  return static_cast<std::uint64_t>(sqlite3_changes64(handle()));
}

// The commit's own error names no table.
void Sqlite::check_deferred() {
  int is_broken = 0;
  int unused = 0;
  check(sqlite3_db_status(handle(), SQLITE_DBSTATUS_DEFERRED_FKS, &is_broken, &unused, 0));
  if (is_broken == 0) return;
  std::vector<std::string> keys;
  for (const auto& row : query(R"(SELECT DISTINCT "table", parent FROM pragma_foreign_key_check)"))
    keys.push_back(fmt::format(R"(from "{}" to "{}")", row[0], row[1]));
  throw Error(Fault::kRejected,
              fmt::format("{}: rows violate the foreign key {}", path_.string(), join(keys)));
}

// A key that names no columns of its parent refers to the primary key.
std::vector<ForeignKey> Sqlite::foreign_keys(const TableName& table) {
  return group_foreign_keys(query(fmt::format(
      R"(SELECT k.id, {}, k."table", k."from",
                coalesce(k."to", (SELECT name FROM pragma_table_info(k."table") WHERE pk = k.seq + 1))
         FROM pragma_foreign_key_list({}) k)",
      literal(table.space), literal(table.table))));
}

}  // namespace tailrace::db::sqlite
