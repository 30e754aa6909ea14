#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

namespace tailrace::db {
class Database;
}

namespace tailrace::flows {

class Session;

// Steps run at once, but a foreign key needs a parent to be written before its child, and deleted after it.
// This says which writing step waits for which. A step that waits keeps its rows until its input has ended,
// and no wait is made that runs against the flow's graph or another wait, so none can deadlock.
class WriteOrder {
 public:
  // What a step has done so far.
  enum class Phase : std::uint8_t {
    kReceived,  // Its input has ended.
    kWritten,   // Only its postponed deletes are left.
    kFinished,
  };
  enum class Action : std::uint8_t { kInsert, kChange, kApply, kDelete, kSql };

  struct Writer {
    std::string step;
    const Session* session = nullptr;
    Action action = Action::kSql;
    bool checks_foreign_keys = true;
    std::string table;
    std::set<std::string> ancestors;           // The tables that it refers to, also through others.
    std::function<void(db::Database&)> clear;  // Set while its table is yet to be emptied.
    bool has_children = false;                 // Set by settle(), if a step writes to a table below it.
  };

  // These three come before any row flows, and name the steps in the plan's order.
  void add_step(const std::string& step, const std::vector<std::string>& inputs);
  const Writer& add_writer(Writer writer) { return writers_.emplace_back(std::move(writer)); }
  void settle();

  // Whether the step must keep its rows until it has reached kReceived.
  [[nodiscard]] bool must_wait(const Writer& writer) const {
    return waits_.contains({writer.step, Phase::kWritten});
  }
  // Records that the step has reached `phase`, and waits until it may go on to the next.
  void reach(const Writer& writer, Phase phase, const std::stop_token& stop);
  // Comes before each write, with the session's connection. It empties those tables that are to be emptied
  // and that the step's rows go into or refer to, and before each the ones below it.
  void clear_for(const Writer& writer, db::Database& database);

 private:
  using Milestone = std::pair<std::string, Phase>;

  [[nodiscard]] bool depends_on(const Milestone& one, const Milestone& other) const;
  void add_wait(const Milestone& later, const Milestone& earlier);
  [[nodiscard]] bool keeps_plan_order(const Writer& first, const Writer& second) const;
  void order_by_foreign_key(Writer& parent, const Writer& child);

  std::deque<Writer> writers_;
  std::map<Milestone, std::vector<Milestone>> needs_;  // By the graph, or by a wait.
  std::map<Milestone, std::vector<Milestone>> waits_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::set<Milestone> reached_;
};

}  // namespace tailrace::flows
