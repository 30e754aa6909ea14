#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "model/value.h"
#include "quality/findings.h"

namespace tailrace::quality {

// What one column holds.
class Profile {
 public:
  static constexpr std::size_t kMostDistinct = 1000;

  // `describe` names the row.
  void add(const Value& value, const std::function<std::string()>& describe);

  [[nodiscard]] const Tally& nulls() const { return nulls_; }
  // Nothing if there are more than kMostDistinct.
  [[nodiscard]] std::optional<std::size_t> distinct() const;
  [[nodiscard]] Value least() const;
  [[nodiscard]] Value greatest() const;
  // The rows that have a rare spelling beside a common one. Only a column of few values has a known spelling.
  [[nodiscard]] Tally near_misses() const;

 private:
  struct Seen {
    std::uint64_t count = 0;
    std::string first_row;
  };

  Tally nulls_;
  std::string least_;  // These two are encoded.
  std::string greatest_;
  std::map<std::string, Seen, std::less<>> seen_;  // By encoded value, or a long one's fingerprint.
  bool has_many_ = false;
  std::string scratch_;
};

}  // namespace tailrace::quality
