#include "daemon/unfit_sampler.h"

#include <fmt/core.h>

#include <set>

#include "base/text.h"
#include "model/row.h"
#include "sinks/sql/sql_sink.h"
#include "sinks/sql/values/value_fitter.h"

namespace tailrace::daemon {
namespace {

constexpr std::uint64_t kSampledRows = 1000;
constexpr std::size_t kSampledBytes = std::size_t{16} << 20U;

}  // namespace

sinks::TargetHiding::Findings UnfitSampler::sample(sinks::Sink& sink, const capture::Plan& plan,
                                                   const sinks::TargetSpec& spec) {
  auto* const sql_sink = sinks::capability<sinks::SqlSink>(sink);
  if (sql_sink == nullptr) return {};
  sinks::ValueFitter fitter = sql_sink->value_fitter(spec);
  if (fitter.holds_all()) return {};
  sinks::TargetHiding::Findings found;
  std::vector<std::string> with_zero_dates;
  std::set<std::pair<std::string, bool>> told;  // A column, and whether it was for a zero date.
  const bool quarantines = route_.sink.options.text(sinks::on_error_option()) == "quarantine";
  // Each note names its column last, so that `check` folds those of many tables by their common opening.
  read_sample(plan, [&](std::string_view row) {
    for (const sinks::ValueFitter::Finding& finding : fitter.examine(row)) {
      if (!told.emplace(finding.column, finding.is_zero_date).second) continue;
      std::string key;
      project_row(row, spec.schema->key, key);
      const Error error =
          key.empty() ? finding.error : finding.error.within("key " + spec.schema->describe_key(key));
      if (finding.is_replaced && finding.is_zero_date) {
        with_zero_dates.push_back(finding.column);
      } else if (finding.is_replaced) {
        found.notes.push_back(fmt::format(
            "unfit_values replaces each value that its column in the target cannot hold: {}", error.what()));
      } else if (quarantines) {
        found.notes.push_back(fmt::format(
            "a value does not fit its column in the target, and such a row goes into quarantine{}: {}",
            finding.is_key ? "" : ", unless unfit_values mends it", error.what()));
      } else {
        found.problems.push_back(error);
      }
    }
  });
  if (!with_zero_dates.empty()) {
    found.notes.push_back(
        fmt::format(R"(the target has no all-zero date, which stands for "no date" in the source, so the )"
                    "zero dates (0000-00-00) in {} become NULL",
                    join(with_zero_dates)));
  }
  return found;
}

void UnfitSampler::read_sample(const capture::Plan& plan,
                               const std::function<void(std::string_view row)>& visit) {
  if (!source_) source_ = db::connect(route_.source, db::Purpose::kSource, route_.stop);
  transform::Evaluator* evaluator = nullptr;
  if (plan.transform) {
    auto next = std::make_unique<transform::Evaluator>(plan.transform);
    for (transform::Reference& reference : next->references()) references_.share(reference);
    last_ = std::move(next);
    evaluator = last_.get();
    for (transform::Reference& reference : evaluator->references())
      references_.read_once(reference, *source_);
  }
  const Instant now = wall_clock();
  std::size_t bytes = 0;
  source_->reader(plan.info, plan.schema)->read_first(kSampledRows, {}, [&](std::string_view row) {
    if (evaluator == nullptr) {
      visit(row);
    } else if (const transform::Outcome& outcome = evaluator->apply(row, now); outcome.goes_on()) {
      visit(outcome.row);
    }
    bytes += row.size();
    return bytes < kSampledBytes;
  });
}

}  // namespace tailrace::daemon
