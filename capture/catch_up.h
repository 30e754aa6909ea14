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
  std::optional<Error> error;  // The gravest of a table. The requester may read it once `is_done` is set.
};

// It outlasts the attempts to capture a source. Any thread may call.
class CatchUpQueue {
 public:
  void add(const std::shared_ptr<CatchUpRequest>& request);
  [[nodiscard]] std::vector<std::shared_ptr<CatchUpRequest>> open();

 private:
  std::mutex mutex_;
  std::vector<std::weak_ptr<CatchUpRequest>> all_;
};

// Serves the requests during one attempt to capture a source. For each it reads the catalog, makes the tables
// due, and reads the catalog again, because the log says nothing of some changes. After each of these steps
// it waits until the tables are at rest.
class CatchUpRunner {
 public:
  using Tables = std::map<TableName, Table>;
  using MakeDue = std::function<void(const std::set<TableName>&)>;

  CatchUpRunner(CatchUpQueue& queue, Tables& tables, BatchBuilder& builder, MakeDue make_due,
                std::function<void()> refresh)
      : queue_(queue),
        tables_(tables),
        builder_(builder),
        make_due_(std::move(make_due)),
        refresh_(std::move(refresh)) {}

  // Waits for no poll and no scan. Returns whether a catch-up request is under way.
  bool go_on();

 private:
  struct RequestProgress {
    std::set<TableName> awaited;
    int steps_begun = 0;
    std::optional<Error> error;
  };

  [[nodiscard]] std::set<TableName> tables_of(const CatchUpRequest& request) const;
  void drop_tables_at_rest(RequestProgress& progress) const;

  CatchUpQueue& queue_;
  Tables& tables_;
  BatchBuilder& builder_;
  MakeDue make_due_;
  std::function<void()> refresh_;
  std::map<std::weak_ptr<CatchUpRequest>, RequestProgress, std::owner_less<>> requests_;
};

}  // namespace tailrace::capture
