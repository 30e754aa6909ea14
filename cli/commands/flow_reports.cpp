#include "cli/commands/flow_reports.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/json_builder.h"
#include "base/text.h"
#include "model/json.h"
#include "transform/cell_text.h"

namespace tailrace::cli {
namespace {

std::string links_of(const flows::Stage& stage) {
  std::vector<std::string> links;
  links.reserve(stage.definition.from.size());
  for (const flows::Link& link : stage.definition.from) links.push_back(link.text());
  return links.empty() ? "-" : join(links);
}

std::string remarks_on(const flows::Stage& stage) {
  if (!stage.replaces.empty()) return "in SQL, with " + join(stage.replaces);
  return stage.is_fused ? "fused" : "";
}

}  // namespace

std::string format_fields(const flows::Plan& plan, bool json) {
  std::vector<Json> objects;
  std::vector<std::vector<std::string>> rows = {{"step", "kind", "fields"}};
  for (const auto& stage : plan.stages()) {
    std::vector<std::string> fields;
    std::vector<Json> described;
    for (const flows::Field& field : stage->step->fields()) {
      fields.push_back(transform::as_cell(Value::text(field.name)) + " " + field.type.text());
      described.emplace_back(JsonObject{{"name", field.name}, {"type", field.type.text()}});
    }
    const flows::StepDefinition& step = stage->definition;
    objects.emplace_back(
        JsonObject{{"step", step.name}, {"kind", step.kind->name}, {"fields", Json::array(described)}});
    rows.push_back({step.name, std::string(step.kind->name), join(fields)});
  }
  return json ? JsonObject{{"steps", Json::array(objects, "\n ")}}.line() : format_table(rows);
}

std::string format_plan(const flows::Plan& plan) {
  std::vector<std::vector<std::string>> rows = {{"step", "kind", "from", "how"}};
  std::string details;
  for (const auto& stage : plan.stages()) {
    rows.push_back({stage->definition.name, std::string(stage->definition.kind->name), links_of(*stage),
                    remarks_on(*stage)});
    if (const std::string detail = stage->step->detail(); !detail.empty())
      details += fmt::format("\n{}:\n  {}\n", stage->definition.name, detail);
  }
  return format_table(rows) + details;
}

std::string draw_plan(const flows::Plan& plan) {
  std::string graph = "digraph flow {\n  rankdir = LR\n  node [shape = box, style = rounded]\n";
  for (const auto& stage : plan.stages()) {
    const flows::StepDefinition& step = stage->definition;
    const std::string remarks = remarks_on(*stage);
    graph += fmt::format("  \"{}\" [label = {}]\n", step.name,
                         json_string(fmt::format("{}\n({}){}{}", step.name, step.kind->name,
                                                 remarks.empty() ? "" : "\n", remarks)));
    for (const flows::Link& link : step.from)
      graph += fmt::format("  \"{}\" -> \"{}\" [label = \"{}\"{}]\n", link.step, step.name, link.outlet,
                           link.outlet == "errors" ? ", color = red, style = dashed" : "");
  }
  return graph + "}\n";
}

std::string format_progress(const flows::Plan& plan) {
  constexpr std::size_t kLongest = 78;
  std::vector<std::string> parts;
  for (const auto& stage : plan.stages()) {
    if (stage->definition.from.empty() || plan.readers_of(*stage).empty())
      parts.push_back(fmt::format("{} {}", stage->definition.name, stage->step->outlets()[0].rows.get()));
  }
  return ("rows: " + join(parts)).substr(0, kLongest);
}

std::string format_step_counts(const flows::Plan& plan, bool json) {
  std::vector<Json> objects;
  std::vector<std::vector<std::string>> rows = {{"step", "kind", "in", "out", "errors"}};
  const bool shows_left_out = std::ranges::any_of(
      plan.stages(), [](const auto& stage) { return stage->step->rows_left_out().value_or(0) > 0; });
  if (shows_left_out) rows[0].emplace_back("left out");
  for (const auto& stage : plan.stages()) {
    const std::optional<std::uint64_t> left_out = stage->step->rows_left_out();
    const std::uint64_t in = stage->step->rows_seen();
    const std::uint64_t out = stage->step->outlets()[0].rows.get();
    const std::uint64_t errors = stage->step->outlets()[1].rows.get();
    const flows::StepDefinition& step = stage->definition;
    JsonObject object{
        {"step", step.name}, {"kind", step.kind->name}, {"in", in}, {"out", out}, {"errors", errors}};
    if (left_out) object.add("left_out", left_out);
    objects.emplace_back(object);
    rows.push_back({step.name, std::string(step.kind->name), std::to_string(in), std::to_string(out),
                    std::to_string(errors)});
    if (shows_left_out) rows.back().push_back(std::to_string(left_out.value_or(0)));
  }
  return json ? JsonObject{{"steps", Json::array(objects, "\n ")}}.line() : format_table(rows);
}

std::string format_rows(const flows::Fields& fields, const std::vector<std::string>& rows, bool json) {
  std::string lines;
  std::vector<std::vector<std::string>> table(1);
  for (const flows::Field& field : fields) table[0].push_back(transform::as_cell(Value::text(field.name)));
  for (const std::string& row : rows) {
    if (json) lines += json_row(flows::names_of(fields), row) + "\n";
    table.emplace_back();
    for (RowReader values(row); !json && !values.done();)
      table.back().push_back(transform::as_cell(values.next()));
  }
  return json || fields.empty() ? lines : format_table(table);
}

}  // namespace tailrace::cli
