#pragma once

#include <string>
#include <string_view>

#include "jobs/graph.h"
#include "jobs/history/journal.h"
#include "model/value_text.h"

// The variables that get their values while a job runs, and the values that must stay out of its history.
namespace tailrace::jobs {

constexpr std::string_view kRunPrefix = "run";

// Adds a problem for each variable in `option` that will have no value when the entry starts.
void check_variables(const Job& job, const Places& places, std::size_t place, const config::Node& option,
                     config::Problems& problems);

// The value of run.FACT or ENTRY.FACT, if that is such a name. `prefix` is that of the job's paths in the
// journal.
[[nodiscard]] std::optional<std::string> fact_named(const std::string& name, const Journal& journal,
                                                    const std::string& prefix);

// NULL is empty.
[[nodiscard]] inline std::string as_variable(const Value& value) {
  return value.is_null() ? "" : to_text(value);
}

[[nodiscard]] bool is_secret(const Job& job, const std::string& name);
// The names in the option `secrets` of a job and of its sub-jobs.
[[nodiscard]] std::vector<std::string> listed_secrets(const std::filesystem::path& file);
// Adds the values of the job's secrets to those that it has inherited.
void add_secrets(Job& job);
[[nodiscard]] std::string without_secrets(std::string text, const std::vector<std::string>& secrets);

}  // namespace tailrace::jobs
