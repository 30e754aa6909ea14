#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.h"
#include "db/silence.h"

struct pg_conn;
struct pg_result;

namespace tailrace::db::postgres {

// SQL that names a row of pg_stat_activity. A process id alone may be given out again.
constexpr std::string_view kSessionName = "concat(pid, ' ', extract(epoch FROM backend_start))";

class Pipeline;

class Result {
 public:
  explicit Result(pg_result* result);

  [[nodiscard]] int rows() const;
  [[nodiscard]] int columns() const;
  // NULL reads as "", 0 or false.
  [[nodiscard]] std::string text(int row, int column) const;
  [[nodiscard]] std::int64_t number(int row, int column) const;
  [[nodiscard]] std::uint32_t oid(int row, int column) const {
    return static_cast<std::uint32_t>(number(row, column));
  }
  [[nodiscard]] bool flag(int row, int column) const { return text(row, column) == "t"; }
  [[nodiscard]] std::uint32_t column_type(int column) const;
  [[nodiscard]] std::string column_name(int column) const;
  [[nodiscard]] std::int32_t column_modifier(int column) const;
  [[nodiscard]] std::uint64_t changed_rows() const;

 private:
  friend class Connection;
  friend class Pipeline;

  [[nodiscard]] bool has_failed() const;
  // Whether it is an error after which the server hangs up, or has.
  [[nodiscard]] bool ends_session() const;
  [[nodiscard]] Error error() const;

  std::unique_ptr<pg_result, void (*)(pg_result*)> result_;
};

enum class Format : std::uint8_t { kText = 0, kBinary = 1 };

// A libpq connection whose settings fix how values are spelt. Every wait can be interrupted, and none
// outlasts a server that has gone silent.
//
// A pooler such as PgBouncer may hand the server's session to another client after each transaction. Behind
// one, every statement therefore runs in a transaction. Our settings are local to that, and so is the undoing
// of those that an earlier client has left.
class Connection {
 public:
  enum class Mode : std::uint8_t { kSql, kReplication };

  Connection(const config::Endpoint& endpoint, Mode mode, std::stop_token stop);

  // Without parameters, `sql` may hold several statements; the last one's result is returned.
  Result run(const std::string& sql, const std::vector<std::string>& parameters = {},
             Format format = Format::kText);

  // For statements that are not awaited one by one. Every other call waits for them first. A Pipeline must
  // have been made for this connection.
  [[nodiscard]] Pipeline& pipeline() const { return *pipeline_; }
  // The shortest time in which the server has answered.
  [[nodiscard]] Clock::duration round_trip() const { return round_trip_; }

  // Outside a transaction, in select_each.cpp: the results of the SELECTs before the first that fails.
  std::vector<Result> select_each(std::span<const std::string> selects);

  // Changes a setting for the rest of this connection. Without a value, it gets its default again.
  void set(const std::map<std::string, std::optional<std::string>>& settings);
  // Takes and releases an advisory lock that outlasts transactions.
  void lock(const std::string& name);
  void unlock(const std::string& name);
  // After a plain BEGIN, and before SQL that may change the session, as a user's may. Behind a pooler, the
  // session is put back as this transaction ends.
  void expect_session_state() { has_session_state_ = true; }
  // Whether the server's session may serve others too. If so, nothing may be kept in it from one transaction
  // to the next, such as a named prepared statement. This is the only place that knows.
  [[nodiscard]] bool is_pooled() const { return is_pooled_; }

  // Runs COPY ... TO STDOUT and hands over each message. `sql` may have a statement before that, whose result
  // goes to `check` first.
  void copy_out(const std::string& sql, const std::function<void(std::string_view)>& visit,
                const std::function<void(const Result&)>& check = nullptr);
  // Runs COPY ... FROM STDIN, with pieces from `next` up to an empty one. If that throws, the statement
  // fails.
  void copy_in(const std::string& sql, const std::function<std::string_view()>& next);

  // After START_REPLICATION: the next message if one has arrived. It lasts until the next call. Never waits.
  std::optional<std::string_view> receive();
  // Never waits; what does not fit the socket goes with a later call.
  void send(std::string_view message);

  [[nodiscard]] int socket() const;
  [[nodiscard]] int server_version() const;
  [[nodiscard]] bool in_transaction() const;
  [[nodiscard]] const std::stop_token& stop() const { return stop_; }

 private:
  friend class Pipeline;

  // In session.cpp. It returns the name of the server's session, or nothing behind a pooler.
  std::string start_session(Mode mode);
  Result run_pooled(const std::string& sql, const std::vector<std::string>& parameters, Format format);
  void with_settings(const std::function<void()>& statement);
  void check_replicates();
  [[nodiscard]] std::string pooled_settings() const;
  void end_pooled(const std::string& verb);

  Result exchange(const std::string& sql, const std::vector<std::string>& parameters = {},
                  Format format = Format::kText);
  void receive_copy(const std::function<void(std::string_view)>& visit, std::exception_ptr failure);
  void send_copy(const std::function<std::string_view()>& next);
  void submit(const std::string& sql, const std::vector<std::string>& parameters, Format format);
  void await_pipeline();
  void flush();
  void wait(int events);
  Result finish(Result* before_copy = nullptr);
  [[noreturn]] void lost() const;

  std::stop_token stop_;
  std::unique_ptr<pg_conn, void (*)(pg_conn*)> connection_;
  std::unique_ptr<char, void (*)(void*)> message_;
  std::unique_ptr<SilenceWatch> watch_;
  Pipeline* pipeline_ = nullptr;
  Clock::duration round_trip_ = std::chrono::seconds(1);

  bool is_pooled_ = false;
  // The rest is used only behind a pooler.
  std::map<std::string, std::optional<std::string>> settings_;
  bool is_read_only_ = false;  // As a new session would be.
  bool is_in_callers_transaction_ = false;
  bool has_session_state_ = false;
  std::string found_settings_;  // SQL that gives a reset session those which it had as the transaction began.
  int held_locks_ = 0;
};

// The error for a url that leads to a pooler which does not pass replication through.
[[nodiscard]] Error pooler_refuses_replication();

// An array parameter in text form.
[[nodiscard]] std::string array_literal(const std::vector<std::string>& elements);

// Empty if the url cannot be read.
[[nodiscard]] std::string database_in(const std::string& url);

}  // namespace tailrace::db::postgres
