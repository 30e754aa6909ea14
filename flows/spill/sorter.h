#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "flows/flow_context.h"
#include "flows/spill/spool.h"

namespace tailrace::flows {

// Sorts rows by the bytes of their keys, within one share of the flow's memory. Equal keys keep their order.
class Sorter {
 public:
  // It asks for its share.
  explicit Sorter(FlowContext& context);

  void add(std::string_view key, std::string_view row);

  // The first call ends the adding. What key() and row() give lasts until the next.
  bool next();
  [[nodiscard]] std::string_view key() const { return key_; }
  [[nodiscard]] std::string_view row() const { return row_; }

  // Makes it as new.
  void clear();

 private:
  struct JobEntryInput {
    std::uint64_t prefix;
    std::uint32_t offset;
    std::uint32_t size;
  };
  struct Run {
    std::uint64_t begin;
    std::uint64_t end;
  };
  // Merges runs, of which the earlier wins a tie.
  class Merge {
   public:
    void start(const Spool& spool, std::span<const Run> runs);
    bool next(std::string_view& record);

   private:
    struct Head {
      std::uint64_t prefix;
      std::size_t run;
      std::string_view key;
      std::string_view record;
    };
    void advance(std::size_t run);

    std::vector<Spool::Cursor> cursors_;
    std::vector<Head> heap_;
    std::size_t last_run_ = SIZE_MAX;
  };

  [[nodiscard]] std::string_view record_of(const JobEntryInput& entry) const {
    return {&arena_[entry.offset], entry.size};
  }
  void sort();
  void spill();
  void begin_reading();

  FlowContext& context_;
  std::stop_token stop_;
  std::size_t room_ = 0;
  std::string arena_;  // A record is its key with the length, and then its row.
  std::vector<JobEntryInput> entries_;
  Spool spool_;
  std::vector<Run> runs_;
  Merge merge_;
  bool is_reading_ = false;
  std::size_t read_ = 0;
  std::string_view key_;
  std::string_view row_;
};

}  // namespace tailrace::flows
