#include <gtest/gtest.h>

#include <atomic>
#include <stdexcept>
#include <thread>

#include "daemon/pipeline/batch_queue.h"
#include "daemon/retry.h"
#include "tests/support/rows.h"

namespace tailrace::test {
namespace {

using daemon::BatchQueue;
using daemon::Mode;
using daemon::retry_delay;
TEST(Retry, ATransientFaultWaitsTwiceAsLongEachTimeUpToALimit) {
  std::vector<std::int64_t> delays;
  for (const int failures : {1, 2, 3, 9, 10, 40, INT32_MAX}) {
    delays.push_back(retry_delay(Fault::kTransient, failures, Mode::kFollow).value_or(Duration(-1)).count());
  }
  EXPECT_EQ(delays, (std::vector<std::int64_t>{50, 100, 200, 12'800, 15'000, 15'000, 15'000}));
}

TEST(Retry, AnyExceptionButAStopIsAFailure) {
  const Error failure =
      daemon::failure_of([] { throw std::out_of_range("far"); }).value_or(Error(Fault::kTransient, ""));
  EXPECT_STREQ(failure.what(), "unexpected failure: far");
  EXPECT_THROW(static_cast<void>(daemon::failure_of([] { throw Interrupted(); })), Interrupted);
}

TEST(Retry, ADaemonNeverGivesUpButASingleRunDoes) {
  for (const Fault fault : {Fault::kOperatorAction, Fault::kRejected, Fault::kConfig}) {
    EXPECT_EQ(retry_delay(fault, 1, Mode::kFollow), std::chrono::seconds(1));
    EXPECT_EQ(retry_delay(fault, 40, Mode::kFollow), std::chrono::seconds(15));
    EXPECT_EQ(retry_delay(fault, 1, Mode::kOnce), std::nullopt);
  }
  EXPECT_TRUE(retry_delay(Fault::kTransient, 7, Mode::kOnce).has_value());
  EXPECT_FALSE(retry_delay(Fault::kTransient, 8, Mode::kOnce).has_value());
}

ReportBatch batch_of(std::string_view key, const Origin& origin = {}) {
  ReportBatch batch;
  batch.origin(origin);
  batch.gone(1, key);
  return batch;
}

std::string keys_of(const ReportBatch& batch) {
  std::string keys;
  for (const Report& report : Reports::decode(batch.bytes()).items) keys += report.key;
  return keys;
}

TEST(BatchQueue, ABacklogIsJoinedInOrderExceptForScansAndOpenBatches) {
  BatchQueue queue(SIZE_MAX, {});
  ReportBatch open = batch_of("e");
  open.leave_open();
  for (const ReportBatch& batch :
       {batch_of("a"), batch_of("b"), batch_of("c", {.scan = true}), batch_of("d"), open, batch_of("f")}) {
    queue.send(batch);
  }
  Lines taken;
  while (const std::optional<ReportBatch> batch = queue.take(Duration(0))) taken.push_back(keys_of(*batch));
  EXPECT_EQ(taken, (Lines{"ab", "c", "d", "e", "f"}));
}

TEST(BatchQueue, AFullBatchIsHandedOverAlsoIfNoneFollows) {
  BatchQueue queue(SIZE_MAX, {});
  const std::string key(capture::BatchBuilder::kSendWeight, 'a');
  for (int round = 0; round < 2; ++round) {
    queue.send(batch_of(key));
    EXPECT_EQ(keys_of(queue.take(Duration(0)).value_or(ReportBatch())), key);
  }
  queue.send(batch_of(key));
  queue.send(batch_of("b"));
  EXPECT_EQ(keys_of(queue.take(Duration(0)).value_or(ReportBatch())), key + "b");
}

TEST(BatchQueue, AFullQueueHoldsTheSenderBackYetTakesAnyBatchWhenEmpty) {
  // NOLINTNEXTLINE(misc-const-correctness): the standard does not make request_stop() const.
  std::stop_source stop;
  BatchQueue queue(1, stop.get_token());
  Lines sent;
  for (int number = 0; number < 500; ++number) sent.push_back(std::to_string(number));
  const std::jthread sender([&] {
    try {
      for (const std::string& key : sent) queue.send(batch_of(key));
    } catch (const Interrupted&) {
      ADD_FAILURE() << "the sender never finished";
    }
  });
  // Had two batches ever waited together, they would come out joined.
  Lines taken;
  while (const std::optional<ReportBatch> batch = queue.take(std::chrono::seconds(30))) {
    if (taken.emplace_back(keys_of(*batch)).ends_with(sent.back())) break;
  }
  stop.request_stop();
  EXPECT_EQ(taken, sent);
}

TEST(BatchQueue, ABatchIsDurableOnlyOnceItIsMerged) {
  BatchQueue queue(SIZE_MAX, {});
  std::atomic<int> merged = 0;
  const std::jthread merger([&] {
    while (merged < 200 && queue.take(std::chrono::seconds(30))) {
      std::this_thread::yield();
      ++merged;
      queue.done();
    }
  });
  for (int sent = 1; sent <= 200; ++sent) {
    queue.send(batch_of("a"));
    queue.await_durable();
    ASSERT_EQ(merged, sent);
  }
}

TEST(BatchQueue, AStopEndsEveryWait) {
  std::stop_source stop;
  BatchQueue queue(1, stop.get_token());
  queue.send(batch_of("a"));
  const std::jthread stopper([&] { stop.request_stop(); });
  EXPECT_THROW(queue.send(batch_of("b")), Interrupted);
  EXPECT_THROW(queue.await_durable(), Interrupted);
  EXPECT_THROW(queue.take(kForever), Interrupted);
}

}  // namespace
}  // namespace tailrace::test
