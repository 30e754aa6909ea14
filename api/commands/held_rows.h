#pragma once

#include <functional>
#include <string>
#include <vector>

#include "api/commands.h"
#include "api/commands/filter.h"
#include "base/json_builder.h"
#include "model/report.h"

// The part of `tailrace quarantine` for the rows that a transform holds back.
namespace tailrace::api {

struct ListedHeldRow {
  const std::string& source;
  const Schema& schema;
  std::string_view key;
  stream::HeldRow held;

  [[nodiscard]] Json json() const;
  [[nodiscard]] std::vector<std::string> cells() const;
};

// They belong to no sink, so a request that names a sink or an event gets none.
void each_held(const SourceSupervisor& supervisor, const QuarantineRequest& request, const Filter& filter,
               const std::function<void(const ListedHeldRow&)>& visit);

// Only their transformed values are stored, so a retry scans their tables.
void retry_or_drop_held(SourceSupervisor& supervisor, const QuarantineRequest& request, const Filter& filter,
                        Reply& reply);

}  // namespace tailrace::api
