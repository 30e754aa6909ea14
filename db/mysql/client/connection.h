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
#include "db/silence.h"

namespace tailrace::db::mysql {

// The only code that sees Connector/C++. Each wait can be interrupted, after which the connection is of no
// further use, and none outlasts a server that has gone silent. It never reconnects and never reads a local
// file. Values come as the server's text, because the connector's prepared statements garble some of them.
// For the same reason, prepare() goes to the C library below the connector.
class Connection {
 public:
  Connection(const Address& address, std::stop_token stop);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  // Returns the number of rows that matched.
  std::uint64_t execute(std::string sql);
  // A connection has one prepared statement. Each of its values is a Bound, a length of 4 bytes, and bytes.
  enum class Bound : std::uint8_t { kNull, kText, kBytes };
  void prepare(std::string sql);
  void execute_prepared(std::string values);
  TextRows query(std::string sql);
  // Runs several statements in one round trip, and returns the results of those that have one.
  std::vector<TextRows> query_together(std::string statements);
  // For each column of the result: its name, its DATA_TYPE and its COLUMN_TYPE, as far as a result tells
  // them.
  TextRows describe(std::string sql);

  // Hands over the rows of a result of any size, until `visit` returns false. A result that was cut short
  // throws.
  using Cells = std::span<const std::optional<std::string_view>>;
  void stream(std::string sql, const std::function<bool(Cells)>& visit);

  [[nodiscard]] const std::stop_token& stop() const { return stop_; }

 private:
  struct State;

  void call(std::function<void(State&)> work);
  void read(std::string sql, bool streamed, const std::function<bool(Cells)>& visit);

  std::stop_token stop_;
  std::shared_ptr<State> state_;  // Shared with a call that was left behind.
  std::unique_ptr<SilenceWatch> watch_;
};

}  // namespace tailrace::db::mysql
