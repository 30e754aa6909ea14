#pragma once

#include <map>

#include "sinks/modes/load_modes.h"

namespace tailrace::test {

// A sink without transactions, as a lake's is: it commits each table by itself, together with that table's
// offset, and then its own offset. A subclass says where they are stored.
class PerTableSink : public sinks::Sink {
 public:
  // What one table has had since the last flush.
  struct TableCommit {
    struct Row {
      const Schema* version = nullptr;
      std::string key;
      std::string values;  // Empty for a delete.
    };

    bool clears = false;
    std::vector<Row> rows;
    std::optional<StreamOffset> offset;  // Nothing if it stays.
  };

  explicit PerTableSink(const sinks::FlushPolicy& policy) : Sink({.flush = policy}) {}

  [[nodiscard]] TableName target(const Schema& schema, const config::Options& /*table*/) const override {
    return schema.name;
  }

  void write(const sinks::EventBatch& batch) override {
    std::pmr::monotonic_buffer_resource arena;
    sinks::RowBuilder builder(arena);
    for (const sinks::TableBatch& events : sinks::split_by_table(batch.deliveries)) {
      TableCommit& commit = pending_[events.schema->name.table];
      const sinks::RowChanges changes = sinks::upsert_changes(events, false, builder);
      if (changes.clears) commit = {.clears = true};
      for (const auto* some : {&changes.removed, &changes.changed, &changes.added}) {
        for (const db::Change& change : *some)
          commit.rows.push_back({events.schema, std::string(change.key), std::string(change.row)});
      }
      if (batch.range) commit.offset = batch.range->until;
    }
  }

  void flush(const StreamOffset& offset) override {
    std::size_t done = 0;
    for (const auto& [table, commit] : std::exchange(pending_, {})) commit_table(table, commit, done++);
    commit_offset(offset);
  }

  void discard() override {
    pending_.clear();
    peek();
  }

 protected:
  // `earlier` tables have committed in this flush.
  virtual void commit_table(const std::string& table, const TableCommit& commit, std::size_t earlier) = 0;
  // With the metadata.
  virtual void commit_offset(const StreamOffset& offset) = 0;

 private:
  std::map<std::string, TableCommit> pending_;
};

}  // namespace tailrace::test
