#include "sinks/backfill/transformed_source.h"

#include "model/row.h"
#include "model/row_id.h"
#include "stream/index/upgrader.h"

namespace tailrace::sinks {
namespace {

class TransformedBackfillSource final : public BackfillSource {
 public:
  TransformedBackfillSource(std::unique_ptr<BackfillSource> source, transform::Evaluator evaluator,
                            const stream::Snapshot& snapshot)
      : evaluator_(std::move(evaluator)),
        transform_(*evaluator_.transform()),
        source_(std::move(source)),
        snapshot_(snapshot),
        transform_state_(snapshot.transform_state()),
        upgrader_(snapshot.catalog()),
        stored_(snapshot.catalog().newest(transform_.output.name)) {
    if (stored_ && stored_->transform != transform_.output.transform) stored_ = nullptr;
    holds_rows_ = stored_ && snapshot.catalog().table(stored_->table_id).held_rows > 0;
  }

  void each(const VisitRow& visit) override {
    source_->each([&](std::string_view row) { hand_over(row, visit); });
  }

  void find(std::span<const std::string_view> keys, const VisitRow& visit) override {
    require(!transform_.computes_key());
    std::vector<std::string_view> source_keys;
    source_keys.reserve(keys.size());
    for (const std::string_view key : keys) source_keys.push_back(transform_.source_key(key));
    source_->find(source_keys, [&](std::string_view row) { hand_over(row, visit); });
  }

 private:
  void hand_over(std::string_view row, const VisitRow& visit) {
    const transform::Outcome& outcome = evaluator_.apply(row, now_);
    ++rows_;
    if (outcome.disposition == transform::RowDisposition::kLeftOut) return;
    key_.clear();
    transform_.put_reported_key(key_, {});
    project_row(row, transform_.input.key, key_);
    if (outcome.disposition == transform::RowDisposition::kStops)
      throw evaluator_.stop_error(transform_.source_key(key_));
    if (transform_.input.key.empty() && transform_.computes_key()) put_value(key_, Value::integer(rows_));
    if (!outcome.goes_on()) {
      hand_over_last_good(visit);
    } else if (!waits_for_key(outcome.row)) {
      visit(outcome.row);
    }
  }

  bool waits_for_key(std::string_view row) {
    if (!holds_rows_ || !transform_.computes_key()) return false;
    std::string both;
    project_row(row, transform_.output.key, both);
    return transform_state_.get(stream::TransformKeySpace::kWaiters, stored_->table_id, both + key_)
        .has_value();
  }

  void hand_over_last_good(const VisitRow& visit) {
    if (!stored_ || stored_->key.empty() || is_numbered(*stored_)) return;
    if (transform_.computes_key())
      key_ =
          transform_state_.get(stream::TransformKeySpace::kTargetKeys, stored_->table_id, key_).value_or("");
    const std::string_view key = key_;
    snapshot_.index().find(stored_->table_id, {&key, 1}, [&](std::size_t, const stream::Entry& entry) {
      if (!entry.row().empty()) visit(upgrader_.upgrade(entry.row(), entry.schema, *stored_));
      return true;
    });
  }

  transform::Evaluator evaluator_;
  const transform::TransformPlan& transform_;
  std::unique_ptr<BackfillSource> source_;
  const stream::Snapshot& snapshot_;
  stream::TransformStateStore transform_state_;
  stream::Upgrader upgrader_;
  SchemaPtr stored_;  // Null unless the stream has this transform plan.
  bool holds_rows_ = false;
  Instant now_ = wall_clock();
  std::int64_t rows_ = 0;
  std::string key_;
};

}  // namespace

std::unique_ptr<BackfillSource> through_transform(std::unique_ptr<BackfillSource> source,
                                                  transform::Evaluator evaluator,
                                                  const stream::Snapshot& snapshot) {
  return std::make_unique<TransformedBackfillSource>(std::move(source), std::move(evaluator), snapshot);
}

}  // namespace tailrace::sinks
