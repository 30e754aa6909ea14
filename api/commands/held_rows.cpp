#include "api/commands/held_rows.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "merge/gate.h"
#include "model/json.h"
#include "stream/catalog/redactor.h"

namespace tailrace::api {
namespace {

void drop_held(const SourceSupervisor& supervisor, stream::Stream& stream, const QuarantineRequest& request,
               const Filter& filter) {
  constexpr std::size_t kMostBytes = std::size_t{8} << 20U;
  std::optional<stream::Checkpoint> checkpoint(std::in_place, stream, wall_clock());
  each_held(supervisor, request, filter, [&](const ListedHeldRow& each) {
    merge::Gate(stream.catalog(), *checkpoint, each.schema).drop(each.key);
    if (checkpoint->bytes() < kMostBytes) return;
    checkpoint->commit(false);
    checkpoint.emplace(stream, wall_clock());
  });
  checkpoint->commit(false);
}

}  // namespace

Json ListedHeldRow::json() const {
  const RuleViolation violation = RuleViolation::decode(held.violation);
  const std::vector<std::string> key_names =
      schema.source_key.empty() ? schema.key_names() : schema.source_key;
  return JsonObject{{"source", source},
                    {"table", schema.name.text()},
                    {"label", "held"},
                    {"key", schema.key.empty() ? Json() : Json::verbatim(json_row(key_names, key))},
                    {"after", Json::verbatim(json_row(schema.column_names(), held.row))},
                    {"time", instant_text(held.time)},
                    {"sink", Json()},
                    {"rules", Json::array({violation.rules.begin(), violation.rules.end()}, "")},
                    {"error", violation.reason}}
      .spaced("");
}

std::vector<std::string> ListedHeldRow::cells() const {
  return {source,
          "-",
          schema.name.text(),
          "-",
          "held",
          schema.describe_reported_key(key),
          RuleViolation::decode(held.violation).reason};
}

void each_held(const SourceSupervisor& supervisor, const QuarantineRequest& request, const Filter& filter,
               const std::function<void(const ListedHeldRow&)>& visit) {
  const stream::Catalog& catalog = supervisor.stream().catalog();
  stream::Redactor redactor(supervisor.stream().hidden());
  if (!request.sink.empty() || !request.seq.empty()) return;
  const stream::TransformStateStore transform_state = supervisor.stream().transform_state();
  for (const SchemaPtr& table : catalog.newest()) {
    if (catalog.table(table->table_id).held_rows == 0 || catalog.is_retired(table->table_id)) continue;
    const bool has_dropped = transform_state.dropped_rows(table->table_id) > 0;
    transform_state.each(
        stream::TransformKeySpace::kHeld, table->table_id, {},
        [&](std::string_view key, std::string_view stored) {
          if (has_dropped && transform_state.get(stream::TransformKeySpace::kDropped, table->table_id, key))
            return true;
          const stream::HeldRow held = redactor.held_row(stream::HeldRow::decode(stored));
          const Schema& schema = catalog.schema(held.schema);
          if (!redactor.hides_key(held.schema) && filter.takes_held(schema, key))
            visit({supervisor.source().name, schema, key, held});
          return true;
        });
  }
}

void retry_or_drop_held(SourceSupervisor& supervisor, const QuarantineRequest& request, const Filter& filter,
                        Reply& reply) {
  std::map<TableName, TableId> tables;
  const auto count = [&] {
    std::uint64_t rows = 0;
    each_held(supervisor, request, filter, [&](const ListedHeldRow& each) {
      tables[each.schema.name] = each.schema.table_id;
      ++rows;
    });
    return rows;
  };
  const std::uint64_t before = count();
  if (before == 0) return;
  const bool drops = request.action == QuarantineRequest::Action::kDrop;
  const bool is_following = supervisor.is_following();
  const SourceSupervisor::Turn turn(supervisor);
  const auto count_all = [&] {
    std::uint64_t rows = 0;
    for (const auto& [name, id] : tables) rows += turn.stream().catalog().table(id).held_rows;
    return rows;
  };
  const std::uint64_t all_before = count_all();
  if (drops) {
    // Entries of a delta table that are not purged yet would be read again, and may hold other versions.
    if (is_following)
      static_cast<void>(turn.catch_up([&](const capture::Plan& plan) {
        return tables.contains(plan.name) && plan.strategy() == "trigger";
      }));
    drop_held(supervisor, turn.stream(), request, filter);
  } else {
    for (const auto& [name, id] : tables) capture::request_scan(turn.stream(), id);
    reply.fail(turn.catch_up([&](const capture::Plan& plan) { return tables.contains(plan.name); }));
  }
  const std::uint64_t left = count();
  reply.say(fmt::format(R"(source "{}": {} held row(s) {}, {} left)", supervisor.source().name,
                        before - std::min(before, left), drops ? "dropped" : "released", left));
  if (!drops && count_all() + before < all_before + left)
    reply.say(fmt::format("{} other row(s) were read again too, and no longer break a rule",
                          all_before + left - count_all() - before));
  if (!drops && left > 0) reply.status = std::max(reply.status, 1);
}

}  // namespace tailrace::api
