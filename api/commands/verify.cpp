// `tailrace verify`.

#include <algorithm>

#include "api/commands.h"
#include "api/counts.h"
#include "base/text.h"

namespace tailrace::api {
namespace {

constexpr int kStatusDifferent = 3;

std::string verification_json(const verify::Report& report) {
  const auto table_of = [](const verify::ComparedTable& table) -> Json {
    return count_members(table.totals)
        .add({{"sink", table.sink},
              {"in_flight", table.in_flight},
              {"missing_columns", table.missing_columns},
              {"repaired", table.is_repaired}});
  };
  const auto omission_of = [](const verify::Omission& omission) {
    return JsonObject{{"source", omission.source},
                      {"table", Json::text_or_null(omission.table)},
                      {"sink", Json::text_or_null(omission.sink)},
                      {"what", omission.what}};
  };
  return JsonObject{{"tables", Json::array_of(report.tables, table_of)},
                    {"passed_over", Json::array_of(report.passed_over, omission_of)}}
      .line();
}

std::string verification_table(const verify::Report& report) {
  std::vector<std::vector<std::string>> rows = {with_label_headings({"source", "table", "sink"})};
  for (const verify::ComparedTable& table : report.tables) {
    rows.push_back({table.totals.source, table.totals.table, table.sink});
    add_counts(rows.back(), table.totals.counts);
  }
  return format_table(rows);
}

std::string_view verdict(const verify::Report& report) {
  if (report.tables.empty()) return "there was nothing to compare";
  return report.passed_over.empty()
             ? "the targets equal their sources"
             : "no difference is left in what was compared; the rest was passed over, as listed";
}

}  // namespace

VerifyReply execute(const VerifyRequest& request, const Call& call) {
  verify::Report report =
      verify::compare_targets(call.service, request, request.repair, [&] { call.check_client(); });
  call.output(call.json ? verification_json(report) : verification_table(report));
  VerifyReply reply;
  reply.status = report.error_status;
  if (report.pipeline_error) reply.logged = report.pipeline_error->describe() + '\n';
  for (const std::string& message : report.messages) reply.say(message);
  if (report.is_different) {
    reply.status = std::max(reply.status, kStatusDifferent);
    if (!request.repair && !report.has_held_deletes)
      reply.say("`tailrace verify --repair` makes the targets equal to their sources");
  } else if (reply.status == 0) {
    reply.say(verdict(report));
    reply.is_partial = report.tables.empty() || !report.passed_over.empty();
  }
  reply.tables = std::move(report.tables);
  return reply;
}

}  // namespace tailrace::api
