#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "base/system.h"

namespace tailrace::capture {

// Holds records until they are read once, in order. All but the last block of them lie in a nameless file in
// `folder`. They may have values that a transform has yet to hide, so the file is encrypted under a key that
// only this object has. One thread uses it at a time.
class ScratchFile {
 public:
  static constexpr std::size_t kBlockBytes = std::size_t{1} << 20U;

  explicit ScratchFile(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // A record is appended to this, and end_record() follows.
  [[nodiscard]] std::string& tail() { return tail_; }
  void end_record() {
    if (tail_.size() >= kBlockBytes) spill();
  }

  [[nodiscard]] bool empty() const { return tail_.empty() && blocks_read_ == block_sizes_.size(); }
  [[nodiscard]] bool has_spilled() const { return file_.is_open(); }
  // Takes the next whole records. No record may be added afterwards.
  [[nodiscard]] std::string take_block();

 private:
  void spill();
  void apply_cipher(std::string& block, std::uint64_t number) const;

  std::filesystem::path folder_;
  std::string tail_;
  Descriptor file_;
  std::array<unsigned char, 16> key_{};
  std::vector<std::size_t> block_sizes_;
  std::size_t blocks_read_ = 0;
  std::size_t bytes_read_ = 0;
};

}  // namespace tailrace::capture
