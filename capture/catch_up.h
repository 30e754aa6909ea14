#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "capture/table.h"

namespace tailrace::capture {

// A request to a running source: to make durable what was committed to some tables before it was made. The
// other tables are followed meanwhile. It lapses if nobody holds it.
struct CatchUpRequest {
  std::function<bool(const TableName&, bool in_default_space)> wants;

  std::atomic<bool> is_done = false;
  std::optional<Error>
      error;  // The gravest of a table. It is for the requester once the catch-up request is done.
};

// It outlasts the attempts to capture a source. Any thread may call.
class CatchUpQueue {
 public:
  void add(const std::shared_ptr<CatchUpRequest>& catch_up);
  [[nodiscard]] std::vector<std::shared_ptr<CatchUpRequest>> open();

 private:
  std::mutex mutex_;
  std::vector<std::weak_ptr<CatchUpRequest>> all_;
};

// How far one attempt has come with them. A catch-up request has the catalog read, then its tables hurried,
// and then the catalog read again, as the log says nothing of some changes. After each of these it waits for
// its tables.
class CatchUpRunner {
 public:
  using Tables = std::map<TableName, Table>;
  using MakeDue = std::function<void(const std::set<TableName>&)>;

  CatchUpRunner(CatchUpQueue& catch_ups, Tables& tables, BatchBuilder& builder, MakeDue make_due,
                std::function<void()> refresh)
      : catch_ups_(catch_ups),
        tables_(tables),
        builder_(builder),
        make_due_(std::move(make_due)),
        refresh_(std::move(refresh)) {}

  // Waits for no poll and no scan. Returns whether a catch-up request is under way.
  bool go_on();

 private:
  struct Course {
    std::set<TableName> awaited;
    int steps_begun = 0;
    std::optional<Error> error;
  };

  [[nodiscard]] std::set<TableName> tables_of(const CatchUpRequest& catch_up) const;
  bool are_at_rest(Course& course) const;

  CatchUpQueue& catch_ups_;
  Tables& tables_;
  BatchBuilder& builder_;
  MakeDue make_due_;
  std::function<void()> refresh_;
  std::map<std::weak_ptr<CatchUpRequest>, Course, std::owner_less<>> courses_;
};

}  // namespace tailrace::capture
