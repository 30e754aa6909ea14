#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "db/mysql/client/request.h"

namespace tailrace::db::mysql {

// Sends the queued statements of a connection from a thread of its own, so that the server works while the
// caller makes the next ones. Texts are joined into few requests, for which the session must allow several
// statements at once. Until await() or drop() has returned, nothing else may use the client.
class Pipeline {
 public:
  // `while_waiting` is called several times a second, and ends a wait by throwing.
  Pipeline(std::shared_ptr<st_mysql> client, std::function<void()> while_waiting);
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline();

  void set_longest_request(std::size_t bytes) { longest_request_ = bytes; }
  // While nothing is queued. Sent ahead, a request does not wait for the replies to earlier ones, so it may
  // run although one of them was refused. Those with Order::kInTurn wait all the same.
  void set_sends_ahead(bool sends_ahead);

  enum class Order : std::uint8_t { kAhead, kInTurn };
  // These three wait while much is unsent. They throw as await() does once a statement has been refused.
  void add_text(std::string sql, Expectation expectation, Order order);
  void add_prepare(std::string sql, std::size_t parameters, Expectation expectation);
  void add_execute(std::string payload, Expectation expectation);
  // Sends what is queued, without waiting for more to join it.
  void flush();
  // `sql` is run if the statements that are queued by the next await() fail or are dropped.
  void undo_on_failure(std::string sql) { undo_ = std::move(sql); }

  [[nodiscard]] std::uint64_t position() const { return position_; }
  [[nodiscard]] bool is_empty() const { return is_empty_; }
  // Throws PipelineFailure, or the error that has ended the connection.
  void await();
  // Gives up what is unsent, waits for the rest, and throws only for a connection that has ended.
  void drop();

 private:
  struct Shared;

  void add(Request request);
  std::vector<FailedStatement> finish();
  void undo();

  std::shared_ptr<Shared> shared_;
  std::function<void()> while_waiting_;
  std::string undo_;
  std::size_t longest_request_ = 0;
  std::uint64_t position_ = 0;
  bool is_empty_ = true;
};

}  // namespace tailrace::db::mysql
