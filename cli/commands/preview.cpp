// `tailrace preview`.

#include <fmt/core.h>

#include <array>

#include "base/json_builder.h"
#include "base/text.h"
#include "cli/commands.h"
#include "model/json.h"
#include "model/row.h"
#include "quality/source_rows.h"
#include "transform/cell_text.h"

namespace tailrace::cli {
namespace {

using transform::RowDisposition;

std::string disposition_name(RowDisposition disposition) {
  constexpr std::array kNames = {"passes", "filtered", "warn", "quarantine", "stop"};
  return kNames.at(static_cast<std::size_t>(disposition));
}

std::vector<std::string> cells_of(std::string_view row) {
  std::vector<std::string> cells;
  for (RowReader values(row); !values.done();) cells.push_back(transform::as_cell(values.next()));
  return cells;
}

std::string preview_text(const quality::SourceTable& table, std::uint64_t most) {
  std::vector<std::vector<std::string>> before = {table.plan.schema.column_names()};
  std::vector<std::vector<std::string>> after = {table.plan.emitted().column_names()};
  after[0].emplace_back("(result)");
  table.each_row(most, [&](std::string_view row, const transform::Outcome& outcome) {
    before.push_back(cells_of(row));
    std::vector<std::string>& cells = after.emplace_back(cells_of(outcome.row));
    cells.resize(after[0].size() - 1, "-");
    cells.push_back(disposition_name(outcome.disposition) +
                    (outcome.disposition > RowDisposition::kLeftOut ? ": " + outcome.violation.reason : ""));
  });
  return fmt::format("{} in {}, before:\n{}\nafter:\n{}\n", table.plan.name.text(), table.context.source.name,
                     format_table(before), format_table(after));
}

Json preview_json(const quality::SourceTable& table, std::uint64_t most) {
  std::vector<Json> rows;
  table.each_row(most, [&](std::string_view row, const transform::Outcome& outcome) {
    rows.emplace_back(
        JsonObject{{"before", Json::verbatim(json_row(table.plan.schema.column_names(), row))},
                   {"after", Json::verbatim(json_row(table.plan.emitted().column_names(), outcome.row))},
                   {"result", disposition_name(outcome.disposition)},
                   {"reason", outcome.disposition > RowDisposition::kLeftOut ? Json(outcome.violation.reason)
                                                                             : Json()}});
  });
  return JsonObject{{"source", table.context.source.name},
                    {"table", table.plan.name.text()},
                    {"rows", Json::array(rows, "\n  ")}};
}

}  // namespace

int preview_command(const CommonOptions& common, const Selection& selection, const std::string& rows) {
  constexpr std::uint64_t kMostRows = 10'000;
  const std::uint64_t most = parse_number<std::uint64_t>(rows).value_or(0);
  if (most == 0 || most > kMostRows)
    throw Error(Fault::kConfig, "--rows is no fit number", fmt::format("give one from 1 to {}", kMostRows));
  std::vector<Json> objects;
  const std::vector<Error> errors = quality::each_source_table(
      daemon::load_config(common.file, config::Secrets::kOfSources), selection, false,
      [&](const quality::SourceTable& table) {
        common.json ? objects.push_back(preview_json(table, most)) : print_result(preview_text(table, most));
      });
  if (common.json) print_result(JsonObject{{"tables", Json::array(objects, "\n ")}}.line());
  return print_errors(errors);
}

}  // namespace tailrace::cli
