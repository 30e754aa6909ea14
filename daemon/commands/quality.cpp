// `tailrace quality`.

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "daemon/commands.h"
#include "daemon/quality/survey.h"
#include "model/json.h"

namespace tailrace::daemon {
namespace {

struct ClassName {
  std::string_view member;
  std::string_view heading;
};

constexpr std::array kClassNames = {ClassName{"single_source_schema", "Schema, in one source"},
                                    ClassName{"single_source_rows", "Rows, in one source"},
                                    ClassName{"multi_source_schema", "Schema, across sources"},
                                    ClassName{"multi_source_rows", "Rows, across sources"}};

class QualityReport {
 public:
  void add(const SourceTable& table) { describe(survey_.add(table)); }

  std::string finish(bool as_json) {
    const quality::Findings findings = survey_.finish();
    std::vector<std::string> parts;
    for (std::size_t at = 0; at < kClassNames.size(); ++at) {
      quality::Findings some = findings;
      std::erase_if(some,
                    [&](const auto& each) { return each.first.of_class != static_cast<quality::Class>(at); });
      parts.push_back(as_json ? fmt::format(R"("{}": [{}])", kClassNames[at].member, json_of(some))
                              : fmt::format("{}:{}", kClassNames[at].heading,
                                            some.empty() ? " nothing found\n" : "\n" + text_of(some)));
    }
    if (!as_json) return profiles_ + join(parts, "\n");
    return fmt::format("{{\"tables\": [{}],\n {}}}\n", join(objects_, ",\n  "), join(parts, ",\n "));
  }

 private:
  void describe(const quality::Examined& table) {
    std::vector<std::vector<std::string>> rows = {
        {"column", "type", "nulls", "distinct", "least", "greatest"}};
    std::vector<std::string> columns;
    for (const Column& column : table.schema.columns) {
      const quality::Profile& profile = table.columns[columns.size()];
      const std::optional<std::size_t> distinct = profile.distinct();
      rows.push_back(
          {column.name, column.type.declared, std::to_string(profile.nulls().count),
           distinct ? std::to_string(*distinct) : fmt::format("over {}", quality::Profile::kMostDistinct),
           as_cell(profile.least()), as_cell(profile.greatest())});
      std::array<std::string, 2> ends;
      put_json_value(ends[0], profile.least());
      put_json_value(ends[1], profile.greatest());
      columns.push_back(fmt::format(
          R"({{"column": {}, "type": {}, "nulls": {}, "distinct": {}, "least": {}, "greatest": {}}})",
          json_string(column.name), json_string(column.type.declared), profile.nulls().count,
          distinct ? std::to_string(*distinct) : "null", ends[0], ends[1]));
    }
    const std::string name = table.schema.name.text();
    profiles_ += fmt::format("{} in {}: {} rows, {} of them filtered out\n{}\n", name, table.source,
                             table.rows, table.filtered, format_table(rows));
    objects_.push_back(
        fmt::format(R"({{"source": {}, "table": {}, "rows": {}, "filtered": {}, "columns": [{}]}})",
                    json_string(table.source), json_string(name), table.rows, table.filtered, join(columns)));
  }

  static std::string text_of(const quality::Findings& findings) {
    std::vector<std::vector<std::string>> rows = {{"source", "table", "problem", "in", "count", "examples"}};
    for (const auto& [subject, tally] : findings) {
      rows.push_back({subject.source.empty() ? "-" : subject.source, subject.table, subject.kind,
                      subject.name.empty() ? "-" : subject.name, std::to_string(tally.count),
                      join(tally.examples, "; ")});
    }
    return format_table(rows);
  }

  static std::string json_of(const quality::Findings& findings) {
    std::vector<std::string> objects;
    for (const auto& [subject, tally] : findings) {
      std::vector<std::string> examples;
      std::ranges::transform(tally.examples, std::back_inserter(examples), json_string);
      objects.push_back(fmt::format(
          R"({{"source": {}, "table": {}, "problem": "{}", "in": {}, "count": {}, "examples": [{}]}})",
          subject.source.empty() ? "null" : json_string(subject.source), json_string(subject.table),
          subject.kind, subject.name.empty() ? "null" : json_string(subject.name), tally.count,
          join(examples)));
    }
    return join(objects, ",\n  ");
  }

  quality::Survey survey_;
  std::string profiles_;
  std::vector<std::string> objects_;
};

}  // namespace

int quality_command(const std::string& file, const Request& request) {
  QualityReport report;
  const std::vector<Error> errors = each_source_table(load_config(file, config::Secrets::kOfSources), request,
                                                      true, std::bind_front(&QualityReport::add, &report));
  print_result(report.finish(request.json));
  return print_errors(errors);
}

}  // namespace tailrace::daemon
