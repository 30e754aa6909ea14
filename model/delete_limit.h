#pragma once

#include <algorithm>
#include <cstdint>

namespace tailrace {

// How many of a table's rows may be deleted at once although the source has not said that they are gone.
struct DeleteLimit {
  static constexpr std::uint64_t kFloor = 1000;

  float share = 1;
  bool has_floor = true;  // Whether up to kFloor rows may always go, whatever share they are.

  [[nodiscard]] bool allows(std::uint64_t gone, std::uint64_t before) const {
    return gone <= (has_floor ? kFloor : 0) ||
           static_cast<float>(static_cast<double>(gone) / static_cast<double>(std::max(gone, before))) <=
               share;
  }
};

}  // namespace tailrace
