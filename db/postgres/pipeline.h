#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "db/backoff.h"
#include "db/postgres/connection.h"
#include "db/postgres/statement_cache.h"
#include "db/roles/pipelining.h"

namespace tailrace::db::postgres {

// How a queued statement is sent, and what must come of it.
struct QueueOptions {
  std::optional<std::uint64_t> rows;  // That it must change or return.
  // With this, the statement is prepared where the session allows it, and anew whenever the number changes.
  std::optional<std::uint64_t> generation;
  // For a shortcut that its writer can do without. It is told of other `rows`, or without those of a
  // duplicate key.
  std::shared_ptr<Backoff> shortcut;
};

// The statements that a Connection has sent ahead, in libpq's pipeline mode. db::Pipelining has the contract.
// The connection is in that mode only while some are unanswered.
class Pipeline {
 public:
  // The connection must outlast it, and stay where it is.
  explicit Pipeline(Connection& connection) : connection_(connection) { connection_.pipeline_ = this; }
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline() { connection_.pipeline_ = nullptr; }

  // Inside a transaction, unless the statement begins one. The parameters are binary.
  void queue(const std::string& sql, std::span<const std::string> parameters, const QueueOptions& options);
  // Queues `set` unless it is in force. `reset` is queued by leave(), at the latest by await().
  void enter(const char* set, const char* reset);
  void leave();
  [[nodiscard]] std::uint64_t position() const { return position_; }
  void await();
  // Waits likewise, but ignores failures.
  void abandon();

  // For inserting without ON CONFLICT. The tables share it, as a replay makes that fail for all of them.
  [[nodiscard]] const std::shared_ptr<Backoff>& plain_inserts() const { return plain_inserts_; }

 private:
  struct Pending {
    QueueOptions options;
    std::string prepares;  // These two are names of statements.
    std::string deallocates;
  };
  using Failure = PipelineFailure::Statement;

  std::string prepare(const std::string& sql, std::uint64_t generation);
  void send(const std::string& sql, const std::string& name, std::span<const std::string> parameters,
            Pending pending);
  void start();
  void track(int sent, Pending pending);
  std::vector<Result> receive();
  Result next_result();
  std::vector<Failure> check(const std::vector<Pending>& answered, const std::vector<Result>& results);
  void guarded(const std::function<void()>& exchange);

  Connection& connection_;
  StatementCache statements_;
  std::vector<Pending> pending_;
  std::uint64_t position_ = 0;
  std::size_t unflushed_bytes_ = 0;
  const char* reset_ = nullptr;
  bool has_generic_plans_ = false;  // A pending statement has asked for them.
  std::exception_ptr broken_;       // What ended an exchange halfway.
  std::shared_ptr<Backoff> plain_inserts_ = std::make_shared<Backoff>(16, 4096);
};

}  // namespace tailrace::db::postgres
