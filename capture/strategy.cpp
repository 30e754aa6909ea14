#include "capture/strategy.h"

#include <algorithm>

#include "capture/polling/poll_schedule.h"

namespace tailrace::capture {

std::vector<StrategyKind>& strategies() {
  static std::vector<StrategyKind> all = {wal_strategy(),       binlog_strategy(),    trigger_strategy(),
                                          timestamp_strategy(), log_table_strategy(), compare_strategy(),
                                          reload_strategy()};
  return all;
}

Instant Strategy::fresh_until(const Table& table) const {
  return table.progress.polled_at == 0 ? 0 : as_instant(next_poll(table));
}

bool StrategyKind::serves(std::string_view engine) const {
  return std::ranges::count(spec.engines, engine) > 0;
}

std::vector<config::OptionSpec> source_options(std::string_view engine) {
  using enum config::OptionType;
  std::vector<config::OptionSpec> options = {
      {.name = "max_connections",
       .type = kCount,
       .default_help = "No limit",
       .help = "The most connections that are open at once.",
       .see = "configuration.md#connections-to-a-source"},
      {.name = "scan_rows_per_second",
       .type = kCount,
       .default_help = "No limit",
       .help = "Limits all scans of the source together: first loads, sweeps, `compare` and `reload`. Polls "
               "and logs are not limited."},
      {.name = "create_objects",
       .type = kFlag,
       .default_value = "true",
       .help = "With `false`, an administrator makes Tailrace's objects in the source.",
       .see = "operations.md#least-privilege"}};
  for (const StrategyKind& kind : strategies()) {
    if (kind.serves(engine))
      options.insert(options.end(), kind.source_options.begin(), kind.source_options.end());
  }
  return options;
}

std::optional<std::uint64_t> held_bytes(const SourceContext& context, const stream::Stream& stream) {
  for (const StrategyKind& kind : strategies()) {
    if (kind.held_bytes != nullptr && kind.serves(context.source.engine) &&
        !stream.metadata(owner_key(kind)).value_or("").empty())
      return kind.held_bytes(context, stream);
  }
  return std::nullopt;
}

}  // namespace tailrace::capture
