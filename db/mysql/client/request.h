#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "db/database.h"
#include "db/roles/pipelining.h"

struct st_mysql;  // NOLINT(readability-identifier-naming): the library's name.

// The commands of the client protocol that a Pipeline sends, and their replies.
namespace tailrace::db::mysql {

// What a queued statement must bring about, besides not being refused.
struct Expectation {
  std::optional<std::uint64_t> rows;               // That it matches.
  std::function<bool(const TextRows&)> of_result;  // It runs on another thread, and must own what it uses.
  // For a statement that has a slower alternative. It is set, on the caller's thread, if this one fails.
  std::shared_ptr<bool> has_failed;
};

struct QueuedStatement {
  std::uint64_t position = 0;
  Expectation expectation;
};

struct FailedStatement {
  PipelineFailure::Statement statement;
  std::shared_ptr<bool> has_failed;
};

struct Request {
  // kText may hold many statements. kExecute runs that of the last kPrepare, which only MariaDB can do
  // without being told its number.
  enum class Command : std::uint8_t { kText, kPrepare, kExecute };

  Command command = Command::kText;
  std::string payload;
  std::vector<QueuedStatement> statements;
  std::size_t reply_bytes = 0;  // An estimate from above.
  bool waits_for_earlier = false;
  bool is_complete = false;  // Nothing more will be added to it.

  // Both throw if the connection is lost. Replies come in the order of their requests.
  void send(st_mysql* client) const;
  // Only the last of them can have an error, because the server stops there.
  [[nodiscard]] std::vector<FailedStatement> receive(st_mysql* client) const;
};

// Frees the statement of the last kPrepare. The server does not reply.
void close_prepared(st_mysql* client);

// The rows of the statement whose reply has just been read; none if it has no result.
[[nodiscard]] std::optional<TextRows> take_result(st_mysql* client);

// Builds the payload of a kExecute.
class Parameters {
 public:
  // Each of `rows` rows has a value for each of `is_binary`, which tells bytes from text.
  Parameters(const std::vector<bool>& is_binary, std::size_t rows);

  void add_null();
  // The value is what the caller appends to the result before it calls end_value().
  std::string& begin_value();
  void end_value();

  [[nodiscard]] std::size_t size() const { return payload_.size(); }
  [[nodiscard]] std::string take() { return std::move(payload_); }

 private:
  std::string payload_;
  std::size_t count_ = 0;
  std::size_t value_start_ = 0;
};

}  // namespace tailrace::db::mysql
