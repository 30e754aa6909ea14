#include "daemon/pipeline/pipeline_context.h"

#include <algorithm>

namespace tailrace::daemon {

std::vector<const config::Endpoint*> sinks_of(const config::Config& config, const config::Endpoint& source) {
  const std::vector<const config::TableEntry*> entries = config.entries(source.name);
  std::vector<const config::Endpoint*> fed;
  for (const config::Endpoint& sink : config.sinks) {
    if (std::ranges::any_of(
            entries, [&](const config::TableEntry* entry) { return config::goes_to(entry->options, sink); }))
      fed.push_back(&sink);
  }
  return fed;
}

}  // namespace tailrace::daemon
