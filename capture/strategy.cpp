#include "capture/strategy.h"

#include "capture/scanner.h"

namespace tailrace::capture {

bool Strategy::scan(const Context& context, Table& table) { return scan_chunk(context, *this, table); }

const std::vector<StrategyKind>& strategies() {
  static const std::vector<StrategyKind> all = {
      wal_strategy(),       binlog_strategy(),  trigger_strategy(), timestamp_strategy(),
      log_table_strategy(), compare_strategy(), reload_strategy()};
  return all;
}

std::vector<config::OptionSpec> source_options() {
  return {{"max_connections", config::OptionType::kCount},
          {"scan_rows_per_second", config::OptionType::kCount}};
}

}  // namespace tailrace::capture
