// `tailrace preview`.

#include <fmt/core.h>

#include <array>

#include "base/text.h"
#include "daemon/commands.h"
#include "daemon/commands/source_rows.h"
#include "model/json.h"
#include "model/row.h"

namespace tailrace::daemon {
namespace {

using transform::RowDisposition;

std::string disposition_name(RowDisposition disposition) {
  constexpr std::array kNames = {"passes", "filtered", "warn", "quarantine", "stop"};
  return kNames.at(static_cast<std::size_t>(disposition));
}

std::vector<std::string> cells_of(std::string_view row) {
  std::vector<std::string> cells;
  for (RowReader values(row); !values.done();) cells.push_back(as_cell(values.next()));
  return cells;
}

std::string preview_text(const SourceTable& table, std::uint64_t most) {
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
  return fmt::format("{} in {}, before:\n{}\nafter:\n{}\n", table.plan.name.text(), table.site.source.name,
                     format_table(before), format_table(after));
}

std::string preview_json(const SourceTable& table, std::uint64_t most) {
  std::vector<std::string> rows;
  table.each_row(most, [&](std::string_view row, const transform::Outcome& outcome) {
    rows.push_back(fmt::format(
        R"({{"before": {}, "after": {}, "result": "{}", "reason": {}}})",
        json_row(table.plan.schema.column_names(), row),
        json_row(table.plan.emitted().column_names(), outcome.row), disposition_name(outcome.disposition),
        outcome.disposition > RowDisposition::kLeftOut ? json_string(outcome.violation.reason) : "null"));
  });
  return fmt::format(R"({{"source": {}, "table": {}, "rows": [{}]}})", json_string(table.site.source.name),
                     json_string(table.plan.name.text()), join(rows, ",\n  "));
}

}  // namespace

int preview_command(const std::string& file, const Request& request, const std::string& rows) {
  constexpr std::uint64_t kMostRows = 10'000;
  const std::uint64_t most = parse_number<std::uint64_t>(rows).value_or(0);
  if (most == 0 || most > kMostRows)
    throw Error(Fault::kConfig, "--rows is no fit number", fmt::format("give one from 1 to {}", kMostRows));
  std::vector<std::string> objects;
  const std::vector<Error> errors = each_source_table(
      load_config(file, config::Secrets::kOfSources), request, false, [&](const SourceTable& table) {
        request.json ? objects.push_back(preview_json(table, most)) : print_result(preview_text(table, most));
      });
  if (request.json) print_result(fmt::format("{{\"tables\": [{}]}}\n", join(objects, ",\n ")));
  return print_errors(errors);
}

}  // namespace tailrace::daemon
