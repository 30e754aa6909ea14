// What a Connection keeps in the server's session, and how it does without one behind a pooler.

#include <fmt/core.h>
#include <libpq-fe.h>

#include "base/text.h"
#include "db/postgres/connection.h"
#include "db/postgres/database.h"

namespace tailrace::db::postgres {
namespace {

using SettingValues = std::map<std::string, std::optional<std::string>>;

// A role's or a server's defaults must not change how values are spelt, hide rows, or cut work short.
std::string fixed_settings(bool is_local) {
  constexpr const char* kSettings =
      "DateStyle = ISO, IntervalStyle = postgres, TimeZone = 'UTC', extra_float_digits = 3, bytea_output = "
      "hex,"
      "lc_monetary = 'C', standard_conforming_strings = on, array_nulls = on, xmloption = content,"
      "quote_all_identifiers = off, row_security = off, statement_timeout = 0, lock_timeout = 0,"
      "idle_in_transaction_session_timeout = 0, exit_on_error = off, jit = off,"
      "default_transaction_isolation = 'read committed',"
      // A session that has lost us would keep its locks for hours.
      "tcp_keepalives_idle = 30, tcp_keepalives_interval = 10, tcp_keepalives_count = 6";
  std::string sql = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; ";
  for (const std::string_view setting : split(kSettings, ','))
    sql += fmt::format("SET {} {}; ", is_local ? "LOCAL" : "SESSION", setting);
  // Not every version has these timeouts. And what we take for committed must outlast a crash.
  return sql + fmt::format(R"(
      SELECT set_config(name, '0', {0}) FROM unnest('{{idle_session_timeout, transaction_timeout}}'::text[]) name
      WHERE current_setting(name, true) <> '0';
      SELECT set_config('synchronous_commit', 'local', {0}) WHERE current_setting('synchronous_commit') = 'off';)",
                           is_local);
}

// It counts on standard_conforming_strings.
std::string chosen_settings(const SettingValues& settings, bool is_local) {
  std::string sql;
  for (const auto& [name, value] : settings) {
    sql += fmt::format("SELECT set_config({}, {}, {});", enclose(name, '\''),
                       value ? enclose(*value, '\'') : "NULL", is_local);
  }
  return sql;
}

}  // namespace

// A pooler gives its clients process ids of its own making. It never shares a replication session, which also
// streams outside any transaction, where local settings would not reach.
std::string Connection::start_session(Mode mode) {
  const Result session = exchange(
      fmt::format("SET LOCAL statement_timeout = 0; SET TRANSACTION ISOLATION LEVEL READ COMMITTED; "
                  "SELECT pg_backend_pid(), max({}) FROM pg_stat_activity WHERE pid = pg_backend_pid()",
                  kSessionName));
  is_pooled_ = mode == Mode::kSql && session.number(0, 0) != PQbackendPID(connection_.get());
  if (is_pooled_) return {};
  exchange(fixed_settings(false));
  return session.text(0, 1);
}

void Connection::set(const SettingValues& settings) {
  if (!is_pooled_ || PQtransactionStatus(connection_.get()) != PQTRANS_IDLE)
    exchange(chosen_settings(settings, is_pooled_));
  for (const auto& [name, value] : settings) settings_[name] = value;
}

void Connection::lock(const std::string& name) {
  with_settings([&] {
    exchange("SELECT pg_advisory_lock(hashtextextended($1, 0))", {name});
    ++held_locks_;
  });
}

void Connection::unlock(const std::string& name) {
  with_settings([&] {
    --held_locks_;
    exchange("SELECT pg_advisory_unlock(hashtextextended($1, 0))", {name});
  });
}

Result Connection::run_pooled(const std::string& sql, const std::vector<std::string>& parameters,
                              Format format) {
  Result result(nullptr);
  if (sql == "COMMIT" || sql == "ROLLBACK") {
    end_pooled(sql);
    return result;
  }
  const bool is_alone = !in_transaction() && held_locks_ == 0;
  const auto statement = [&] {
    result = exchange(sql, parameters, format);
    const std::string_view tag = result.result_ ? PQcmdStatus(result.result_.get()) : "";
    if (tag == "BEGIN" || tag == "START TRANSACTION") is_in_callers_transaction_ = true;
  };
  try {
    with_settings(statement);
  } catch (const Error& error) {
    // A user's VACUUM, say, cannot run in a transaction. It goes without our settings.
    if (!is_alone || !(has_state(error, "25001") || has_state(error, "2D000"))) throw;
    statement();
  }
  return result;
}

void Connection::with_settings(const std::function<void()>& statement) {
  if (!is_pooled_ || in_transaction()) {
    statement();
    return;
  }
  is_in_callers_transaction_ = false;
  if (PQtransactionStatus(connection_.get()) == PQTRANS_IDLE)
    exchange("BEGIN; " + fixed_settings(true) + chosen_settings(settings_, true));
  try {
    statement();
  } catch (const Error&) {
    const PGTransactionStatusType status = PQtransactionStatus(connection_.get());
    if (status == PQTRANS_INERROR || status == PQTRANS_INTRANS) end_pooled("ROLLBACK");
    throw;
  }
  if (!is_in_callers_transaction_) end_pooled("COMMIT");
}

// A pooler leaves us the session that has our locks for as long as some transaction is open.
void Connection::end_pooled(const std::string& verb) {
  is_in_callers_transaction_ = false;
  if (PQtransactionStatus(connection_.get()) == PQTRANS_IDLE) return;
  exchange(held_locks_ == 0
               ? verb
               : verb + " AND CHAIN; " + fixed_settings(true) + chosen_settings(settings_, true));
}

}  // namespace tailrace::db::postgres
