#include "sinks/sink.h"

#include <algorithm>

namespace tailrace::sinks {

const std::vector<SinkKind>& sink_kinds() {
  static const std::vector<SinkKind> all = [] {
    std::vector<SinkKind> kinds = sql_sinks();
    kinds.push_back(jsonl_sink());
    return kinds;
  }();
  return all;
}

std::unique_ptr<Sink> connect(const Route& route, Intent intent) {
  const auto kind =
      std::ranges::find(sink_kinds(), route.sink.engine, [](const SinkKind& each) { return each.spec.name; });
  require(kind != sink_kinds().end());
  return kind->connect(route, intent);
}

}  // namespace tailrace::sinks
