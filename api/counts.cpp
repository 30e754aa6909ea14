#include "api/counts.h"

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

std::string format_counts(const std::vector<daemon::TableCounts>& tables, bool json) {
  std::vector<Json> objects;
  std::vector<std::vector<std::string>> rows = {with_label_headings({"source", "table"})};
  for (const daemon::TableCounts& table : tables) {
    objects.emplace_back(count_members(table).add("healed", table.heals));
    rows.push_back({table.source, table.table});
    add_counts(rows.back(), table.counts);
  }
  if (json) return JsonObject{{"tables", Json::array(objects)}}.line();
  return tables.empty() ? "" : format_table(rows);
}

}  // namespace tailrace::api
