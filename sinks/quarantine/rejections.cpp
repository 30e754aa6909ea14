#include "sinks/quarantine/rejections.h"

#include <algorithm>

#include "base/text.h"
#include "model/row.h"
#include "sinks/quarantine/quarantine.h"
#include "stream/index/upgrader.h"

namespace tailrace::sinks {
namespace {

std::string row_id_of(const Delivery& delivery) {
  return quarantine_id(delivery.schema->table_id, delivery.event.key);
}

std::string with_nulls_at(const std::vector<std::string_view>& cells,
                          const std::vector<std::size_t>& positions) {
  std::string row;
  for (std::size_t at = 0; at < cells.size(); ++at) {
    if (std::ranges::count(positions, at) > 0) {
      put_value(row, {});
    } else {
      row += cells[at];
    }
  }
  return row;
}

bool is_same_row(const Event& event, const stream::Entry& entry, const stream::Catalog& catalog) {
  const Schema& stored = catalog.schema(entry.schema);
  stream::Upgrader upgrader(catalog);
  const std::string_view row = upgrader.upgrade(event.after, event.schema, stored);
  if (entry.form != stream::Entry::Form::kFingerprint) return row == entry.bytes;
  if (upgrader.gap(event.after, event.schema, stored).hides_values) return false;
  std::string scratch;
  const std::array<char, 16> hash = fingerprint(stored.compared_part(row, scratch));
  return entry.bytes == std::string_view(hash.data(), hash.size());
}

}  // namespace

bool Rejections::is_replaced(const Delivery& rejected, const AssessedTable& assessed) {
  if (rejected.place_in_backfill != 0) return false;
  const bool is_indexed = !assessed.is_reloaded && !rejected.event.key.empty() &&
                          rejected.schema->key_signature() == assessed.spec.schema->key_signature();
  return is_indexed ? differs_from_index(rejected) : has_later_reset(rejected);
}

bool Rejections::differs_from_index(const Delivery& delivery) {
  if (!snapshot_) snapshot_ = std::make_unique<stream::Snapshot>(stream_);
  const Event& event = delivery.event;
  const bool is_delete = event.label == Label::kDeleted;
  bool differs = !is_delete;
  snapshot_->index().find(delivery.schema->table_id, {&event.key, 1},
                          [&](std::size_t, const stream::Entry& entry) {
                            differs = is_delete || !is_same_row(event, entry, stream_.catalog());
                            return true;
                          });
  return differs;
}

bool Rejections::has_later_reset(const Delivery& delivery) {
  constexpr std::size_t kSearchBytes = std::size_t{1} << 20U;
  const TableId table = delivery.schema->table_id;
  const Seq whole = stream_.log().head().whole;
  Seq& reset = known_resets_[table];
  for (Seq after = delivery.event.seq; reset <= delivery.event.seq && after < whole;) {
    for (const stream::Segment& segment : stream_.log().read(after, whole, kSearchBytes)) {
      stream::Segment::Reader reader(segment);
      while (const Event* event = reader.next()) {
        if (event->label == Label::kReset && stream_.catalog().schema(event->schema).table_id == table)
          reset = event->seq;
      }
      after = segment.last_seq();
    }
  }
  return reset > delivery.event.seq;
}

void Rejections::await(const Delivery& rejected, const TableError& error) {
  first_errors_.try_emplace(rejected.schema->table_id, error);
  awaited_.try_emplace(row_id_of(rejected), Awaited{.first_label = rejected.event.label})
      .first->second.last_seq = rejected.event.seq;
}

void Rejections::track_written(const Delivery& delivery) {
  const Event& event = delivery.event;
  const TableId table = delivery.schema->table_id;
  if (event.label == Label::kReset) {
    awaited_.erase(awaited_.lower_bound(quarantine_id(table)),
                   awaited_.lower_bound(quarantine_id(table + 1)));
  } else if (!event.key.empty() && event.label != Label::kIdentical) {
    awaited_.erase(row_id_of(delivery));
  }
}

std::optional<Label> Rejections::first_label(const Delivery& delivery) const {
  const auto found = awaited_.find(row_id_of(delivery));
  return found == awaited_.end() ? std::nullopt : std::optional(found->second.first_label);
}

bool Rejections::is_last(const Delivery& delivery) const {
  const auto found = awaited_.find(row_id_of(delivery));
  return found != awaited_.end() && found->second.last_seq == delivery.event.seq;
}

void Rejections::check_settled() const {
  if (awaits_any()) throw TableError(first_errors_.at(ByteReader(awaited_.begin()->first).fixed<TableId>()));
}

void Rejections::clear() {
  snapshot_.reset();
  awaited_.clear();
  first_errors_.clear();
}

std::vector<std::string> without_gone_values(std::string_view row, const Schema& version,
                                             const Schema& newest) {
  std::vector<std::size_t> gone;
  for (std::size_t at = 0; at < version.columns.size(); ++at) {
    if (!version.is_key(at) && newest.column(version.columns[at].id) == nullptr) gone.push_back(at);
  }
  std::vector<std::string> rows;
  if (row.empty() || gone.empty()) return rows;
  std::vector<std::string_view> cells;
  split_row(row, cells);
  for (const std::size_t at : gone) rows.push_back(with_nulls_at(cells, {at}));
  if (gone.size() > 1) rows.push_back(with_nulls_at(cells, gone));
  std::erase(rows, row);
  return rows;
}

}  // namespace tailrace::sinks
