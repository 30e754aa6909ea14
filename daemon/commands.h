#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "daemon/request.h"

// Each command returns the exit status, or throws Error. `file` is the value of -c.
namespace tailrace::daemon {

constexpr int kStatusDifferent = 3;

int run_command(const std::string& file, Mode mode, bool json);
enum class CheckFor : std::uint8_t { kProblems, kTypes, kSql };
int check_command(const std::string& file, Request request, CheckFor what);

struct InitOptions {
  std::string source;
  std::string sink;
  std::string tables;  // A wildcard, or empty for all.
  bool asks_passwords = false;
  bool force = false;
};
int init_command(const std::string& file, const InitOptions& options);
int tail_command(const std::string& file, Request request, bool follow);
int preview_command(const std::string& file, const Request& request, const std::string& rows);
int quality_command(const std::string& file, const Request& request);
int request_command(const std::string& file, Request request);
int demo_command();
// Until SIGTERM, with traffic.
int console_demo_command(const std::string& port);

struct FlowOptions {
  std::string verb;
  std::string file;
  std::vector<std::string> values;    // The positional parameters.
  std::vector<std::string> settings;  // NAME=VALUE
  std::string step;
  std::string rows = "10";
  bool json = false;
  bool dot = false;
  bool as_written = false;
};
int flow_command(const std::string& file, const FlowOptions& options);

struct JobOptions {
  std::string verb;
  std::string job;  // A file, or the name of one in the configuration.
  std::vector<std::string> values;
  std::vector<std::string> settings;
  std::string mode;
  std::string run;
  std::string cause;  // Given by the daemon.
  bool json = false;
  bool dot = false;
};
int job_command(const std::string& file, const JobOptions& options);
// What is wrong in the files of those that the daemon starts. No other thread may run yet.
[[nodiscard]] std::vector<Error> check_jobs(const config::Config& config);

struct TokenOptions {
  std::string verb;
  std::string name;
  std::string role;
};
int token_command(const std::string& file, const TokenOptions& options);

// The console of another daemon.
struct RemoteOptions {
  std::string url;
  std::string token_file;
  std::string ca_file;
};
int remote_status_command(const RemoteOptions& remote, const Request& request);
int remote_job_command(const RemoteOptions& remote, const JobOptions& options);

void check_verb(std::string_view command, const std::string& verb, const std::vector<std::string>& verbs);

// Writes to standard output, and throws if that fails.
void print_result(std::string_view text);

// A value for a cell of format_table(): short, and without control characters.
[[nodiscard]] std::string as_cell(const Value& value);

// The counts of a table as the members of a JSON object, and as the cells under their headings.
[[nodiscard]] std::string counts_as_json(const TableCounts& table);
// Each has a comma in front.
[[nodiscard]] std::string label_members(const LabelCounts& counts);
void add_counts(std::vector<std::string>& cells, const LabelCounts& counts);
[[nodiscard]] std::vector<std::string> with_label_headings(std::vector<std::string> headings);

[[nodiscard]] std::string format_counts(const std::vector<TableCounts>& tables, bool json);

}  // namespace tailrace::daemon
