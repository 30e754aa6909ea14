#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/delete_limit.h"
#include "model/event.h"

namespace tailrace {

// A row is held several times on its way, and its batch must stay below the 1 GB of a PostgreSQL message.
constexpr std::size_t kMostRowBytes = std::size_t{256} << 20U;

// What capture tells the merge stage. The numbers are stored in spools.
enum class ReportKind : std::uint8_t {
  kOrigin = 0,
  kRow = 1,         // `key` now holds `row`. If `old_key` is set, the row moved from there.
  kPartialRow = 2,  // The same, with Kind::kUnchanged for values that the source's log left out.
  kGone = 3,        // `key` holds no row.
  kTruncate = 4,    // No key holds a row.
  kScanBegin = 5,
  kScanEnd = 6,     // Keys that were not reported since kScanBegin hold no row.
  kMetadata = 7,    // Capture's own state: stores `row` under the name `key`, in the same checkpoint.
  kReset = 8,       // Like kTruncate, but as one event. It also ends a scan.
  kVagueRow = 9,    // Like kPartialRow, but the values that are left out may have changed.
  kWarnedRow = 10,  // Like kRow, for a row that breaks a rule and goes on.
  kHeldRow = 11,    // `key` now holds `row`, which breaks a rule and must not go on.
};

// What is wrong with a row.
struct RuleViolation {
  std::string reason;
  std::vector<std::string> rules;

  [[nodiscard]] std::string encode() const;
  static RuleViolation decode(std::string_view bytes);
};

struct Report {
  ReportKind kind = ReportKind::kRow;
  SchemaId schema = 0;
  std::uint32_t origin = 0;  // Index into Reports::origins.
  DeleteLimit max_deletes;   // For kScanEnd.
  std::string_view key;
  std::string_view row;
  std::string_view old_key;  // Or the RuleViolation of a row that has one.

  [[nodiscard]] bool has_violation() const { return kind >= ReportKind::kWarnedRow; }
  [[nodiscard]] bool is_table_wide() const {
    return (kind >= ReportKind::kTruncate && kind <= ReportKind::kScanEnd) || kind == ReportKind::kReset;
  }
};

// A decoded batch. It borrows the batch's bytes.
struct Reports {
  std::vector<Origin> origins;
  std::vector<Report> items;

  static Reports decode(std::string_view bytes);
};

// How many bytes a batch of `rows` may take, out of `most`. Only many rows gain from a large one.
[[nodiscard]] constexpr std::size_t room_for(std::size_t rows, std::size_t most) {
  return std::min(most, (most / 4) + (512 * rows));
}

// Reports in source order, in one buffer. Rows belong to the last origin before them.
class ReportBatch {
 public:
  void origin(const Origin& origin);
  void row(SchemaId schema, std::string_view key, std::string_view row, std::string_view old_key = {},
           ReportKind kind = ReportKind::kRow);
  void gone(SchemaId schema, std::string_view key);
  void truncate(SchemaId schema);
  void reset(SchemaId schema);
  void scan_begin(SchemaId schema);
  void scan_end(SchemaId schema, DeleteLimit max_deletes);
  void set_metadata(std::string_view name, std::string_view value);
  void add(const Report& report);
  void reserve(std::size_t bytes) { bytes_.reserve(bytes); }

  // Says that the last transaction goes on in the next batch.
  void leave_open() { open_ = true; }
  [[nodiscard]] bool is_open() const { return open_; }

  // Makes this empty batch say that the open ones before it do not count.
  void cancel_open() {
    cancels_ = true;
    joinable_ = false;
  }
  [[nodiscard]] bool cancels_open() const { return cancels_; }

  struct Extent {
    std::size_t bytes = 0;
    std::size_t count = 0;
  };
  [[nodiscard]] Extent extent() const { return {bytes_.size(), count_}; }
  // Takes back what was added since.
  void cut_to(Extent extent) {
    bytes_.resize(extent.bytes);
    count_ = extent.count;
  }

  // Whether labelling it together with its neighbours saves work.
  [[nodiscard]] bool is_joinable() const { return joinable_ && !open_; }
  void append(const ReportBatch& next);

  [[nodiscard]] bool empty() const { return bytes_.empty(); }
  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  // Stands for the memory that labelling takes; limits on batches are in this unit.
  [[nodiscard]] std::size_t weight() const { return bytes_.size() + (count_ * kWeightPerReport); }

 private:
  static constexpr std::size_t kWeightPerReport = 64;

  void start(ReportKind kind, SchemaId schema);

  std::string bytes_;
  std::size_t count_ = 0;
  bool open_ = false;
  bool cancels_ = false;
  bool joinable_ = true;
};

}  // namespace tailrace
