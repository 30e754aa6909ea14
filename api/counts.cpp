#include "api/counts.h"

#include <fmt/core.h>

#include "base/text.h"

namespace tailrace::api {

JsonObject label_members(const LabelCounts& counts) {
  JsonObject members;
  for (const Label label : kLabels) members.add(label_name(label), counts[label]);
  return members;
}

JsonObject count_members(const daemon::TableCounts& table) {
  return JsonObject{{"source", table.source}, {"table", table.table}}.add(label_members(table.counts));
}

void add_counts(std::vector<std::string>& cells, const LabelCounts& counts) {
  for (const Label label : kLabels) cells.push_back(std::to_string(counts[label]));
}

std::vector<std::string> with_label_headings(std::vector<std::string> headings) {
  for (const Label label : kLabels) headings.emplace_back(label_name(label));
  return headings;
}

std::vector<SinkReplacements> count_replaced(daemon::Service& service,
                                             const std::vector<SinkReplacements>& before) {
  std::vector<SinkReplacements> all;
  for (const daemon::SourceSupervisor* supervisor : service.supervisors()) {
    const daemon::StatusRegistry::View view = supervisor->registry().view();
    for (const auto& [name, sink] : view.sinks) {
      SinkReplacements now{supervisor->source().name, name, sink.replaced};
      for (const SinkReplacements& earlier : before) {
        if (earlier.source != now.source || earlier.sink != now.sink) continue;
        now.values.zero_dates -= earlier.values.zero_dates;
        now.values.unfit_values -= earlier.values.unfit_values;
      }
      if (now.values.any()) all.push_back(std::move(now));
    }
  }
  return all;
}

std::string describe_replaced(const SinkReplacements& replaced) {
  std::vector<std::string> parts;
  if (replaced.values.zero_dates > 0)
    parts.push_back(fmt::format("{} zero date(s) became NULL", replaced.values.zero_dates));
  if (replaced.values.unfit_values > 0)
    parts.push_back(fmt::format("unfit_values has replaced {} value(s)", replaced.values.unfit_values));
  if (parts.empty()) return {};
  return fmt::format("\nsink {}, from source {}: {}\n", replaced.sink, replaced.source, join(parts, "; "));
}

std::string format_counts(const std::vector<daemon::TableCounts>& tables, bool json,
                          const std::vector<SinkReplacements>& replaced) {
  std::vector<Json> objects;
  std::vector<std::vector<std::string>> rows = {with_label_headings({"source", "table"})};
  for (const daemon::TableCounts& table : tables) {
    objects.emplace_back(count_members(table).add("healed", table.heals));
    rows.push_back({table.source, table.table});
    add_counts(rows.back(), table.counts);
  }
  std::vector<Json> sinks;
  std::string remarks;
  for (const SinkReplacements& each : replaced) {
    sinks.emplace_back(JsonObject{{"source", each.source},
                                  {"sink", each.sink},
                                  {"zero_dates", each.values.zero_dates},
                                  {"unfit_values", each.values.unfit_values}});
    remarks += describe_replaced(each);
  }
  if (!json) return tables.empty() ? "" : format_table(rows) + remarks;
  JsonObject result{{"tables", Json::array(objects)}};
  if (!sinks.empty()) result.add("sinks", Json::array(sinks));
  return result.line();
}

}  // namespace tailrace::api
