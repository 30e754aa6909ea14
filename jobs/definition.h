#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "flows/flow_context.h"
#include "jobs/mail/smtp.h"

// What a job's file says.
namespace tailrace::jobs {

struct EntryKind;
using EntryKinds = std::vector<EntryKind>;

enum class When : std::uint8_t { kSuccess, kFailure, kAlways, kOneOf };

struct Hop {
  std::size_t from = 0;
  When when = When::kSuccess;
};

struct Entry {
  std::string name;
  const EntryKind* kind = nullptr;
  // The texts of its kind's options are as they were written, as some variables get their values only later.
  config::Options options;
  std::vector<Hop> hops;  // Those that lead to it.
  std::vector<std::size_t> followers;
  std::optional<std::size_t> rows_from;
  std::size_t priority = 1;
  std::string identity;  // Of what it does, if its name comes only from its place in the file.
};

enum class Mode : std::uint8_t { kQueue, kStages, kSerial };

// The options at the top of a job's file, and those that every entry has.
[[nodiscard]] config::OptionSpecs job_options();
[[nodiscard]] config::OptionSpecs common_entry_options();
[[nodiscard]] config::OptionSpec mode_option();
[[nodiscard]] Mode mode_named(std::string_view name);

// What a job gets from the configuration, or from the job that it is an entry of.
struct InheritedSettings {
  const EntryKinds* kinds = nullptr;
  flows::OpenChanges open_changes;
  flows::Script script;
  std::optional<MailServer> mail;
  std::vector<std::string> secrets;
  int depth = 0;
};

struct Job {
  std::filesystem::path file;
  InheritedSettings whole;  // With its own settings.
  std::vector<std::string> secret_names;
  Mode mode = Mode::kQueue;
  std::size_t workers = 0;
  Duration timeout{};
  std::size_t keep_runs = 0;
  std::optional<std::size_t> result;  // The entry whose rows it gives its caller.
  std::vector<Entry> entries;         // By priority, and otherwise as in the file.
};

// Connects nowhere. The Error lists every problem.
[[nodiscard]] Job load_job(const std::filesystem::path& file, const config::Variables& given,
                           const InheritedSettings& inherited);

// A job whose only entry runs that flow with these parameters.
[[nodiscard]] Job job_of_flow(const std::filesystem::path& file, const config::Variables& given,
                              const InheritedSettings& inherited);

}  // namespace tailrace::jobs
