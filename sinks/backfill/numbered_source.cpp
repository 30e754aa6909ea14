#include "sinks/backfill/numbered_source.h"

#include <algorithm>
#include <map>
#include <utility>

#include "model/row.h"
#include "model/row_id.h"
#include "stream/row_counts.h"

namespace tailrace::sinks {
namespace {

class NumberedBackfillSource final : public BackfillSource {
 public:
  NumberedBackfillSource(std::unique_ptr<BackfillSource> source, const Schema& schema,
                         std::filesystem::path folder)
      : source_(std::move(source)), schema_(schema), folder_(std::move(folder)) {}

  void each(const VisitRow& visit) override {
    stream::RowCounts counts(folder_);
    source_->each([&](std::string_view row) { counts.add(key_of(row), row, 1); });
    counts.each([&](std::string_view, std::string_view row, std::int64_t count) {
      for (RowNumber number = 1; std::cmp_less_equal(number, count); ++number) visit(numbered(row, number));
    });
  }

  void find(std::span<const std::string_view> keys, const VisitRow& visit) override {
    std::map<std::string, RowNumber> counts;
    for (const std::string_view key : keys) {
      set_row_number(key_ = key, 0);
      counts[key_] = 0;
    }
    source_->each([&](std::string_view row) {
      const auto found = counts.find(key_of(row));
      if (found == counts.end()) return;
      set_row_number(key_, ++found->second);
      if (std::ranges::binary_search(keys, std::string_view(key_))) visit(numbered(row, found->second));
    });
  }

 private:
  const std::string& key_of(std::string_view row) {
    key_.clear();
    project_row(row, schema_.key, key_);
    return key_;
  }

  std::string_view numbered(std::string_view row, RowNumber number) {
    set_row_number(schema_, row_ = row, number);
    return row_;
  }

  std::unique_ptr<BackfillSource> source_;
  const Schema& schema_;
  std::filesystem::path folder_;
  std::string key_;
  std::string row_;
};

}  // namespace

std::unique_ptr<BackfillSource> with_row_numbers(std::unique_ptr<BackfillSource> source, const Schema& schema,
                                                 std::filesystem::path folder) {
  return std::make_unique<NumberedBackfillSource>(std::move(source), schema, std::move(folder));
}

}  // namespace tailrace::sinks
