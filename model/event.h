#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "model/calendar.h"
#include "model/schema.h"

namespace tailrace {

// The numbers are stored.
enum class Label : std::uint8_t {
  kIdentical = 0,
  kChanged = 1,
  kNew = 2,
  kDeleted = 3,
  kReset = 4,  // Of a whole table: it has no rows but those that follow.
};

// Those of rows.
constexpr std::array kLabels = {Label::kIdentical, Label::kChanged, Label::kNew, Label::kDeleted};

[[nodiscard]] std::string_view label_name(Label label);

class LabelCounts {
 public:
  std::uint64_t& operator[](Label label) { return counts_[static_cast<std::size_t>(label)]; }
  std::uint64_t operator[](Label label) const { return counts_[static_cast<std::size_t>(label)]; }

  static void fields(auto& self, auto& field) {
    for (unsigned label = 0; label < kLabels.size(); ++label) field(label + 1, self.counts_[label]);
  }

 private:
  std::array<std::uint64_t, kLabels.size()> counts_{};
};

// Where a run of rows came from: one source transaction, one poll, or one chunk of a scan.
struct Origin {
  Instant time = 0;           // The commit's time if the source tells it, else when the rows were read.
  std::string_view position;  // In the source's log; empty outside log capture.
  std::string_view tx;        // Empty outside log capture.
  bool scan = false;

  void encode(std::string& out) const;
  static Origin decode(ByteReader& in);

  static void fields(auto& self, auto& field) {
    field(1, self.time);
    field(2, self.position);
    field(3, self.tx);
    field(4, self.scan);
  }
};

// Events of one source are numbered from 1.
using Seq = std::uint64_t;

// A labelled change. It borrows its bytes; an image that is absent is empty.
struct Event {
  Seq seq = 0;
  Label label = Label::kNew;
  // Whether `before` is exactly the row that the key's earlier events have left, in this version of the
  // table. A target that has had them all then lacks only the columns that differ.
  bool is_incremental = false;
  SchemaId schema = 0;
  std::string_view key;
  std::string_view before;
  std::string_view after;
  Origin origin;
  std::string_view
      other_key;  // Where a key was changed: the new one in the delete, and the old one in the insert.
  // Of an incremental event that was read from the log: see model/row_difference.h.
  std::string_view difference;

  static void fields(auto& self, auto& field) {
    field(1, self.seq);
    field(2, self.label);
    field(3, self.schema);
    field(4, self.key);
    field(5, self.before);
    field(6, self.after);
    field(7, self.origin);
  }
};

// A place in the history of one state folder. Sinks and sources keep one, so that a folder that was
// lost, swapped or restored is noticed.
struct StreamOffset {
  std::string stream;
  std::string epoch;
  Seq seq = 0;

  bool operator==(const StreamOffset&) const = default;
};

}  // namespace tailrace
