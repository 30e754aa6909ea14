#include "db/mysql/client/pipeline.h"

#include <mysql.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>

#include "base/system.h"

namespace tailrace::db::mysql {
namespace {

// The server frees the memory of a request's statements only after the last.
constexpr std::size_t kMostJoinedBytes = std::size_t{4} << 20U;
constexpr std::size_t kMostJoinedStatements = 2500;
constexpr std::size_t kBytesWorthSending = std::size_t{256} << 10U;
constexpr std::size_t kMostUnsentBytes = std::size_t{8} << 20U;
// Unread replies must fit into the sockets' buffers, or both sides could wait to write.
constexpr std::size_t kMostUnreadBytes = std::size_t{64} << 10U;
constexpr std::size_t kBytesPerReply = 96;
constexpr std::size_t kBytesPerParameter = 28;
constexpr std::string_view kSeparator = "\n;";
constexpr Duration kLookUpEvery(100);

bool can_join(const Request& first, const Request& second, std::size_t most_bytes) {
  return first.command == Request::Command::kText && second.command == Request::Command::kText &&
         first.statements.size() < kMostJoinedStatements &&
         first.payload.size() + kSeparator.size() + second.payload.size() <= most_bytes;
}

// Waits until the socket can be written or read. Returns whether it can only be read.
bool has_only_replies(MYSQL* client) {
  pollfd ready{.fd = mysql_get_socket(client), .events = POLLIN | POLLOUT, .revents = 0};
  return poll(&ready, 1, -1) > 0 && ready.revents == POLLIN;
}

}  // namespace

struct Pipeline::Shared : std::enable_shared_from_this<Shared> {
  using Lock = std::unique_lock<std::mutex>;

  [[nodiscard]] bool has_ready_request() const {
    return !unsent.empty() && (unsent.size() > 1 || is_awaited || unsent[0].is_complete ||
                               unsent[0].payload.size() >= kBytesWorthSending);
  }

  [[nodiscard]] bool may_send() const {
    if (!has_ready_request()) return false;
    return sent.empty() || (sends_ahead && !unsent[0].waits_for_earlier && unread_bytes <= kMostUnreadBytes);
  }

  // A read blocks for a round trip, in which nothing could be sent ahead. So it is put off.
  [[nodiscard]] bool must_receive() const {
    return !sent.empty() &&
           (!sends_ahead || is_awaited || has_ready_request() || unread_bytes > kMostUnreadBytes);
  }

  void discard_unsent() {
    unsent.clear();
    unsent_bytes = 0;
  }

  void send_next(Lock& lock) {
    Request request = std::move(unsent.front());
    unsent.pop_front();
    unsent_bytes -= request.payload.size();
    changed.notify_all();
    lock.unlock();
    if (request.command == Request::Command::kPrepare) {
      if (has_prepared) close_prepared(client.get());
      has_prepared = true;
    }
    request.send(client.get());
    std::string().swap(request.payload);
    lock.lock();
    unread_bytes += request.reply_bytes;
    sent.push_back(std::move(request));
  }

  // A server that waits for a lock reads nothing, so a write could block long after its refusal has come.
  void send_or_receive(Lock& lock) {
    lock.unlock();
    const bool is_congested = !sent.empty() && has_only_replies(client.get());
    lock.lock();
    if (is_congested) {
      receive_next(lock);
    } else if (may_send()) {
      send_next(lock);
    }
  }

  // What fails after a refusal may only follow from it. A transient fault does not, and may have ended the
  // transaction.
  void receive_next(Lock& lock) {
    const Request request = std::move(sent.front());
    sent.pop_front();
    unread_bytes -= request.reply_bytes;
    lock.unlock();
    const std::vector<FailedStatement> found = request.receive(client.get());
    lock.lock();
    if (found.empty()) return;
    const std::optional<Error>& refusal = found.back().statement.error;
    const bool is_transient = refusal && refusal->fault() == Fault::kTransient;
    if (is_refused && !is_transient) return;
    failed.insert(failed.end(), found.begin(), found.end());
    if (!refusal) return;
    is_refused = true;
    discard_unsent();
    changed.notify_all();
    if (!is_transient || sent.empty()) return;
    // Each request that was sent ahead could wait for the same lock, and for as long.
    shutdown(mysql_get_socket(client.get()), SHUT_RDWR);
    throw Error(*refusal);
  }

  void run() {
    Lock lock(mutex);
    try {
      while (!is_closed && !(is_awaited && unsent.empty() && sent.empty())) {
        if (may_send()) {
          send_or_receive(lock);
        } else if (must_receive()) {
          receive_next(lock);
        } else {
          changed.wait(lock);
        }
      }
    } catch (const std::exception&) {
      if (!lock.owns_lock()) lock.lock();
      end = std::current_exception();
      discard_unsent();
    }
    is_running = false;
    changed.notify_all();
  }

  // The thread is left behind if the connection is given up, as it cannot be interrupted.
  void wake() {
    if (!has_ready_request() && !is_awaited) return;
    changed.notify_all();
    if (is_running || unsent.empty()) return;
    std::thread([self = shared_from_this()] { self->run(); }).detach();
    is_running = true;
  }

  void wait(Lock& lock, const std::function<bool()>& is_over, const std::function<void()>& meanwhile) {
    while (!changed.wait_for(lock, kLookUpEvery, is_over)) {
      lock.unlock();
      meanwhile();
      lock.lock();
    }
  }

  std::shared_ptr<st_mysql> client;
  bool has_prepared = false;

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Request> unsent;
  std::deque<Request> sent;  // Only the thread uses it.
  std::size_t unsent_bytes = 0;
  std::size_t unread_bytes = 0;
  std::vector<FailedStatement> failed;
  std::exception_ptr end;  // Of the connection.
  bool sends_ahead = false;
  bool is_running = false;
  bool is_awaited = false;
  bool is_refused = false;
  bool is_closed = false;
};

Pipeline::Pipeline(std::shared_ptr<st_mysql> client, std::function<void()> while_waiting)
    : shared_(std::make_shared<Shared>()), while_waiting_(std::move(while_waiting)) {
  shared_->client = std::move(client);
}

Pipeline::~Pipeline() {
  const std::scoped_lock lock(shared_->mutex);
  shared_->is_closed = true;
  shared_->changed.notify_all();
}

void Pipeline::set_sends_ahead(bool sends_ahead) {
  require(is_empty_);
  const std::scoped_lock lock(shared_->mutex);
  shared_->sends_ahead = sends_ahead;
}

void Pipeline::add_text(std::string sql, Expectation expectation, Order order) {
  const std::size_t reply_bytes = expectation.of_result ? kMostUnreadBytes + 1 : kBytesPerReply;
  add({.payload = std::move(sql),
       .statements = {{position_, std::move(expectation)}},
       .reply_bytes = reply_bytes,
       .waits_for_earlier = order == Order::kInTurn});
}

void Pipeline::add_prepare(std::string sql, std::size_t parameters, Expectation expectation) {
  add({.command = Request::Command::kPrepare,
       .payload = std::move(sql),
       .statements = {{position_, std::move(expectation)}},
       .reply_bytes = kBytesPerReply + (parameters * kBytesPerParameter),
       .is_complete = true});
}

void Pipeline::add_execute(std::string payload, Expectation expectation) {
  add({.command = Request::Command::kExecute,
       .payload = std::move(payload),
       .statements = {{position_, std::move(expectation)}},
       .reply_bytes = kBytesPerReply,
       .is_complete = true});
}

void Pipeline::add(Request request) {
  ++position_;
  is_empty_ = false;
  Shared& shared = *shared_;
  Shared::Lock lock(shared.mutex);
  shared.wait(lock, [&] { return shared.unsent_bytes < kMostUnsentBytes; }, while_waiting_);
  if (shared.is_refused || shared.end) {
    lock.unlock();
    await();
    return;
  }
  shared.unsent_bytes += request.payload.size();
  const std::size_t most_bytes = std::min(kMostJoinedBytes, longest_request_);
  if (!shared.unsent.empty() && can_join(shared.unsent.back(), request, most_bytes)) {
    Request& last = shared.unsent.back();
    shared.unsent_bytes += kSeparator.size();
    last.payload.append(kSeparator).append(request.payload);
    last.statements.push_back(std::move(request.statements[0]));
    last.reply_bytes += request.reply_bytes;
    last.waits_for_earlier = last.waits_for_earlier || request.waits_for_earlier;
  } else {
    shared.unsent.push_back(std::move(request));
  }
  shared.wake();
}

void Pipeline::flush() {
  const std::scoped_lock lock(shared_->mutex);
  if (!shared_->unsent.empty()) shared_->unsent.back().is_complete = true;
  shared_->wake();
}

std::vector<FailedStatement> Pipeline::finish() {
  Shared& shared = *shared_;
  Shared::Lock lock(shared.mutex);
  shared.is_awaited = true;
  shared.wake();
  shared.wait(lock, [&] { return !shared.is_running; }, while_waiting_);
  // A refusal comes first, as it tells its statement. After the end, every later call gets here again.
  if (shared.end && !shared.is_refused) std::rethrow_exception(shared.end);
  shared.is_awaited = shared.is_refused = false;
  is_empty_ = !shared.end;
  return std::exchange(shared.failed, {});
}

void Pipeline::await() {
  if (is_empty_) return;
  std::vector<PipelineFailure::Statement> statements;
  for (FailedStatement& each : finish()) {
    if (each.has_failed) each.statement.may_queue_again = *each.has_failed = true;
    statements.push_back(std::move(each.statement));
  }
  if (statements.empty()) {
    undo_.clear();
    return;
  }
  undo();
  throw PipelineFailure(std::move(statements));
}

// It follows finish(), so nothing else is queued.
void Pipeline::undo() {
  if (undo_.empty()) return;
  {
    const std::scoped_lock lock(shared_->mutex);
    if (shared_->end) return;
    shared_->unsent_bytes = undo_.size();
    shared_->unsent.push_back(
        {.payload = std::exchange(undo_, {}), .statements = {{.position = position_++}}});
  }
  is_empty_ = false;
  if (!finish().empty()) throw Error(Fault::kTransient, "the session's settings could not be restored");
}

void Pipeline::drop() {
  if (is_empty_) return;
  {
    const std::scoped_lock lock(shared_->mutex);
    shared_->discard_unsent();
  }
  finish();
  undo();
}

}  // namespace tailrace::db::mysql
