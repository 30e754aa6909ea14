// `tailrace quality`.

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/json_builder.h"
#include "base/text.h"
#include "cli/commands.h"
#include "model/json.h"
#include "quality/survey.h"
#include "transform/cell_text.h"

namespace tailrace::cli {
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
  void add(const quality::SourceTable& table) { describe(survey_.add(table)); }

  std::string finish(bool as_json) {
    const quality::Findings findings = survey_.finish();
    JsonObject object{{"tables", Json::array(objects_, "\n  ")}};
    std::vector<std::string> parts;
    for (std::size_t at = 0; at < kClassNames.size(); ++at) {
      quality::Findings some = findings;
      std::erase_if(some,
                    [&](const auto& each) { return each.first.of_class != static_cast<quality::Class>(at); });
      object.add(kClassNames[at].member, json_of(some));
      parts.push_back(fmt::format("{}:{}", kClassNames[at].heading,
                                  some.empty() ? " nothing found\n" : "\n" + text_of(some)));
    }
    return as_json ? object.spaced("\n ").line() : profiles_ + join(parts, "\n");
  }

 private:
  void describe(const quality::Examined& table) {
    std::vector<std::vector<std::string>> rows = {
        {"column", "type", "nulls", "distinct", "least", "greatest"}};
    std::vector<Json> columns;
    for (const Column& column : table.schema.columns) {
      const quality::Profile& profile = table.columns[columns.size()];
      const std::optional<std::size_t> distinct = profile.distinct();
      rows.push_back(
          {column.name, column.type.declared, std::to_string(profile.nulls().count),
           distinct ? std::to_string(*distinct) : fmt::format("over {}", quality::Profile::kMostDistinct),
           transform::as_cell(profile.least()), transform::as_cell(profile.greatest())});
      std::array<std::string, 2> ends;
      put_json_value(ends[0], profile.least());
      put_json_value(ends[1], profile.greatest());
      columns.emplace_back(JsonObject{{"column", column.name},
                                      {"type", column.type.declared},
                                      {"nulls", profile.nulls().count},
                                      {"distinct", distinct},
                                      {"least", Json::verbatim(ends[0])},
                                      {"greatest", Json::verbatim(ends[1])}});
    }
    const std::string name = table.schema.name.text();
    profiles_ += fmt::format("{} in {}: {} rows, {} of them filtered out\n{}\n", name, table.source,
                             table.rows, table.filtered, format_table(rows));
    objects_.emplace_back(JsonObject{{"source", table.source},
                                     {"table", name},
                                     {"rows", table.rows},
                                     {"filtered", table.filtered},
                                     {"columns", Json::array(columns)}});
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

  static Json json_of(const quality::Findings& findings) {
    std::vector<Json> objects;
    for (const auto& [subject, tally] : findings) {
      objects.emplace_back(JsonObject{{"source", Json::text_or_null(subject.source)},
                                      {"table", subject.table},
                                      {"problem", subject.kind},
                                      {"in", Json::text_or_null(subject.name)},
                                      {"count", tally.count},
                                      {"examples", tally.examples}});
    }
    return Json::array(objects, "\n  ");
  }

  quality::Survey survey_;
  std::string profiles_;
  std::vector<Json> objects_;
};

}  // namespace

int quality_command(const CommonOptions& common, const Selection& selection) {
  QualityReport report;
  const std::vector<Error> errors =
      quality::each_source_table(daemon::load_config(common.file, config::Secrets::kOfSources), selection,
                                 true, std::bind_front(&QualityReport::add, &report));
  print_result(report.finish(common.json));
  return print_errors(errors);
}

}  // namespace tailrace::cli
