#include "quality/examination.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "model/row.h"

namespace tailrace::quality {
namespace {

class Examination {
 public:
  Examination(const SourceTable& table, Target& target, Findings& findings)
      : plan_(table.plan),
        target_(target),
        findings_(findings),
        result_{.source = table.context.source.name,
                .schema = plan_.emitted(),
                .columns = std::vector<Profile>(plan_.emitted().columns.size())},
        unique_values_(std::filesystem::temp_directory_path()),
        unique_(positions_of("unique")),
        has_entity_(plan_.options.has("entity")) {
    target.add_table(result_.source, result_.schema, positions_of("entity"));
  }

  void add(std::string_view row, const transform::Outcome& outcome) {
    ++result_.rows;
    if (outcome.disposition == transform::RowDisposition::kLeftOut) {
      ++result_.filtered;
      return;
    }
    key_.clear();
    project_row(row, plan_.schema.key, key_);
    const std::string name =
        key_.empty() ? fmt::format("row {}", result_.rows) : plan_.schema.describe_key(key_);
    const std::function<std::string()> describe = [&] { return std::string(name); };
    values_.clear();
    for (RowReader reader(outcome.row); !reader.done();) values_.push_back(reader.next());
    for (std::size_t at = 0; at < values_.size(); ++at) result_.columns[at].add(values_[at], describe);
    for (const std::string& rule : outcome.violation.rules)
      tally(Class::kRows, "broken_rule", rule).add(describe);
    for (const std::size_t at : outcome.misses)
      tally(Class::kSchema, "broken_reference", plan_.transform->lookups[at].name).add(describe);
    if (row_has(key_, Kind::kNull))
      tally(Class::kSchema, "null_key", join(plan_.schema.key_names())).add(describe);
    track_duplicates(outcome, name);
    if (has_entity_) target_.add_row(values_, name);
  }

  Examined finish() {
    if (plan_.schema.key.empty()) tally(Class::kSchema, "no_key", {}).count = 1;
    for (std::size_t at = 0; at < result_.columns.size(); ++at) {
      const std::string& name = result_.schema.columns[at].name;
      if (const Tally& nulls = result_.columns[at].nulls(); nulls.count > 0)
        tally(Class::kSchema, "nulls", name) = nulls;
      if (const Tally misses = result_.columns[at].near_misses(); misses.count > 0)
        tally(Class::kRows, "near_miss", name) = misses;
    }
    std::string key;
    std::string first;
    unique_values_.each([&](const sinks::PartitionedHashFile::Line& line) {
      if (key != line.key) {
        key = line.key;
        first = line.spelling;
      } else {
        tally(Class::kSchema, "duplicate", std::string(ByteReader(line.key).string())).add([&] {
          return fmt::format("({}) and ({})", first, line.spelling);
        });
      }
    });
    return std::move(result_);
  }

 private:
  // The option has the names before any rename.
  [[nodiscard]] std::vector<std::size_t> positions_of(std::string_view option) const {
    const std::vector<std::string> names = result_.schema.column_names();
    std::vector<std::size_t> positions;
    for (const std::string& name : plan_.options.names(option)) {
      const auto found = std::ranges::find(names, plan_.options.text("rename." + name, name));
      if (found == names.end())
        throw plan_.options.error(option,
                                  fmt::format(R"({} names "{}", but no such column is kept)", option, name),
                                  config::suggest(name, names));
      positions.push_back(static_cast<std::size_t>(found - names.begin()));
    }
    return positions;
  }

  Tally& tally(Class of_class, const char* kind, const std::string& name) {
    return findings_[{of_class, result_.source, plan_.name.text(), kind, name}];
  }

  void track_duplicates(const transform::Outcome& outcome, const std::string& name) {
    const auto add_value = [&](const std::string& columns, std::string_view value) {
      std::string key;
      put_string(key, columns);
      unique_values_.add(
          {.key = key.append(fingerprint(value).data(), 16), .spelling = name, .hash = result_.rows});
    };
    if (!key_.empty() && !is_key_unique_) add_value(join(plan_.schema.key_names()), key_);
    if (!result_.schema.source_key.empty()) {
      std::string key;
      project_row(outcome.row, result_.schema.key, key);
      if (!row_has(key, Kind::kNull)) add_value("target_key", key);
    }
    for (const std::size_t position : unique_) {
      if (!values_[position].is_null())
        add_value(result_.schema.columns[position].name, plain_text(values_[position]));
    }
  }

  const capture::Plan& plan_;
  Target& target_;
  Findings& findings_;
  Examined result_;
  sinks::PartitionedHashFile unique_values_;
  std::vector<std::size_t> unique_;
  bool has_entity_;
  bool is_key_unique_ = plan_.info.is_unique(plan_.schema.key_names(), false);
  std::string key_;
  std::vector<Value> values_;
};

}  // namespace

Examined examine(const SourceTable& table, Target& target, Findings& findings) {
  Examination examination(table, target, findings);
  table.each_row(UINT64_MAX, std::bind_front(&Examination::add, &examination));
  return examination.finish();
}

}  // namespace tailrace::quality
