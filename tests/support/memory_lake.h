#pragma once

#include <functional>

#include "tests/support/per_table_sink.h"

namespace tailrace::test {

// Where a PerTableSink stores its tables. While it lives, it is the registry's kind of sink kName.
class MemoryLake {
 public:
  static constexpr const char* kName = "lake";

  struct Table {
    std::map<std::string, std::string> rows;  // By key.
    std::optional<StreamOffset> offset;
  };

  MemoryLake() {
    current() = this;
    sinks::sink_kinds().push_back(
        {.spec = {.name = kName},
         .connect = [](const sinks::Route&, sinks::Intent) -> std::unique_ptr<sinks::Sink> {
           return std::make_unique<LakeSink>(*current());
         }});
  }
  MemoryLake(const MemoryLake&) = delete;
  MemoryLake& operator=(const MemoryLake&) = delete;
  ~MemoryLake() { sinks::sink_kinds().pop_back(); }

  std::optional<StreamOffset> offset;
  sinks::Metadata metadata;
  std::map<std::string, Table> tables;

  sinks::FlushPolicy policy;
  bool tells_offsets = true;  // Those of its tables.
  std::function<void(const sinks::EventBatch&)> before_write;
  std::function<void(const std::string& table)> before_commit;

 private:
  class LakeSink final : public PerTableSink {
   public:
    explicit LakeSink(MemoryLake& lake) : PerTableSink(lake.policy), lake_(lake) {}

    std::optional<StreamOffset> peek() override {
      restore_metadata(lake_.metadata);
      return lake_.offset;
    }

    sinks::TargetFacts inspect(const sinks::TargetSpec& spec) override {
      const auto found = lake_.tables.find(spec.target.table);
      if (found == lake_.tables.end()) return {.lacks_values = true};
      return {.has_rows = !found->second.rows.empty()};
    }

    StreamOffset open(const StreamOffset& initial) override {
      if (!lake_.offset) lake_.metadata.clear();
      lake_.offset = offset_ = peek().value_or(initial);
      return offset_;
    }

    void prepare(const sinks::TargetSpec& spec) override { lake_.tables.try_emplace(spec.target.table); }

    std::optional<StreamOffset> durable_offset(const sinks::TargetSpec& spec) override {
      const auto found = lake_.tables.find(spec.target.table);
      return found == lake_.tables.end() || !lake_.tells_offsets ? std::nullopt : found->second.offset;
    }

    void write(const sinks::EventBatch& batch) override {
      if (lake_.before_write) lake_.before_write(batch);
      PerTableSink::write(batch);
    }

   private:
    void check_offset_is_ours() const {
      if (lake_.offset != offset_) throw Error(Fault::kTransient, "another process has moved its offset");
    }

    void commit_table(const std::string& name, const TableCommit& commit, std::size_t /*earlier*/) override {
      check_offset_is_ours();
      if (lake_.before_commit) lake_.before_commit(name);
      Table& table = lake_.tables.at(name);
      if (commit.clears) table.rows.clear();
      for (const TableCommit::Row& row : commit.rows) {
        table.rows[row.key] = row.values;
        if (row.values.empty()) table.rows.erase(row.key);
      }
      if (commit.offset) table.offset = commit.offset;
    }

    void commit_offset(const StreamOffset& next) override {
      check_offset_is_ours();
      lake_.offset = offset_ = next;
      lake_.metadata = all_metadata();
      std::erase_if(lake_.metadata, [](const auto& each) { return each.second.empty(); });
    }

    MemoryLake& lake_;
    StreamOffset offset_;
  };

  static MemoryLake*& current() {
    static MemoryLake* lake = nullptr;
    return lake;
  }
};

}  // namespace tailrace::test
