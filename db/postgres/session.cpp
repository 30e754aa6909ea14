// What a Connection keeps in the server's session, and how it does without one behind a pooler.

#include <fmt/core.h>
#include <libpq-fe.h>

#include <memory>
#include <utility>

#include "base/text.h"
#include "db/postgres/connection.h"
#include "db/postgres/database.h"

namespace tailrace::db::postgres {
namespace {

using SettingValues = std::map<std::string, std::optional<std::string>>;

// Until the transaction ends, this undoes what the pool's earlier clients have set. The pooler itself keeps
// the first two exceptions as we asked for them, the third is ours by now, and the others cannot be changed.
constexpr const char* kAsNewSession = R"(
    SET LOCAL SESSION AUTHORIZATION DEFAULT; SET LOCAL role TO DEFAULT; SET LOCAL search_path TO DEFAULT;
    SELECT count(set_config(name, NULL, true)) FROM pg_catalog.pg_settings
    WHERE source = 'session' AND setting <> reset_val AND name <> ALL ('{client_encoding, application_name, statement_timeout,
      temp_buffers, transaction_isolation, transaction_read_only, transaction_deferrable}');)";

// What DISCARD ALL does, which cannot run in a transaction. It spares the statements that the pooler itself
// has prepared.
constexpr const char* kResetSession = R"(
    SET SESSION AUTHORIZATION DEFAULT; RESET ROLE; RESET ALL; SET client_encoding = 'UTF8'; CLOSE ALL; UNLISTEN *;
    DISCARD TEMP; DISCARD SEQUENCES; SELECT pg_advisory_unlock_all();
    SELECT string_agg(format('DEALLOCATE %I;', name), '') FROM pg_prepared_statements WHERE from_sql)";

// The pool's other clients may count on these, as on those of a connect_query, so a reset must not lose them.
// The role comes last, as it may be unable to set the others.
constexpr const char* kFoundSettings = R"(
    SELECT string_agg(format('SELECT pg_catalog.set_config(%L, %L, false);', name, setting), '' ORDER BY step)
    FROM (SELECT 1 AS step, name, setting FROM pg_catalog.pg_settings
          WHERE source = 'session' AND name <> ALL ('{temp_buffers, transaction_isolation, transaction_read_only,
            transaction_deferrable}')
          UNION ALL SELECT 2, 'session_authorization', current_setting('session_authorization')
          UNION ALL SELECT 3, 'role', current_setting('role')) found)";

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
  if (is_local) sql += kAsNewSession;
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

const char* access_mode(bool is_read_only) { return is_read_only ? "READ ONLY" : "READ WRITE"; }

bool has_application_name(PGconn* connection) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(PQconninfo(connection),
                                                                             PQconninfoFree);
  for (const PQconninfoOption* each = options.get(); each != nullptr && each->keyword != nullptr; ++each) {
    if (std::string_view(each->keyword) == "application_name") return each->val != nullptr;
  }
  return false;
}

}  // namespace

// A pooler gives its clients process ids of its own making. It never shares a replication session, which also
// streams outside any transaction, where local settings would not reach.
std::string Connection::start_session(Mode mode) {
  const Result session = exchange(
      fmt::format("SET LOCAL statement_timeout = 0; SET TRANSACTION ISOLATION LEVEL READ COMMITTED; "
                  "SELECT pg_backend_pid(), max({}) FROM pg_stat_activity WHERE pid = pg_backend_pid()",
                  kSessionName));
  if (!has_application_name(connection_.get())) settings_["application_name"] = "tailrace";
  const bool has_pooler = session.number(0, 0) != PQbackendPID(connection_.get());
  is_pooled_ = has_pooler && mode == Mode::kSql;
  if (is_pooled_) {
    is_read_only_ = exchange(
                        "SET LOCAL statement_timeout = 0; SET TRANSACTION ISOLATION LEVEL READ COMMITTED; "
                        "SELECT reset_val = 'on' OR pg_is_in_recovery() FROM pg_catalog.pg_settings "
                        "WHERE name = 'default_transaction_read_only'")
                        .flag(0, 0);
    return {};
  }
  if (has_pooler) check_replicates();
  exchange(fixed_settings(false) + chosen_settings(settings_, false));
  return session.text(0, 1);
}

// A pooler that is told to ignore the request for replication gives us one of its shared sessions.
void Connection::check_replicates() {
  try {
    exchange("IDENTIFY_SYSTEM");
  } catch (const Error& error) {
    if (has_state(error, "42601")) throw pooler_refuses_replication();
    throw;
  }
}

std::string Connection::pooled_settings() const {
  return fmt::format("SET LOCAL statement_timeout = 0; SET TRANSACTION {}; {}{}", access_mode(is_read_only_),
                     fixed_settings(true), chosen_settings(settings_, true));
}

void Connection::set(const SettingValues& settings) {
  await_pipeline();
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
  if (sql == "BEGIN" && PQtransactionStatus(connection_.get()) == PQTRANS_IDLE) {
    is_in_callers_transaction_ = true;
    // Our own settings would hide them.
    found_settings_ = exchange(fmt::format("BEGIN ISOLATION LEVEL READ COMMITTED, {}; {}",
                                           access_mode(is_read_only_), kFoundSettings))
                          .text(0, 0);
    return exchange(pooled_settings());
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
  await_pipeline();
  if (!is_pooled_ || in_transaction()) {
    statement();
    return;
  }
  is_in_callers_transaction_ = false;
  if (PQtransactionStatus(connection_.get()) == PQTRANS_IDLE) exchange("BEGIN; " + pooled_settings());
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
  const bool resets = std::exchange(has_session_state_, false);
  const std::string found = std::exchange(found_settings_, {});
  if (PQtransactionStatus(connection_.get()) == PQTRANS_IDLE) return;
  if (held_locks_ > 0) {
    exchange(verb + " AND CHAIN; " + pooled_settings());
  } else if (resets) {  // In a chained transaction, so that no other client comes between.
    exchange(exchange(verb + " AND CHAIN; " + kResetSession).text(0, 0) + found + "COMMIT");
  } else {
    exchange(verb);
  }
}

Error pooler_refuses_replication() {
  return {
      Fault::kOperatorAction, "the url leads to a connection pooler that does not pass on replication",
      R"(give the url of the PostgreSQL server itself; or use capture = "trigger" or a polling strategy)"};
}

}  // namespace tailrace::db::postgres
