#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "base/system.h"

namespace tailrace::flows {

// Records in the order of their arrival. All but the last few lie in a nameless file.
class Spool {
 public:
  static constexpr std::size_t kBlockBytes = std::size_t{64} << 10U;

  explicit Spool(std::filesystem::path folder) : folder_(std::move(folder)) {}

  void add(std::string_view record);
  // The place after the last record.
  [[nodiscard]] std::uint64_t size() const { return written_ + tail_.size(); }
  void clear();

  // Reads the records between two places, while none is added.
  class Cursor {
   public:
    explicit Cursor(const Spool& spool) : Cursor(spool, 0, spool.size()) {}
    Cursor(const Spool& spool, std::uint64_t begin, std::uint64_t end)
        : spool_(&spool), next_(begin), end_(end) {}

    // The record lasts until the next call.
    bool next(std::string_view& record);

   private:
    void have(std::size_t bytes);

    const Spool* spool_;
    std::uint64_t next_;  // Past the block.
    std::uint64_t end_;
    std::string block_;
    std::size_t at_ = 0;
  };

 private:
  std::filesystem::path folder_;
  Descriptor file_;
  std::uint64_t written_ = 0;
  std::string tail_;
};

}  // namespace tailrace::flows
