#pragma once

#include <functional>
#include <optional>
#include <stop_token>

#include "flows/rows.h"
#include "jobs/definition.h"
#include "jobs/history/journal.h"

namespace tailrace::jobs {

// One attempt at an entry, or at one of its rows.
struct EntryContext {
  const Entry& entry;
  InheritedSettings job;              // Its script has the variables as they are for this task.
  std::function<flows::Rows()> rows;  // Those that have come to it. Throws if none have.
  std::stop_token stop;
  Journal& journal;
  std::string path;

  // An option with its variables put in.
  [[nodiscard]] std::string text(const std::string& option) const;
  [[nodiscard]] std::string with_variables(const std::string& option, const std::string& written) const;
  [[nodiscard]] std::vector<std::string> texts(const std::string& option) const;
  [[nodiscard]] config::Variables pairs(const std::string& option) const;
  [[nodiscard]] std::filesystem::path path_of(const std::string& text) const;
};

struct Outcome {
  std::uint64_t count = 0;
  std::optional<flows::Rows> rows;  // Without any, the entry hands on those that it got.
  config::Variables set;
  bool is_false = false;
  std::optional<Error> failure;  // For one that has rows to show. Any other is thrown.
};

struct EntryKind {
  std::string_view name;
  config::OptionSpecs options;
  // Several threads may call it at once. It throws Interrupted soon after a stop request.
  std::function<Outcome(const EntryContext&)> run;
  // Throws an Error with its line for what can be told before the job starts. It may be missing.
  std::function<void(const Entry&, const InheritedSettings&)> check;
  std::string_view help;  // What it does, and what its rows and its count are.
};

// Those of its kind's options, in which variables may stand.
[[nodiscard]] std::vector<std::string> texts_of(const Entry& entry);

// Each stands in the file of entries/ that has its name.
EntryKinds data_entries(), logic_entries(), outside_entries();

// The registry. The daemon adds those that need its sources.
[[nodiscard]] EntryKinds entry_kinds();

}  // namespace tailrace::jobs
