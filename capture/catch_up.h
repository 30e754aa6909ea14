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
struct Errand {
  std::function<bool(const TableName&, bool in_default_space)> wants;

  std::atomic<bool> is_done = false;
  std::optional<Error> error;  // The gravest of a table. It is for the requester once the errand is done.
};

// It outlasts the attempts to capture a source. Any thread may call.
class Errands {
 public:
  void add(const std::shared_ptr<Errand>& errand);
  [[nodiscard]] std::vector<std::shared_ptr<Errand>> open();

 private:
  std::mutex mutex_;
  std::vector<std::weak_ptr<Errand>> all_;
};

// How far one attempt has come with them. An errand has the catalog read, then its tables hurried, and then
// the catalog read again, as the log says nothing of some changes. After each of these it waits for its
// tables.
class ErrandRunner {
 public:
  using Tables = std::map<TableName, Table>;
  using Hurry = std::function<void(const std::set<TableName>&)>;

  ErrandRunner(Errands& errands, Tables& tables, Outbox& outbox, Hurry hurry, std::function<void()> refresh)
      : errands_(errands),
        tables_(tables),
        outbox_(outbox),
        hurry_(std::move(hurry)),
        refresh_(std::move(refresh)) {}

  // Waits for no poll and no scan. Returns whether an errand is under way.
  bool go_on();

 private:
  struct Course {
    std::set<TableName> awaited;
    int steps_begun = 0;
    std::optional<Error> error;
  };

  [[nodiscard]] std::set<TableName> tables_of(const Errand& errand) const;
  bool are_at_rest(Course& course) const;

  Errands& errands_;
  Tables& tables_;
  Outbox& outbox_;
  Hurry hurry_;
  std::function<void()> refresh_;
  std::map<std::weak_ptr<Errand>, Course, std::owner_less<>> courses_;
};

}  // namespace tailrace::capture
