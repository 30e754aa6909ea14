#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "db/database.h"
#include "db/mysql/client/address.h"
#include "db/mysql/client/pipeline.h"
#include "db/silence.h"

namespace tailrace::db::mysql {

// The only code that sees Connector/C++. Each wait can be interrupted, after which the connection is of no
// further use, and none outlasts a server that has gone silent. It never reconnects and never reads a local
// file. Values come as the server's text, because the connector's prepared statements garble some of them.
// Queued statements go to the C library below the connector.
class Connection {
 public:
  Connection(const Address& address, std::stop_token stop);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  // Returns the number of rows that matched.
  std::uint64_t execute(std::string sql);
  TextRows query(std::string sql);
  // Runs several statements in one round trip, and returns the results of those that have one.
  std::vector<TextRows> query_together(std::string statements);
  // The same, but it only stops at a statement that the server refuses, and returns the results before it.
  std::vector<TextRows> query_until_error(std::string statements);
  // For each column of the result: its name, its DATA_TYPE and its COLUMN_TYPE, as far as a result tells
  // them.
  TextRows describe(std::string sql);

  // Hands over the rows of a result of any size, until `visit` returns false. A result that was cut short
  // throws.
  using Cells = std::span<const std::optional<std::string_view>>;
  void stream(std::string sql, const std::function<bool(Cells)>& visit);

  // These do as the role Pipelining says, and every call above awaits them first.
  void queue(std::string sql, Expectation expectation, Pipeline::Order order = Pipeline::Order::kAhead);
  void flush() { pipeline_->flush(); }
  void await();
  void drop_queue();
  [[nodiscard]] std::uint64_t position() const { return pipeline_->position(); }
  void set_longest_request(std::size_t bytes) { pipeline_->set_longest_request(bytes); }
  // Runs `sql` if the statements that are queued by the next await() fail or are dropped.
  void undo_on_failure(std::string sql) { pipeline_->undo_on_failure(std::move(sql)); }

  // Only MariaDB can, not behind every proxy, and not once it has refused. A connection has one prepared
  // statement.
  [[nodiscard]] bool can_prepare() const;
  void queue_prepare(std::string sql, std::size_t parameters);
  void queue_execute(std::string payload, Expectation expectation);
  // Inside a transaction: from now on, requests need not wait for the replies to earlier ones. This turns
  // autocommit off, or one that follows a deadlock would be committed by itself.
  void send_ahead();
  // Outside a transaction. Calls that await do it themselves.
  void restore_autocommit();

  [[nodiscard]] const std::stop_token& stop() const { return stop_; }

 private:
  struct State;

  enum class Statements : std::uint8_t { kOne, kSeveral };

  void call(std::function<void(State&)> work);
  void start_call(Statements statements);
  void start_queueing();
  void allow(Statements statements);
  void set_sends_ahead(bool sends_ahead);
  std::vector<TextRows> run_together(std::string statements, bool throws_refusal);
  void read(std::string sql, bool streamed, const std::function<bool(Cells)>& visit);

  std::stop_token stop_;
  std::shared_ptr<State> state_;  // Shared with a call that was left behind.
  std::unique_ptr<SilenceWatch> watch_;
  std::unique_ptr<Pipeline> pipeline_;
  Statements allowed_ = Statements::kOne;
  bool sends_ahead_ = false;
  std::shared_ptr<bool> has_failed_to_prepare_ = std::make_shared<bool>(false);
};

}  // namespace tailrace::db::mysql
