#include "sinks/claims.h"

#include <fmt/core.h>

namespace tailrace::sinks {

void Claims::claim(const Route& route, Sink& sink, const Schema& schema, const config::Options& table,
                   const TableName& target) {
  const std::string place = sink.identify(target);
  if (place.empty()) return;
  const std::string holder = fmt::format(R"(table {} of source "{}" through sink "{}")", schema.name.text(),
                                         route.source.name, route.sink.name);
  const std::scoped_lock lock(mutex_);
  const std::string& first = holders_.try_emplace(place, holder).first->second;
  if (first == holder) return;
  throw table.error(
      "target", fmt::format("target {} is also loaded from {}", target.text(), first),
      R"(give one of them another target, or the sink a pattern such as target = "{source}_{schema}_{table}")");
}

}  // namespace tailrace::sinks
