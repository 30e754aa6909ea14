// What commands print.

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "base/text.h"
#include "daemon/commands.h"
#include "model/json.h"
#include "model/value_text.h"
#include "transform/expression/unicode.h"

namespace tailrace::daemon {

void print_result(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) return;
  throw Error(Fault::kOperatorAction, os_error("write to standard output").what());
}

void check_verb(std::string_view command, const std::string& verb, const std::vector<std::string>& verbs) {
  if (std::ranges::count(verbs, verb) == 0)
    throw Error(Fault::kConfig, fmt::format(R"({} cannot "{}")", command, verb),
                config::suggest(verb, verbs));
}

std::string as_cell(const Value& value) {
  constexpr std::int64_t kLongest = 40;
  const std::string text = to_text(value);
  std::string cell(transform::first_characters(text, kLongest));
  std::ranges::replace_if(cell, [](unsigned char each) { return std::iscntrl(each) != 0; }, '?');
  return cell.size() < text.size() ? cell + "..." : cell;
}

std::string counts_as_json(const TableCounts& table) {
  return fmt::format(R"("source": {}, "table": {}{})", json_string(table.source), json_string(table.table),
                     label_members(table.counts));
}

std::string label_members(const LabelCounts& counts) {
  std::string members;
  for (const Label label : kLabels) members += fmt::format(R"(, "{}": {})", label_name(label), counts[label]);
  return members;
}

void add_counts(std::vector<std::string>& cells, const LabelCounts& counts) {
  for (const Label label : kLabels) cells.push_back(std::to_string(counts[label]));
}

std::vector<std::string> with_label_headings(std::vector<std::string> headings) {
  for (const Label label : kLabels) headings.emplace_back(label_name(label));
  return headings;
}

std::string format_counts(const std::vector<TableCounts>& tables, bool json) {
  std::vector<std::string> objects;
  std::vector<std::vector<std::string>> rows = {with_label_headings({"source", "table"})};
  for (const TableCounts& table : tables) {
    objects.push_back(fmt::format(R"({{{}, "healed": {}}})", counts_as_json(table), table.heals));
    rows.push_back({table.source, table.table});
    add_counts(rows.back(), table.counts);
  }
  if (json) return fmt::format("{{\"tables\": [{}]}}\n", join(objects));
  return tables.empty() ? "" : format_table(rows);
}

}  // namespace tailrace::daemon
