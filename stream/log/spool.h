#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "stream/rocksdb/store.h"

namespace tailrace::stream {

// Holds, unlabelled and in parts, one transaction that is too large for a single checkpoint.
//
// Parts count for nothing until the spool is sealed: a restart drops them, and the source sends the
// transaction again. Once sealed it is labelled to its end, over as many checkpoints and restarts as that
// takes. It is used by the thread that checkpoints.
class Spool {
 public:
  // How far the labelling of a sealed spool has come.
  struct Progress {
    std::uint64_t parts = 0;
    std::uint64_t part = 0;
    std::uint64_t report = 0;  // Within that part.

    static void fields(auto& self, auto& field) {
      field(1, self.parts);
      field(2, self.part);
      field(3, self.report);
    }
  };

  explicit Spool(Store& store) : store_(store) {}

  void drop_unsealed();
  [[nodiscard]] bool is_filling() const { return parts_ > 0; }
  void add(std::string_view part);
  // Makes the added parts durable.
  void seal();

  // Nothing unless a sealed spool waits.
  [[nodiscard]] std::optional<Progress> progress() const;
  [[nodiscard]] std::string part(std::uint64_t number) const;

  // These take effect with the checkpoint that `batch` belongs to.
  static void put_part(Store::Batch& batch, std::uint64_t number, std::string_view part);
  // Frees the part before `progress` if that is at a part's start. Past the last part, the spool is empty.
  static void advance(Store::Batch& batch, const Progress& progress);

 private:
  Store& store_;
  std::uint64_t parts_ = 0;
};

}  // namespace tailrace::stream
