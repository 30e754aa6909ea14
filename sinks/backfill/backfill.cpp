#include "sinks/backfill/backfill.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <numeric>

#include "model/row.h"
#include "model/row_id.h"
#include "sinks/sql/stale_rows.h"

namespace tailrace::sinks {
namespace {

constexpr std::size_t kWriteBytes = std::size_t{12} << 20U;
constexpr std::size_t kWriteEvents = 50'000;
constexpr std::size_t kKeysPerLookup = 2000;
// The source can find row ids only by reading the whole table.
constexpr std::size_t kRowIdsPerLookup = 250'000;

class Dispatch {
 public:
  Dispatch(const Write& write, const Schema& schema, const Event& like)
      : write_(write), schema_(schema), like_(like) {}

  void add(Label label, std::string_view key, std::string_view row = {}) {
    Event event = like_;
    event.label = label;
    event.schema = schema_.id;
    const std::string_view both = bytes_.emplace_back(key).append(row);
    event.key = both.substr(0, key.size());
    event.after = both.substr(key.size());
    deliveries_.push_back({&schema_, event, ++places_});
    if (label != Label::kReset) ++counts_[label];
    size_ += both.size();
    if (size_ >= kWriteBytes || deliveries_.size() >= kWriteEvents) flush();
  }

  void add_row(Label label, std::string_view row) {
    key_.clear();
    project_row(row, schema_.key, key_);
    add(label, key_, row);
  }

  LabelCounts flush() {
    if (!deliveries_.empty()) write_(deliveries_);
    deliveries_.clear();
    bytes_.clear();
    size_ = 0;
    return counts_;
  }

 private:
  const Write& write_;
  const Schema& schema_;
  Event like_;
  std::vector<Delivery> deliveries_;
  std::deque<std::string> bytes_;
  std::size_t size_ = 0;
  std::uint64_t places_ = 0;
  std::string key_;
  LabelCounts counts_;
};

void send_rows(BackfillSource& backfill_source, Label label, std::vector<std::string>& keys, Dispatch& out) {
  if (keys.empty()) return;
  std::ranges::sort(keys);
  backfill_source.find(std::vector<std::string_view>(keys.begin(), keys.end()),
                       [&](std::string_view row) { out.add_row(label, row); });
  keys.clear();
}

// Without a key, a row that was updated is a deleted one and a new one.
void check_deletes(const Route& route, const Schema& schema, Sides& sides, DeleteLimit max_deletes) {
  const LabelCounts counts = PartitionedHashFile::compare(
      sides.wanted, sides.found, [](Label, const PartitionedHashFile::Line&) {}, route.stop);
  std::uint64_t gone = counts[Label::kDeleted];
  const std::uint64_t before = gone + counts[Label::kChanged] + counts[Label::kIdentical];
  if (is_numbered(schema) && max_deletes.has_floor) gone -= std::min(gone, counts[Label::kNew]);
  if (!max_deletes.allows(gone, before))
    throw stream::DeletesHeld("comparing the target found", gone, before);
}

void send_differences(const Route& route, const Schema& schema, Sides& sides, BackfillSource& backfill_source,
                      Dispatch& out) {
  // Rows leave first, and free the values of unique indexes.
  if (!route.keeps_other_rows()) {
    PartitionedHashFile::compare(
        sides.wanted, sides.found,
        [&](Label label, const PartitionedHashFile::Line& line) {
          if (label == Label::kDeleted && !row_has(line.spelling, Kind::kNull)) out.add(label, line.spelling);
        },
        route.stop);
    out.flush();
  }
  const std::size_t most = is_numbered(schema) ? kRowIdsPerLookup : kKeysPerLookup;
  std::map<Label, std::vector<std::string>> waiting;
  PartitionedHashFile::compare(
      sides.wanted, sides.found,
      [&](Label label, const PartitionedHashFile::Line& line) {
        if (label == Label::kDeleted) return;
        waiting[label].emplace_back(line.spelling);
        if (waiting[label].size() == most) send_rows(backfill_source, label, waiting[label], out);
      },
      route.stop);
  for (auto& [label, keys] : waiting) send_rows(backfill_source, label, keys, out);
}

// A row that the target already has with a replaced value is not written, and stays stale.
void collect_replaced(const Schema& schema, Contents& contents, StaleRows::Keys& keys) {
  if (!contents.as_stored) return;
  contents.as_stored = [&schema, &keys, fit = std::move(contents.as_stored)](std::string_view row) {
    const std::string_view stored = fit(row);
    if (stored.data() != row.data()) {
      std::string key;
      project_row(row, schema.key, key);
      keys.add(key);
    }
    return stored;
  };
}

}  // namespace

LabelCounts backfill(const Route& route, Sink& sink, const TargetSpec& spec, BackfillSource& backfill_source,
                     const Event& like, DeleteLimit max_deletes, const Write& write) {
  const Schema& schema = *spec.schema;
  Dispatch out(write, schema, like);
  StaleRows::Keys replaced;
  std::optional<Contents> contents = schema.key.empty() ? std::nullopt : read_contents(sink, spec);
  // Where each version stays, the source's present row must not come before the events that lead to it.
  const bool keeps_versions = !schema.key.empty() && (!contents || spec.load == Load::kHistory);
  if (contents && !contents->is_empty) {
    std::vector<std::size_t> all(schema.columns.size());
    std::iota(all.begin(), all.end(), 0);
    if (spec.load < Load::kHistory) collect_replaced(schema, *contents, replaced);
    Sides sides(route, backfill_source, *contents,
                RowNormalizer(schema, *contents, schema.fingerprints ? schema.compared : all));
    if (max_deletes.share < 1 && !route.keeps_other_rows()) check_deletes(route, schema, sides, max_deletes);
    StaleRows(sink, spec).reset_to(replaced);
    if (keeps_versions) backfill_source.leave_out_newer_rows();
    send_differences(route, schema, sides, backfill_source, out);
  } else {
    StaleRows(sink, spec).reset_to(replaced);
    if (!contents) out.add(Label::kReset, {});
    if (keeps_versions) backfill_source.leave_out_newer_rows();
    backfill_source.each([&](std::string_view row) { out.add_row(Label::kNew, row); });
  }
  return out.flush();
}

}  // namespace tailrace::sinks
