#include "sinks/delivery/target_claims.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "sinks/naming/spelling.h"

namespace tailrace::sinks {
namespace {

std::string holder_of(const Route& route, const Schema& schema) {
  return fmt::format(R"(table {} of source "{}" through sink "{}")", schema.name.text(), route.source.name,
                     route.sink.name);
}

// Shards that spell a column differently share it if the target spells both alike, or ignores the difference.
bool is_same_key(const Route& route, const std::vector<std::string>& one,
                 const std::vector<std::string>& other) {
  const auto spelling = [style = name_style(route.sink.options)](const std::string& name) {
    return fold_case(in_style(name, style));
  };
  return std::ranges::equal(one, other, {}, spelling, spelling);
}

}  // namespace

void TargetClaims::release(const Route& route, const Schema& schema) {
  const std::string holder = holder_of(route, schema);
  const std::scoped_lock lock(mutex_);
  for (const auto& [place, shard] : held_[holder]) claims_.at(place).holders.erase(shard);
  held_.erase(holder);
}

void TargetClaims::claim(const Route& route, Sink& sink, const Schema& schema, const config::Options& table,
                         const TableName& target) {
  const std::string place = sink.identify(target);
  if (place.empty()) return;
  const std::string holder = holder_of(route, schema);
  const std::scoped_lock lock(mutex_);
  const std::string column = schema.shard.empty() ? "" : schema.columns.back().name;
  Claim& claim = claims_[place];
  if (const auto earlier = held_[holder].extract(place)) claim.holders.erase(earlier.mapped());
  if (claim.holders.empty()) claim = {column, schema.key_names()};
  if (!column.empty() && claim.column == column && !is_same_key(route, claim.key, schema.key_names())) {
    throw table.error("target",
                      fmt::format("target {} has the key ({}) for {}, and ({}) for this one", target.text(),
                                  join(claim.key), claim.holders.begin()->second, join(schema.key_names())),
                      "give them the same key, with rename or target_key");
  }
  if (claim.column == column && claim.holders.try_emplace(schema.shard, holder).second) {
    held_[holder][place] = schema.shard;
    return;
  }
  const bool is_twin = !column.empty() && claim.column == column;
  const std::string& first = is_twin ? claim.holders[schema.shard] : claim.holders.begin()->second;
  throw table.error(
      "target", fmt::format("target {} is also loaded from {}", target.text(), first),
      is_twin
          ? R"(tell them apart with source_value = "{source}.{table}")"
          : R"(give one of them another target, or the sink a pattern such as target = "{source}_{schema}_{table}"; to keep both in one, give them the same source_column)");
}

}  // namespace tailrace::sinks
