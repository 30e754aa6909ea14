#include "db/postgres/connection.h"

#include <fmt/core.h>
#include <libpq-fe.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <future>
#include <thread>

#include "base/text.h"
#include "db/postgres/hosts.h"
#include "db/postgres/pipeline.h"

namespace tailrace::db::postgres {
namespace {

using Handle = std::unique_ptr<PGconn, void (*)(PGconn*)>;

struct Unreachable : Error {
  using Error::Error;
};

std::string first_line(std::string_view message) {
  return std::string(message.substr(0, message.find('\n')));
}

std::string field(const PGresult* result, int code) {
  const char* const text = PQresultErrorField(result, code);
  return text == nullptr ? "" : text;
}

// The DETAIL of an error is left out, as it quotes rows.
Error server_error(const PGresult* result) {
  const std::string state = field(result, PG_DIAG_SQLSTATE);
  if (state.empty()) return {Fault::kTransient, first_line(PQresultErrorMessage(result))};
  const std::string message = fmt::format("{} (SQLSTATE {})", field(result, PG_DIAG_MESSAGE_PRIMARY), state);
  const std::string hint = field(result, PG_DIAG_MESSAGE_HINT);
  const auto is_any = [&](std::initializer_list<std::string_view> prefixes) {
    return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return state.starts_with(prefix); });
  };
  if (is_any({"08", "40", "53", "57", "55006", "55P03"})) return {Fault::kTransient, message, hint};
  // The catalog's functions see past a query's snapshot, and so fail for an object that was dropped
  // meanwhile. These messages have no code of their own, and are never translated.
  if (state == "XX000" &&
      (message.starts_with("could not open relation with OID") || message.starts_with("cache lookup failed")))
    return {Fault::kTransient, message, hint};
  if (state == "23514" && field(result, PG_DIAG_SOURCE_FUNCTION) == "ExecFindPartition") {
    return {
        Fault::kRejected, message,
        "give the table a partition for the row, or a DEFAULT one for all later rows; nothing was skipped"};
  }
  if (is_any({"21", "22", "23", "54"})) {
    return {Fault::kRejected, message,
            "change the column or constraint so that the row fits; nothing was skipped"};
  }
  if (state == "25006") {
    return {Fault::kOperatorAction, message,
            "connect to the primary, with default_transaction_read_only = off"};
  }
  if (state == "42501") {
    return {Fault::kOperatorAction, message,
            "grant this to the role in the url; docs/operations.md lists the privileges"};
  }
  return {Fault::kOperatorAction, message,
          hint.empty() ? "see the server's log, which has the statement that failed" : hint};
}

// Otherwise the server would go on waiting, and keep its locks or a half-made slot. PQcancel has no
// timeout, so it is left behind if the server does not answer.
void cancel_query(PGconn* connection) {
  std::packaged_task<void()> task(
      [cancel = std::shared_ptr<PGcancel>(PQgetCancel(connection), PQfreeCancel)] {
        std::array<char, 256> ignored{};
        PQcancel(cancel.get(), ignored.data(), ignored.size());
      });
  const std::future<void> sent = task.get_future();
  std::thread(std::move(task)).detach();
  sent.wait_for(std::chrono::seconds(1));
}

// libpq gives no code for a failed login.
bool is_about_a_limit(std::string_view message) {
  return std::ranges::any_of(
      std::array{"too many clients", "too many connections", "connection slots", "max_wal_senders",
                 "max_client_conn"},
      [&](const char* words) { return message.find(words) != std::string_view::npos; });
}

bool is_about_a_pools_server(std::string_view message) {
  return std::ranges::any_of(
      std::array{"server login has been failing", "pgbouncer cannot connect to server",
                 "client_login_timeout", "query_wait_timeout"},
      [&](const char* words) { return message.find(words) != std::string_view::npos; });
}

Handle log_in(const std::string& url, const std::string& password, Connection::Mode mode) {
  // A pooler refuses this parameter, so it is sent only if it matters.
  const char* const no_replication = url.find("replication") == std::string::npos ? nullptr : "false";
  const bool is_replication = mode == Connection::Mode::kReplication;
  const char* const replication = is_replication ? "database" : no_replication;
  // The URL overrides what stands before it. A pooler would leave our application_name in its sessions, so
  // that is set only in start_session().
  const std::array<const char*, 9> keys = {"connect_timeout",  "keepalives_idle", "keepalives_interval",
                                           "keepalives_count", "password",        "dbname",
                                           "client_encoding",  "replication",     nullptr};
  const std::array<const char*, 9> values = {"10",        "30",   "10",        "3",    password.c_str(),
                                             url.c_str(), "UTF8", replication, nullptr};
  Handle handle(PQconnectdbParams(keys.data(), values.data(), 1), PQfinish);
  if (PQstatus(handle.get()) == CONNECTION_OK) return handle;
  const std::string message = PQerrorMessage(handle.get());
  if (is_about_a_limit(message))
    throw Error(Fault::kTransient, first_line(message), "raise that limit, or close other connections");
  // These are PgBouncer's words. It answers a ping also while its server is down.
  if (message.find("unsupported startup parameter: replication") != std::string::npos && is_replication)
    throw pooler_refuses_replication();
  if (is_about_a_hosts_role(message)) {
    throw Error(Fault::kTransient,
                "none of the url's hosts is of the kind that target_session_attrs asks for",
                "promote a standby, or change the url");
  }
  if (is_about_a_pools_server(message))
    throw Error(Fault::kTransient, first_line(message), "check that the server behind the pooler is running");
  // A server that is up and still refuses us needs a person.
  const PGPing ping = message.ends_with("timeout expired\n") ? PQPING_NO_RESPONSE
                                                             : PQpingParams(keys.data(), values.data(), 1);
  const char* const hint = "check that the server is running, and the host and port in the url";
  if (ping == PQPING_NO_RESPONSE) throw Unreachable(Fault::kTransient, first_line(message), hint);
  if (ping == PQPING_REJECT) throw Error(Fault::kTransient, first_line(message), hint);
  handle.reset(PQconnectdbParams(keys.data(), values.data(), 1));  // It may have come up just now.
  if (PQstatus(handle.get()) == CONNECTION_OK) return handle;
  throw Error(Fault::kOperatorAction, first_line(PQerrorMessage(handle.get())),
              "check the user, password and database in the url, and the server's pg_hba.conf");
}

// Without a primary, any host will do for reading.
Handle log_in_to_best_host(const std::string& url, const std::string& password, Connection::Mode mode) {
  if (!seeks_primary(url)) return log_in(url, password, mode);
  try {
    return log_in(for_primary(url), password, mode);
  } catch (const Error&) {
    return log_in(url, password, mode);
  }
}

// `session` is empty behind a pooler, where the session that we last had may be another client's by now.
Finding look_at(const config::Endpoint& endpoint, const std::string& session, bool ends_idle,
                const std::stop_token& stop) {
  Finding finding = Finding::kAlive;
  try {
    Connection other(endpoint, Connection::Mode::kSql, stop);
    if (session.empty()) return finding;
    const Result found = other.run(
        fmt::format(
            "SELECT pid, wait_event IN ('ClientRead', 'ClientWrite') FROM pg_stat_activity WHERE {} = $1",
            kSessionName),
        {session});
    if (found.rows() == 0) return Finding::kGone;
    if (!found.flag(0, 1)) return finding;
    finding = Finding::kIdle;
    if (ends_idle) other.run("SELECT pg_terminate_backend($1)", {found.text(0, 0)});
    return finding;
  } catch (const Unreachable&) {
    return Finding::kNoAnswer;
  } catch (const Error&) {
    return finding;
  }
}

}  // namespace

Result::Result(pg_result* result) : result_(result, PQclear) {}

int Result::rows() const { return PQntuples(result_.get()); }
int Result::columns() const { return PQnfields(result_.get()); }
std::string Result::text(int row, int column) const { return PQgetvalue(result_.get(), row, column); }
std::string Result::column_name(int column) const { return PQfname(result_.get(), column); }
std::int32_t Result::column_modifier(int column) const { return PQfmod(result_.get(), column); }
std::uint32_t Result::column_type(int column) const { return PQftype(result_.get(), column); }

std::int64_t Result::number(int row, int column) const {
  return parse_number<std::int64_t>(text(row, column)).value_or(0);
}

std::uint64_t Result::changed_rows() const {
  return parse_number<std::uint64_t>(PQcmdTuples(result_.get())).value_or(0);
}

bool Result::has_failed() const { return result_ && PQresultStatus(result_.get()) == PGRES_FATAL_ERROR; }

bool Result::ends_session() const {
  return has_failed() && field(result_.get(), PG_DIAG_SEVERITY_NONLOCALIZED) != "ERROR";
}

Error Result::error() const { return server_error(result_.get()); }

Connection::Connection(const config::Endpoint& endpoint, Mode mode, std::stop_token stop)
    : stop_(std::move(stop)), connection_(nullptr, PQfinish), message_(nullptr, PQfreemem) {
  // libpq's own complaint would quote the URL, password and all.
  PQconninfoOption* const parsed = PQconninfoParse(endpoint.url.c_str(), nullptr);
  PQconninfoFree(parsed);
  if (parsed == nullptr) {
    throw endpoint.options.error(
        "url", "the url cannot be read",
        "write postgresql://USER:PASSWORD@HOST:PORT/DATABASE?OPTION=VALUE, with % as %25");
  }
  const auto opened = std::make_shared<Handle>(nullptr, PQfinish);
  run_detachably([opened, url = endpoint.url, password = endpoint.password,
                  mode] { *opened = log_in_to_best_host(url, password, mode); },
                 stop_, [] {});
  connection_ = std::move(*opened);
  PQsetNoticeProcessor(connection_.get(), [](void*, const char*) {}, nullptr);
  if (PQsetnonblocking(connection_.get(), 1) != 0) lost();
  // These statements wait for nothing, so silence needs no probe to be understood.
  watch_ = std::make_unique<SilenceWatch>(
      socket(), [](bool, const std::stop_token&) { return Finding::kNoAnswer; }, stop_);
  const std::string session = start_session(mode);
  watch_ = std::make_unique<SilenceWatch>(socket(), std::bind_front(look_at, endpoint, session), stop_);
}

void Connection::await_pipeline() {
  if (pipeline_ != nullptr) pipeline_->await();
}

void Connection::lost() const {
  throw Error(Fault::kTransient, first_line(PQerrorMessage(connection_.get())));
}

void Connection::wait(int events) {
  watch_->begin();
  try {
    while (!wait_for_io(socket(), events, Clock::now() + std::chrono::seconds(1), stop_)) watch_->check();
  } catch (const Interrupted&) {
    cancel_query(connection_.get());
    throw;
  }
  if (PQconsumeInput(connection_.get()) == 0) lost();
}

void Connection::flush() {
  while (const int state = PQflush(connection_.get())) {
    if (state < 0) lost();
    wait(POLLIN | POLLOUT);
  }
}

void Connection::submit(const std::string& sql, const std::vector<std::string>& parameters, Format format) {
  await_pipeline();
  watch_->begin();
  std::vector<const char*> values;
  std::vector<int> lengths;
  for (const std::string& parameter : parameters) {
    values.push_back(parameter.c_str());
    lengths.push_back(static_cast<int>(parameter.size()));
  }
  const std::vector<int> formats(parameters.size(), static_cast<int>(format));
  const int sent = parameters.empty() ? PQsendQuery(connection_.get(), sql.c_str())
                                      : PQsendQueryParams(connection_.get(), sql.c_str(),
                                                          static_cast<int>(parameters.size()), nullptr,
                                                          values.data(), lengths.data(), formats.data(), 0);
  if (sent == 0) lost();
  flush();
}

// Collects results up to the end of the command, or to the start of a COPY.
Result Connection::finish(Result* before_copy) {
  Result last(nullptr);
  while (true) {
    const bool failed = last.result_ && PQresultStatus(last.result_.get()) == PGRES_FATAL_ERROR;
    if (failed && field(last.result_.get(), PG_DIAG_SEVERITY_NONLOCALIZED) != "ERROR") {
      throw server_error(last.result_.get());  // The server hangs up after this one.
    }
    while (PQisBusy(connection_.get()) != 0) wait(POLLIN);
    Result next(PQgetResult(connection_.get()));
    if (!next.result_ && failed) throw server_error(last.result_.get());
    if (!next.result_) return last;
    const ExecStatusType status = PQresultStatus(next.result_.get());
    if (status == PGRES_COPY_OUT && before_copy != nullptr) std::swap(*before_copy, last);
    if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH) return next;
    if (!failed) last = std::move(next);
  }
}

Result Connection::exchange(const std::string& sql, const std::vector<std::string>& parameters,
                            Format format) {
  const Clock::time_point began = Clock::now();
  submit(sql, parameters, format);
  Result result = finish();
  round_trip_ = std::min(round_trip_, Clock::now() - began);
  return result;
}

Result Connection::run(const std::string& sql, const std::vector<std::string>& parameters, Format format) {
  await_pipeline();
  return is_pooled_ ? run_pooled(sql, parameters, format) : exchange(sql, parameters, format);
}

void Connection::copy_out(const std::string& sql, const std::function<void(std::string_view)>& visit,
                          const std::function<void(const Result&)>& check) {
  with_settings([&] {
    submit(sql, {}, Format::kText);
    Result before(nullptr);
    finish(&before);
    std::exception_ptr failure;
    try {
      if (check) check(before);
    } catch (const Error&) {
      failure = std::current_exception();
    }
    receive_copy(visit, failure);
  });
}

// A failure, such as the visitor's, waits for the end of the data, so that the connection stays usable.
void Connection::receive_copy(const std::function<void(std::string_view)>& visit,
                              std::exception_ptr failure) {
  while (true) {
    char* buffer = nullptr;
    const int size = PQgetCopyData(connection_.get(), &buffer, 1);
    message_.reset(buffer);
    if (size == -1) break;
    if (size < 0) lost();
    if (size == 0) wait(POLLIN);
    try {
      if (size > 0 && !failure) visit({buffer, static_cast<std::size_t>(size)});
    } catch (const Error&) {
      failure = std::current_exception();
    }
  }
  finish();
  if (failure) std::rethrow_exception(failure);
}

void Connection::copy_in(const std::string& sql, const std::function<std::string_view()>& next) {
  with_settings([&] {
    exchange(sql);
    send_copy(next);
  });
}

void Connection::send_copy(const std::function<std::string_view()>& next) {
  std::exception_ptr failure;
  while (true) {
    std::string_view piece;
    try {
      piece = next();
    } catch (const Error&) {
      failure = std::current_exception();
    }
    if (piece.empty()) break;
    if (PQputCopyData(connection_.get(), piece.data(), static_cast<int>(piece.size())) != 1) lost();
    flush();
  }
  if (PQputCopyEnd(connection_.get(), failure ? "a value does not fit its column" : nullptr) != 1) lost();
  flush();
  try {
    finish();
  } catch (const Error&) {
    if (!failure) throw;
  }
  if (failure) std::rethrow_exception(failure);
}

std::optional<std::string_view> Connection::receive() {
  char* buffer = nullptr;
  int size = PQgetCopyData(connection_.get(), &buffer, 1);
  // One read takes only so much. A message is awaited for as long as the socket has more of it.
  for (pollfd ready{.fd = socket(), .events = POLLIN, .revents = 0}; size == 0;) {
    if (poll(&ready, 1, 0) <= 0) return std::nullopt;
    if (PQconsumeInput(connection_.get()) == 0) lost();
    size = PQgetCopyData(connection_.get(), &buffer, 1);
  }
  message_.reset(buffer);
  if (size > 0) return std::string_view(buffer, static_cast<std::size_t>(size));
  if (size != -1) lost();
  finish();
  throw Error(Fault::kTransient, "the server ended the stream");
}

void Connection::send(std::string_view message) {
  if (PQputCopyData(connection_.get(), message.data(), static_cast<int>(message.size())) < 0) lost();
  if (PQflush(connection_.get()) < 0) lost();
}

int Connection::socket() const { return PQsocket(connection_.get()); }
int Connection::server_version() const { return PQserverVersion(connection_.get()); }

bool Connection::in_transaction() const {
  return PQtransactionStatus(connection_.get()) != PQTRANS_IDLE &&
         (!is_pooled_ || is_in_callers_transaction_);
}

std::string database_in(const std::string& url) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> parsed(
      PQconninfoParse(url.c_str(), nullptr), PQconninfoFree);
  std::string name;
  for (const PQconninfoOption* each = parsed.get(); each != nullptr && each->keyword != nullptr; ++each) {
    const std::string_view keyword = each->keyword;
    if (each->val != nullptr && (keyword == "dbname" || (keyword == "user" && name.empty())))
      name = each->val;
  }
  return name;
}

std::string array_literal(const std::vector<std::string>& elements) {
  std::string text = "{";
  for (const std::string& element : elements) {
    text += text.size() > 1 ? ",\"" : "\"";
    for (const char each : element) {
      if (each == '"' || each == '\\') text += '\\';
      text += each;
    }
    text += '"';
  }
  return text + "}";
}

}  // namespace tailrace::db::postgres
