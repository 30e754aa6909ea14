#include "verify/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "sinks/backfill/backfill_source.h"
#include "sinks/capabilities.h"
#include "sinks/delivery/target_state.h"
#include "sinks/naming/table_naming.h"

namespace tailrace::verify {

using sinks::PartitionedHashFile;

void Comparison::look() {
  const stream::Snapshot snapshot(supervisor_.stream());
  const SchemaPtr stored = snapshot.catalog().newest(plan_.name);
  if (stored) state_ = snapshot.catalog().table(stored->table_id);
  normalizer_.reset();
  schema_ = std::make_unique<Schema>(plan_.emitted());
  if (is_reloaded() && !plan_.transform) {
    schema_->compared.resize(schema_->columns.size());
    std::iota(schema_->compared.begin(), schema_->compared.end(), 0);
  }

  const std::unique_ptr<sinks::Sink> sink = sinks::connect(route_, sinks::Intent::kCheck);
  const std::optional<StreamOffset> offset = sink->peek();
  sinks::introduce_tables(*sink, supervisor_.stream());
  const sinks::TargetSpec spec{.schema = schema_.get(),
                               .load = sinks::load_of(plan_.options),
                               .target = sink->target(*schema_, plan_.options),
                               .is_ours = true};
  const std::optional<sinks::Contents> contents = sinks::read_contents(*sink, spec);
  if (!contents) return;
  missing_columns_ = contents->missing_columns;
  is_loaded_ = offset && supervisor_.stream().judge(*offset) == stream::OffsetRelation::kOurs;
  const sinks::TargetState record = sinks::TargetState::of(*sink, spec);
  reached_ = offset && record.is_streaming() ? offset->seq : 0;
  const auto backfill_source = sinks::from_source(route_, *schema_, snapshot);
  sinks::Sides sides(route_, *backfill_source, *contents,
                     normalizer_.emplace(*schema_, *contents, schema_->compared));
  PartitionedHashFile emitted(route_.config.state_dir);
  if (stored && route_.keeps_other_rows()) list_emitted_keys(snapshot, *stored, emitted);

  const std::unique_ptr<PartitionedHashFile> earlier =
      std::exchange(suspects_, std::make_unique<PartitionedHashFile>(route_.config.state_dir));
  counts_ = {};
  in_flight_ = other_rows_ = 0;
  const auto count_difference = [&](Label label, const PartitionedHashFile::Line& line) {
    if (label == Label::kDeleted && route_.keeps_other_rows() && !emitted.contains(line.key)) {
      ++other_rows_;
      return;
    }
    const bool persists = !earlier || earlier->contains(line.key);
    ++(persists ? counts_[label] : in_flight_);
    if (persists) suspects_->add({line.key, line.spelling, static_cast<std::uint64_t>(label)});
  };
  const LabelCounts all =
      PartitionedHashFile::compare(sides.wanted, sides.found, count_difference, route_.stop);
  counts_[Label::kIdentical] = all[Label::kIdentical];
  suspects_->shrink();
}

// They tell a row whose delete has not arrived from one that was never ours.
void Comparison::list_emitted_keys(const stream::Snapshot& snapshot, const Schema& stored,
                                   PartitionedHashFile& keys) {
  if (!normalizer_ || stored.key.size() != schema_->key.size()) return;
  snapshot.index().each(stored.table_id, {}, [&](std::string_view key, const stream::Entry&) {
    check_stop(route_.stop);
    keys.add({.key = normalizer_->key(key)});
    return true;
  });
}

std::vector<std::string> Comparison::omissions() const {
  std::vector<std::string> ignored;
  for (std::size_t at = 0; at < schema_->columns.size(); ++at) {
    if (!schema_->is_key(at) && std::ranges::count(schema_->compared, at) == 0)
      ignored.push_back(schema_->columns[at].name);
  }
  std::vector<std::string> found;
  if (!ignored.empty()) found.push_back(fmt::format("the columns outside `compare` ({})", join(ignored)));
  const SchemaPtr stored = supervisor_.stream().catalog().newest(plan_.name);
  const std::uint64_t dropped =
      stored ? supervisor_.stream().transform_state().dropped_rows(stored->table_id) : 0;
  if (state_.held_rows > dropped)
    found.push_back(fmt::format("{} row(s) that are in quarantine", state_.held_rows - dropped));
  if (dropped > 0) found.push_back(fmt::format("{} row(s) that break a rule and were dropped", dropped));
  if (other_rows_ > 0)
    found.push_back(fmt::format(
        R"({} row(s) that only the target has, and on_existing = "keep" leaves there)", other_rows_));
  if (in_flight_ > 0) found.push_back(fmt::format("{} row(s) that were changing meanwhile", in_flight_));
  return found;
}

void Comparison::excuse(Seq seq) {
  const stream::Stream& stream = supervisor_.stream();
  const SchemaPtr stored = stream.catalog().newest(plan_.name);
  if (!stored || !normalizer_ || reached_ < seq) return;
  const stream::Head head = stream.log().head();
  PartitionedHashFile touched(route_.config.state_dir);
  bool is_replaced = false;
  stream.log().each(std::max(seq, head.trimmed), head.whole, [&](const Event& event) {
    const Schema& version = stream.catalog().schema(event.schema);
    if (version.table_id != stored->table_id || event.label == Label::kIdentical) return;
    is_replaced = is_replaced || event.key.empty() || version.key.size() != schema_->key.size();
    if (!is_replaced) touched.add({.key = normalizer_->key(event.key)});
  });
  const std::unique_ptr<PartitionedHashFile> earlier =
      std::exchange(suspects_, std::make_unique<PartitionedHashFile>(route_.config.state_dir));
  earlier->each([&](const PartitionedHashFile::Line& line) {
    if (is_replaced || touched.contains(line.key)) {
      --counts_[static_cast<Label>(line.hash)];
      ++in_flight_;
    } else {
      suspects_->add(line);
    }
  });
  suspects_->shrink();
}

std::vector<std::string> Comparison::examples() const {
  constexpr std::size_t kMost = 5;
  std::vector<std::string> found;
  if (missing_columns_.size() == schema_->columns.size()) {
    found.emplace_back("there is no target yet");
  } else if (!missing_columns_.empty()) {
    found.push_back(fmt::format("the target lacks the column(s) {}", join(missing_columns_)));
  }
  suspects_->each([&](const PartitionedHashFile::Line& line) {
    if (found.size() < kMost && !line.spelling.empty())
      found.push_back(fmt::format("{} ({})", label_name(static_cast<Label>(line.hash)),
                                  schema_->describe_key(line.spelling)));
  });
  return found;
}

}  // namespace tailrace::verify
