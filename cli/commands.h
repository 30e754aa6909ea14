#pragma once

#include <string>
#include <vector>

#include "api/request.h"
#include "cli/output.h"

// What each command of the command line does. It returns the exit status, or throws Error.
namespace tailrace::cli {

using daemon::Selection;

// The console of another daemon.
struct RemoteOptions {
  std::string url;
  std::string token_file;
  std::string ca_file;
};

// The options that many commands have.
struct CommonOptions {
  std::string file;  // The value of -c.
  bool json = false;
  RemoteOptions remote;
};

int demo_command();
// Until SIGTERM, with traffic.
int console_demo_command(const std::string& port);

struct InitOptions {
  std::vector<std::string> sources;  // URL or NAME=URL
  std::string sink;
  std::vector<std::string> sink_options;  // NAME=VALUE
  std::string tables;                     // A wildcard, or empty for all.
  std::vector<std::string> skipped;       // Patterns.
  bool asks_passwords = false;
  bool force = false;
};
int init_command(const CommonOptions& common, const InitOptions& options);

enum class CheckFor : std::uint8_t { kProblems, kTypes, kSql };
int check_command(const CommonOptions& common, Selection selection, CheckFor what, bool is_verbose);
int preview_command(const CommonOptions& common, const Selection& selection, const std::string& rows);
int quality_command(const CommonOptions& common, const Selection& selection);
int run_command(const CommonOptions& common, daemon::Mode mode);
int tail_command(const CommonOptions& common, api::TailRequest request, const std::string& from, bool follow);

// Sends it to the daemon, or carries it out in this process if there is none.
int request_command(const CommonOptions& common, const api::Command& command);

enum class FlowAction : std::uint8_t { kRun, kCheck, kPreview, kExplain };

struct FlowOptions {
  FlowAction action = FlowAction::kCheck;
  std::string file;
  std::vector<std::string> values;    // The positional parameters.
  std::vector<std::string> settings;  // NAME=VALUE
  std::string step;
  std::string rows = "10";
  bool dot = false;
  bool as_written = false;
};
int flow_command(const CommonOptions& common, const FlowOptions& options);

struct JobOptions {
  daemon::JobAction action = daemon::JobAction::kPlan;
  std::string job;  // A file, or the name of one in the configuration.
  std::vector<std::string> values;
  std::vector<std::string> settings;
  std::string mode;
  std::string run;
  std::string cause;  // Given by the daemon.
  bool dot = false;
};
int job_command(const CommonOptions& common, const JobOptions& options);
// What is wrong in the files of the jobs that the daemon starts. No other thread may run yet.
[[nodiscard]] std::vector<Error> check_jobs(const config::Config& config);

enum class TokenAction : std::uint8_t { kAdd, kList, kRemove };

struct TokenOptions {
  TokenAction action = TokenAction::kList;
  std::string name;
  std::string role;
};
int token_command(const CommonOptions& common, const TokenOptions& options);

int remote_status_command(const CommonOptions& common, const api::StatusRequest& request);
int remote_job_command(const CommonOptions& common, const JobOptions& options);

}  // namespace tailrace::cli
