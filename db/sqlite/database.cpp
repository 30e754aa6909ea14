#include "db/sqlite/database.h"

#include <fmt/core.h>
#include <sqlite3.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "base/heartbeat.h"
#include "base/text.h"
#include "db/sqlite/type_mapping.h"
#include "model/row.h"
#include "model/value_text.h"

namespace tailrace::db::sqlite {
namespace {

bool is_stopping(void* stop) {
  Heartbeat::beat();
  return static_cast<const std::stop_token*>(stop)->stop_requested();
}

// Short naps, because a busy application leaves only short gaps between its own writes.
int wait_for_lock(void* stop, int attempts) {
  constexpr int kMostAttempts = 5000;
  if (is_stopping(stop) || attempts >= kMostAttempts) return 0;
  std::this_thread::sleep_for(Duration(2));
  return 1;
}

std::filesystem::path resolved(const std::filesystem::path& path) {
  std::error_code ignored;  // A file that is missing resolves to nothing.
  return std::filesystem::canonical(path, ignored);
}

// These columns convert nothing. ANY does so only in a STRICT table.
bool keeps_any_kind(const Type& type) {
  return type.declared.empty() || lower_case(type.declared) == "any" || type.kind == Kind::kBytes;
}

}  // namespace

Engine engine() {
  return {.spec = {.name = kEngine, .schemes = {"sqlite", "sqlite3"}, .is_file = true},
          .roles = Roles::of<Sqlite>(),
          .dialect = &dialect(),
          .dialect_names = {kEngine},
          .enforces_types = false,
          .writer_blocks_readers = true,
          .connect = [](const config::Endpoint& endpoint, Purpose purpose, const std::stop_token& stop)
              -> std::unique_ptr<Database> { return std::make_unique<Sqlite>(endpoint.path, purpose, stop); },
          .most_columns = 2000,
          .parse_type = parse_type,
          .instant_type = "TEXT",
          .mixes_kinds = keeps_any_kind};
}

Sqlite::Sqlite(const std::filesystem::path& path, Purpose purpose, std::stop_token stop)
    : path_(path.empty() ? path : std::filesystem::absolute(path)),
      stop_(std::move(stop)),
      handle_(nullptr, sqlite3_close_v2) {
  const bool is_new = purpose != Purpose::kSource && access(path_.c_str(), F_OK) != 0;
  int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
  if (is_new) flags |= purpose == Purpose::kTarget ? SQLITE_OPEN_CREATE : SQLITE_OPEN_MEMORY;
  sqlite3* opened = nullptr;
  const int code = sqlite3_open_v2(path_.c_str(), &opened, flags, nullptr);
  handle_.reset(opened);
  if (code != SQLITE_OK) {
    errno = sqlite3_system_errno(opened);
    throw os_error("open " + path_.string());
  }
  file_ = resolved(path_);
  sqlite3_busy_handler(opened, wait_for_lock, &stop_);
  sqlite3_progress_handler(opened, 100'000, [](void* token) { return is_stopping(token) ? 1 : 0; }, &stop_);
  // In a file that we create, readers and our writes do not block each other.
  if (is_new) execute("PRAGMA journal_mode = WAL");
  // With a rollback journal, FULL can still lose the last commit to a power cut.
  execute("PRAGMA synchronous = EXTRA; PRAGMA cache_size = -16000");
  // Targets are loaded table by table. Most builds of SQLite have this off anyway.
  if (purpose == Purpose::kTarget) execute("PRAGMA foreign_keys = OFF");
}

void Sqlite::check(int code) const {
  if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE) return;
  check_stop(stop_);
  const std::string message = fmt::format("{}: {}", path_.string(), sqlite3_errmsg(handle()));
  switch (code) {
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
    case SQLITE_PROTOCOL:
      throw Error(Fault::kTransient, message, "another program has held a lock on it for 10 seconds");
    case SQLITE_FULL:
      throw Error(Fault::kTransient, message, "free some disk space");
    case SQLITE_CONSTRAINT:
    case SQLITE_MISMATCH:
    case SQLITE_TOOBIG:
      throw Error(Fault::kRejected, message,
                  "change the column or constraint so that the row fits; nothing was skipped");
    case SQLITE_READONLY:
    case SQLITE_CANTOPEN:
      throw Error(Fault::kOperatorAction, message, "let this user write to the file and to its folder");
    case SQLITE_NOMEM:
      throw Error(Fault::kOperatorAction, message,
                  "allow Tailrace more memory, or exclude the largest columns");
    case SQLITE_CORRUPT:
    case SQLITE_IOERR:
      throw Error(Fault::kOperatorAction, message,
                  "check the disk, and the file with PRAGMA integrity_check");
    case SQLITE_NOTADB:
      throw Error(Fault::kOperatorAction, message, "check the path in the url");
    default:
      throw Error(Fault::kOperatorAction, message,
                  "look for a trigger, view or constraint in the file that this message names");
  }
}

bool Sqlite::is_being_written() {
  sqlite3_busy_handler(handle(), nullptr, nullptr);
  const int code = sqlite3_exec(handle(), "BEGIN IMMEDIATE; ROLLBACK", nullptr, nullptr, nullptr);
  sqlite3_busy_handler(handle(), wait_for_lock, &stop_);
  if (code != SQLITE_BUSY) check(code);
  return code == SQLITE_BUSY;
}

bool Sqlite::is_strict(const TableName& name) {
  return !query(fmt::format("SELECT 1 FROM pragma_table_list({}) WHERE schema = 'main' AND strict",
                            literal(name.table)))
              .empty();
}

// An open connection would go on using a file that was deleted or replaced, or that a link has left.
void Sqlite::check_not_moved() const {
  int moved = 0;
  sqlite3_file_control(handle(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  if (moved != 0 || (!file_.empty() && resolved(path_) != file_))
    throw Error(Fault::kTransient, fmt::format("{} was replaced or removed", path_.string()));
}

std::uint64_t Sqlite::execute(const std::string& sql) {
  check(sqlite3_exec(handle(), sql.c_str(), nullptr, nullptr, nullptr));
  return static_cast<std::uint64_t>(sqlite3_changes64(handle()));
}

TextRows Sqlite::query(const std::string& sql) {
  TextRows rows;
  Statement statement(*this, sql);
  statement.run([&] {
    rows.emplace_back();
    for (int column = 0; column < statement.columns(); ++column) {
      const Value value = statement.value(column);
      rows.back().push_back(value.is_null() ? "" : to_text(value));
    }
    return true;
  });
  return rows;
}

void Sqlite::begin() {
  check_not_moved();
  execute("BEGIN IMMEDIATE");
}

void Sqlite::rollback() {
  if (sqlite3_get_autocommit(handle()) == 0) execute("ROLLBACK");
}

// Only the table's definition shows such a clause, and a comment may stand between its words.
bool Sqlite::resolves_conflicts(const TableName& table) {
  return !query(
              fmt::format("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = {} COLLATE NOCASE AND "
                          "upper(sql) GLOB '*[^A-Z_]CONFLICT[^A-Z_]*'",
                          literal(table.table)))
              .empty();
}

std::string Sqlite::source_advice() {
  if (query("PRAGMA journal_mode")[0][0] == "wal") return {};
  return "while Tailrace reads, the application's commits wait; run PRAGMA journal_mode = WAL once to avoid "
         "that";
}

std::string Sqlite::identify(const TableName& name) {
  return std::filesystem::weakly_canonical(path_) / lower_case(name.table);
}

void Sqlite::check_writable(const TableName& name, bool exists) {
  if (!exists && lower_case(name.table).starts_with("sqlite_")) {
    throw Error(
        Fault::kOperatorAction,
        fmt::format(R"(SQLite keeps the name {} for itself, as it begins with "sqlite_")", name.table),
        "give the table another target");
  }
  const std::filesystem::path folder = path_.parent_path();
  if (access(folder.c_str(), W_OK) != 0) throw os_error("write in " + folder.string());
  if (access(path_.c_str(), W_OK) != 0 && errno != ENOENT) throw os_error("write to " + path_.string());
}

Statement::Statement(const Sqlite& database, const std::string& sql)
    : database_(database), statement_(nullptr, sqlite3_finalize) {
  sqlite3_stmt* prepared = nullptr;
  database.check(sqlite3_prepare_v2(database.handle(), sql.c_str(), -1, &prepared, nullptr));
  statement_.reset(prepared);
}

void Statement::bind(int parameter, const Value& value) {
  sqlite3_stmt* const statement = statement_.get();
  const char* const bytes = value.bytes.empty() ? "" : value.bytes.data();  // A null pointer would bind NULL.
  if (value.is_null()) {
    database_.check(sqlite3_bind_null(statement, parameter));
  } else if (value.is_float()) {
    database_.check(sqlite3_bind_double(statement, parameter, value.real()));
  } else if (value.kind == Kind::kBool || value.kind == Kind::kInt) {
    database_.check(sqlite3_bind_int64(statement, parameter, value.number));
  } else if (value.kind == Kind::kBytes) {
    database_.check(sqlite3_bind_blob64(statement, parameter, bytes, value.bytes.size(), SQLITE_TRANSIENT));
  } else {
    std::string other;  // A key of another engine.
    if (value.kind != Kind::kText) put_sql_text(other, value);
    database_.check(sqlite3_bind_text64(statement, parameter, other.empty() ? bytes : other.data(),
                                        other.empty() ? value.bytes.size() : other.size(), SQLITE_TRANSIENT,
                                        SQLITE_UTF8));
  }
}

void Statement::bind_row(std::string_view row) {
  int parameter = 0;
  for (RowReader reader(row); !reader.done();) bind(++parameter, reader.next());
}

void Statement::run(const std::function<bool()>& visit) {
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> reset_at_end(statement_.get(), sqlite3_reset);
  int code = sqlite3_step(statement_.get());
  while (code == SQLITE_ROW && visit()) code = sqlite3_step(statement_.get());
  database_.check(code);
}

int Statement::columns() const { return sqlite3_column_count(statement_.get()); }

std::string Statement::name(int column) const { return sqlite3_column_name(statement_.get(), column); }

std::string Statement::declared_type(int column) const {
  const char* const declared = sqlite3_column_decltype(statement_.get(), column);
  return declared == nullptr ? "" : declared;
}

Value Statement::value(int column) const {
  sqlite3_stmt* const statement = statement_.get();
  const int type = sqlite3_column_type(statement, column);
  if (type == SQLITE_NULL) return {};
  if (type == SQLITE_INTEGER) return Value::integer(sqlite3_column_int64(statement, column));
  if (type == SQLITE_FLOAT) return Value::float64(sqlite3_column_double(statement, column));
  const void* const bytes =
      type == SQLITE_TEXT ? sqlite3_column_text(statement, column) : sqlite3_column_blob(statement, column);
  // Otherwise a value for which there is no memory would read as an empty one.
  if (bytes == nullptr && sqlite3_errcode(database_.handle()) == SQLITE_NOMEM) database_.check(SQLITE_NOMEM);
  const auto size = static_cast<std::size_t>(sqlite3_column_bytes(statement, column));
  return Value::of(type == SQLITE_TEXT ? Kind::kText : Kind::kBytes,
                   std::string_view(static_cast<const char*>(bytes), size));
}

void Statement::encode(std::string& row, int first_column) const {
  row.clear();
  for (int column = first_column; column < columns(); ++column) put_value(row, value(column));
}

std::string placeholders(std::size_t count) {
  std::vector<std::string> marks;
  while (marks.size() < count) marks.push_back(fmt::format("?{}", marks.size() + 1));
  return join(marks);
}

}  // namespace tailrace::db::sqlite
