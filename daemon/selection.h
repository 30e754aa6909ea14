#pragma once

#include <string>
#include <vector>

#include "config/config.h"
#include "model/schema.h"

namespace tailrace::daemon {

// The part of a configuration that a command is narrowed to. An empty member selects all.
struct Selection {
  std::string source;
  std::string sink;
  std::vector<std::string> tables;  // Names or wildcards. Only a job gives more than one.

  [[nodiscard]] bool names(const TableName& name, bool in_default_space) const;
  [[nodiscard]] bool names(const config::Endpoint& sink_endpoint) const {
    return sink.empty() || sink == sink_endpoint.name;
  }
  [[nodiscard]] bool names_source(const config::Endpoint& endpoint) const {
    return source.empty() || source == endpoint.name;
  }

  // Throws if one of `tables` matches none of these, which is most likely a typing error.
  void check_tables(const std::vector<SchemaPtr>& known) const;
  // Throws if the source or the sink is not configured.
  void check_names(const config::Config& config) const;
  // The same, and sets `source` if there is only one. Throws if there are several and none is named.
  void require_one_source(const config::Config& config);
};

}  // namespace tailrace::daemon
