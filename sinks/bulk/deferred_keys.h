#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "sinks/bulk/key_builder.h"
#include "sinks/delivery/target_state.h"

namespace tailrace::sinks {

// A batch has more for a table than it can take without its key. The caller rolls back, and goes on with
// DeferredKeys::before_writes().
struct KeyNeeded : std::exception {};

// Loads the large targets that this loader has created without their primary keys, and has those built
// afterwards. With a sink that gains nothing by that, it does nothing. It borrows all of its arguments.
//
// Such a target has had every event of its table, so a row that is labelled new is not in it, and a plain
// insert is right. Any other event waits for the key. So does every event after a restart.
//
// Apart from admit(), its functions come between transactions.
class DeferredKeys {
 public:
  // `commit` flushes the sink.
  DeferredKeys(const Route& route, Sink& sink, const stream::Stream& stream,
               const std::map<TableId, AssessedTable>& tables, std::function<void()> commit);

  // Comes before a target is looked at. Throws if it lacks its key, and the other tables should not wait.
  void before_prepare(const TargetSpec& spec, Seq loaded);
  void after_prepare(const AssessedTable& assessed);

  // Defers the keys of first loads, and waits for those that the next events need. The caller must hold the
  // tables whose errors it returns.
  [[nodiscard]] std::vector<TableError> before_writes(Seq loaded);
  // Throws KeyNeeded unless the targets can take the batch as they are.
  void admit(const EventBatch& batch);
  // For a sink that has caught up: gives the keys of finished loads a moment, or all the time that they take
  // after finish(). The caller holds tables as above.
  [[nodiscard]] std::vector<TableError> after_writes(Seq loaded);

  void before_backfill(const AssessedTable& assessed, std::uint64_t rows);
  void after_backfill(TableId table);

  // No more events will come.
  void finish() { is_finishing_ = true; }

 private:
  enum class Need : std::uint8_t { kIndex, kPrimaryKey };

  struct Entry {
    db::DeferredKey key;
    TableId table = 0;              // 0 until one is prepared for the target, and after a failure.
    KeyBuilder* builder = nullptr;  // Null until its build starts.
    KeyBuilder::Status status;
    bool takes_inserts = false;
    bool is_needed = false;  // A batch was turned away.
    Seq last_seq = 0;
    Seq load_ends_at = 0;     // 0 while the table is scanned.
    Clock::time_point since;  // When the build started, or before that when `last_seq` last moved.

    [[nodiscard]] bool meets(Need need) const;
  };

  void defer_first_loads(Seq loaded);
  void defer(const std::vector<TableId>& tables);
  void start_due_builds(Seq loaded);
  [[nodiscard]] bool is_still_loading(Entry& entry, Seq loaded);
  void start_build(Entry& entry);
  void poll(Entry& entry, Duration longest);
  // Throws if the build fails, or takes longer than the sink should wait.
  void await(Entry& entry, Need need, Seq loaded);
  void await_or_report(Entry& entry, Need need, Seq loaded, std::vector<TableError>& errors);
  [[nodiscard]] bool should_give_up(const Entry& entry, Seq loaded) const;
  [[noreturn]] void throw_failure(Entry& entry);
  void forget_complete();

  const Route& route_;
  Sink& sink_;
  const stream::Stream& stream_;
  const std::map<TableId, AssessedTable>& tables_;
  std::function<void()> commit_;
  db::KeyDeferring* database_;  // Null if the sink defers no key.
  std::string owner_;
  std::set<TableId> candidates_;
  std::map<std::uint32_t, Entry> entries_;  // By the target's id.
  std::map<TableId, std::uint32_t> target_ids_;
  // There are two, so that a small table never waits for the key of a large one.
  std::unique_ptr<KeyBuilder> small_builds_;
  std::unique_ptr<KeyBuilder> large_builds_;
  bool is_finishing_ = false;
};

}  // namespace tailrace::sinks
