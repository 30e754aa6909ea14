#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

namespace tailrace::stream {

// Walks the encoded entries of one table in key order, and only forward. An empty value is a tombstone. A new
// cursor needs a seek(). What it returns lasts until it moves.
class EntryCursor {
 public:
  virtual ~EntryCursor() = default;

  // These two return false at the end. `key` is past the present one.
  virtual bool seek(std::string_view key) = 0;
  virtual bool next() = 0;

  [[nodiscard]] virtual std::string_view key() const = 0;
  // It may have to be read first.
  [[nodiscard]] virtual std::string_view value() = 0;
};

// Several layers of entries as one. Each key comes once, with its value in the newest layer that has it.
class LayeredCursor {
 public:
  using Layers = std::vector<std::unique_ptr<EntryCursor>>;

  // The newest layer comes first.
  LayeredCursor(Layers layers, std::string_view from);

  [[nodiscard]] bool valid() const { return !fronts_.empty(); }
  [[nodiscard]] std::string_view key() const { return fronts_.front().key; }
  [[nodiscard]] std::string_view value() { return layers_[fronts_.front().layer]->value(); }
  void next();
  void seek(std::string_view key);

 private:
  struct Front {
    std::uint64_t prefix = 0;
    std::string_view key;
    std::size_t layer = 0;
  };

  // Puts the front at `at` in its place among the later ones, after its layer has moved.
  void reorder(std::size_t at, bool has_entry);

  Layers layers_;
  std::vector<Front> fronts_;  // Of the layers that have not ended: by key, then from new to old.
};

}  // namespace tailrace::stream
