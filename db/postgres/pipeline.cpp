#include "db/postgres/pipeline.h"

#include <libpq-fe.h>
#include <poll.h>

#include <set>
#include <utility>

#include "db/postgres/database.h"

namespace tailrace::db::postgres {
namespace {

// The server works on what it has while we encode the rest.
constexpr std::size_t kFlushBytes = std::size_t{16} * 1024;

// Left alone, the server would plan anew for each short array.
constexpr const char* kUseGenericPlans = "SET LOCAL plan_cache_mode = force_generic_plan";

}  // namespace

void Pipeline::queue(const std::string& sql, std::span<const std::string> parameters,
                     const QueueOptions& options) {
  const bool is_named = options.generation && !connection_.is_pooled();
  const std::string name = is_named ? prepare(sql, *options.generation) : "";
  send(sql, name, parameters, {.options = options});
}

void Pipeline::enter(const char* set, const char* reset) {
  if (reset_ == reset) return;
  leave();
  queue(set, {}, {});
  reset_ = reset;
}

void Pipeline::leave() {
  if (reset_ != nullptr) queue(std::exchange(reset_, nullptr), {}, {});
}

void Pipeline::await() {
  if (pending_.empty()) return;
  leave();
  const std::vector<Result> results = receive();
  std::vector<Failure> failures = check(std::exchange(pending_, {}), results);
  if (!failures.empty()) throw PipelineFailure(std::move(failures));
}

void Pipeline::abandon() {
  try {
    await();
  } catch (const PipelineFailure&) {  // NOLINT(bugprone-empty-catch): the caller rolls back.
  }
}

// The name is empty if there is no room for another statement.
std::string Pipeline::prepare(const std::string& sql, std::uint64_t generation) {
  if (!has_generic_plans_) send(kUseGenericPlans, {}, {}, {});
  has_generic_plans_ = true;
  const auto [name, is_new] = statements_.find(sql, generation);
  for (const std::string& stale : statements_.take_stale())
    send("DEALLOCATE " + stale, {}, {}, {.deallocates = stale});
  if (is_new && !name.empty()) {
    track(PQsendPrepare(connection_.connection_.get(), name.c_str(), sql.c_str(), 0, nullptr),
          {.prepares = name});
  }
  return name;
}

void Pipeline::send(const std::string& sql, const std::string& name, std::span<const std::string> parameters,
                    Pending pending) {
  start();
  std::vector<const char*> values;
  std::vector<int> lengths;
  values.reserve(parameters.size());
  lengths.reserve(parameters.size());
  for (const std::string& parameter : parameters) {
    values.push_back(parameter.c_str());
    lengths.push_back(static_cast<int>(parameter.size()));
    unflushed_bytes_ += parameter.size();
  }
  const std::vector<int> formats(parameters.size(), static_cast<int>(Format::kBinary));
  const int count = static_cast<int>(parameters.size());
  PGconn* const handle = connection_.connection_.get();
  track(name.empty() ? PQsendQueryParams(handle, sql.c_str(), count, nullptr, values.data(), lengths.data(),
                                         formats.data(), 0)
                     : PQsendQueryPrepared(handle, name.c_str(), count, values.data(), lengths.data(),
                                           formats.data(), 0),
        std::move(pending));
  if (unflushed_bytes_ < kFlushBytes) return;
  unflushed_bytes_ = 0;
  // This reads while it waits, so a server that is stuck sending results gets going again.
  guarded([&] { connection_.flush(); });
}

void Pipeline::start() {
  if (broken_) std::rethrow_exception(broken_);
  if (!pending_.empty()) return;
  connection_.watch_->begin();
  if (PQenterPipelineMode(connection_.connection_.get()) == 0) connection_.lost();
}

void Pipeline::track(int sent, Pending pending) {
  pending_.push_back(std::move(pending));
  ++position_;
  if (sent == 0) guarded([&] { connection_.lost(); });
}

// One result for each pending statement.
std::vector<Result> Pipeline::receive() {
  std::vector<Result> results;
  results.reserve(pending_.size());
  guarded([&] {
    PGconn* const handle = connection_.connection_.get();
    if (PQpipelineSync(handle) == 0) connection_.lost();
    connection_.flush();
    while (results.size() < pending_.size()) {
      const Result& result = results.emplace_back(next_result());
      if (!result.result_) connection_.lost();
      if (result.ends_session()) throw result.error();
      while (next_result().result_) {
      }
    }
    if (const Result sync = next_result(); sync.has_failed()) throw sync.error();
    if (PQexitPipelineMode(handle) == 0) connection_.lost();
  });
  unflushed_bytes_ = 0;
  has_generic_plans_ = false;
  plain_inserts_->next_turn();
  return results;
}

Result Pipeline::next_result() {
  while (PQisBusy(connection_.connection_.get()) != 0) connection_.wait(POLLIN);
  return Result(PQgetResult(connection_.connection_.get()));
}

std::vector<Pipeline::Failure> Pipeline::check(const std::vector<Pending>& answered,
                                               const std::vector<Result>& results) {
  std::vector<Failure> failures;
  std::set<std::string> unprepared;
  bool has_lost_statements = false;
  for (std::size_t at = 0; at < answered.size(); ++at) {
    const auto& [options, prepares, deallocates] = answered[at];
    const Result& result = results[at];
    const bool is_skipped = PQresultStatus(result.result_.get()) == PGRES_PIPELINE_ABORTED;
    const bool has_run = !is_skipped && !result.has_failed();
    if (has_run && (!options.rows || result.changed_rows() == *options.rows)) continue;
    if (!prepares.empty()) unprepared.insert(prepares);
    if (!deallocates.empty()) statements_.hand_back(deallocates);
    if (is_skipped) continue;
    Failure failure{.position = position_ - answered.size() + at};
    bool is_shortcuts_fault = true;
    if (!has_run) {
      const Error& error = failure.error.emplace(result.error());
      has_lost_statements = has_state(error, "26000");  // As after a trigger's DEALLOCATE ALL.
      is_shortcuts_fault = !options.rows && has_state(error, "23505");
    }
    const bool learns = is_shortcuts_fault && options.shortcut;
    if (learns) options.shortcut->fail();
    failure.may_queue_again = learns || has_lost_statements;
    failures.push_back(std::move(failure));
  }
  statements_.forget(unprepared);
  if (has_lost_statements) statements_.forget_all();
  return failures;
}

// Nobody knows which results are still to come after such an exception, so every later call gets it too.
void Pipeline::guarded(const std::function<void()>& exchange) {
  if (broken_) std::rethrow_exception(broken_);
  try {
    exchange();
  } catch (const std::exception&) {
    broken_ = std::current_exception();
    throw;
  }
}

void Postgres::queue(const std::string& sql, std::optional<std::uint64_t> rows) {
  pipeline_.leave();
  pipeline_.queue(sql, {}, {.rows = rows});
}

// Behind a pooler, the connection has more to do at both ends of a transaction.
void Postgres::queue_begin() { connection_.is_pooled() ? begin() : queue("BEGIN", std::nullopt); }

void Postgres::queue_commit() {
  // In a transaction that has failed, this is an error, whereas COMMIT would roll back without one.
  queue("SELECT", std::nullopt);
  connection_.is_pooled() ? commit() : queue("COMMIT", std::nullopt);
}

std::uint64_t Postgres::position() const { return pipeline_.position(); }

void Postgres::await() { pipeline_.await(); }

}  // namespace tailrace::db::postgres
