#pragma once

#include <map>
#include <string>
#include <vector>

#include "sinks/delivery/target_claims.h"

namespace tailrace::sinks {

// What would stop a loader of the route, as far as the oldest and the next records of each partition show.
// `topics` are all that the brokers have, with their numbers of partitions. It changes nothing.
[[nodiscard]] std::vector<Error> foresee_topic_refusals(const Route& route,
                                                        const std::map<std::string, int>& topics,
                                                        TargetClaims& claims);

}  // namespace tailrace::sinks
