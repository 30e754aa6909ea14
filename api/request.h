#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "base/text.h"
#include "daemon/jobs/scheduler.h"
#include "daemon/selection.h"

// The table of the commands that the running daemon carries out, or their own process if there is none.
//
// Each has a struct with its name, its arguments and its needs, a place in `Command`, and an overload of
// execute() in api/commands.h. `arguments` lists the members once, for the socket, the options of a route and
// the audit log. One that is parsed by the command is kept as it was typed, and is empty if it was not given.
namespace tailrace::api {

using daemon::Selection;

// How a command opens the state folder if no daemon has it.
enum class StateUse : std::uint8_t {
  kRead,      // Without the lock.
  kWrite,     // It must exist.
  kCreate,    // For writing, also if it is lost.
  kOfDaemon,  // Not at all: the command needs a daemon.
};

// A command without `needs` has these defaults.
struct Needs {
  StateUse state = StateUse::kWrite;
  config::Secrets secrets = config::Secrets::kSkip;
  bool rereads_held_rows = false;  // So it connects to the source of a transformed table.
  bool one_source = false;
  bool suits_topics = false;  // Otherwise it is refused for a source that reads topics.
};

struct StatusRequest : Selection {
  static constexpr std::string_view kName = "status";
  std::string max_lag;

  static void arguments(auto& self, auto& argument) { argument("max_lag", self.max_lag); }
  [[nodiscard]] static Needs needs() { return {.state = StateUse::kRead, .suits_topics = true}; }
};

// The versions and the recent activity of one table.
struct TableRequest : Selection {
  static constexpr std::string_view kName = "table";
};

// The latest events of one table, newest first.
struct EventsRequest : Selection {
  static constexpr std::string_view kName = "events";
  std::string key;
  std::string from;
  std::string limit;

  static void arguments(auto& self, auto& argument) {
    argument("key", self.key);
    argument("from", self.from);
    argument("limit", self.limit);
  }
};

struct TailRequest : Selection {
  static constexpr std::string_view kName = "tail";
  std::string key;
  std::optional<Seq> after;

  static void arguments(auto& self, auto& argument) {
    argument("key", self.key);
    argument("after", self.after);
  }
  [[nodiscard]] static Needs needs() {
    return {.state = StateUse::kRead, .one_source = true, .suits_topics = true};
  }
};

struct CheckpointsRequest : Selection {
  static constexpr std::string_view kName = "checkpoints";
  std::string limit;

  static void arguments(auto& self, auto& argument) { argument("limit", self.limit); }
  [[nodiscard]] static Needs needs() { return {.state = StateUse::kRead, .one_source = true}; }
};

struct PauseRequest : Selection {
  static constexpr std::string_view kName = "pause";

  [[nodiscard]] Needs needs() const { return {.suits_topics = tables.empty()}; }
};

struct ResumeRequest : Selection {
  static constexpr std::string_view kName = "resume";
  bool sinks_only = false;  // The pauses of tables stay.

  static void arguments(auto& self, auto& argument) { argument("sinks_only", self.sinks_only); }
  [[nodiscard]] static Needs needs() { return {.suits_topics = true}; }
};

struct QuarantineRequest : Selection {
  enum class Action : std::uint8_t { kList, kRetry, kDrop };

  static constexpr std::string_view kName = "quarantine";
  Action action = Action::kList;
  std::string key;
  std::string limit;
  std::string seq;    // Of one quarantined version.
  bool held = false;  // Only the rows that rules hold.

  static void arguments(auto& self, auto& argument) {
    argument("action", self.action);
    argument("key", self.key);
    argument("limit", self.limit);
    argument("seq", self.seq);
    argument("held", self.held);
  }
  [[nodiscard]] Needs needs() const {
    if (action == Action::kRetry) return {.secrets = config::Secrets::kOfSinks, .rereads_held_rows = true};
    return {.state = action == Action::kList ? StateUse::kRead : StateUse::kWrite, .suits_topics = true};
  }
};

struct ReplayRequest : Selection {
  static constexpr std::string_view kName = "replay";
  std::string from;  // An event's number, or a time.
  bool dry_run = false;
  bool wait = false;

  static void arguments(auto& self, auto& argument) {
    argument("from", self.from);
    argument("dry_run", self.dry_run);
    argument("wait", self.wait);
  }
  [[nodiscard]] Needs needs() const {
    return {.state = dry_run ? StateUse::kRead : StateUse::kWrite,
            .secrets = wait && !dry_run ? config::Secrets::kOfSinks : config::Secrets::kSkip,
            .one_source = parse_number<Seq>(from).has_value()};
  }
};

struct ResyncRequest : Selection {
  static constexpr std::string_view kName = "resync";
  bool allow_deletes = false;

  static void arguments(auto& self, auto& argument) { argument("allow_deletes", self.allow_deletes); }
  [[nodiscard]] static Needs needs() {
    return {.state = StateUse::kCreate, .secrets = config::Secrets::kRead};
  }
};

// Captures and loads the tables up to the present, for a job.
struct SyncRequest : Selection {
  static constexpr std::string_view kName = "sync";
};

struct VerifyRequest : Selection {
  static constexpr std::string_view kName = "verify";
  bool repair = false;

  static void arguments(auto& self, auto& argument) { argument("repair", self.repair); }
  [[nodiscard]] static Needs needs() {
    return {.state = StateUse::kCreate, .secrets = config::Secrets::kRead};
  }
};

struct PurgeRequest : Selection {
  static constexpr std::string_view kName = "purge";
  std::string column;
  bool views_only = false;
  bool yes = false;

  static void arguments(auto& self, auto& argument) {
    argument("column", self.column);
    argument("views_only", self.views_only);
    argument("yes", self.yes);
  }
  [[nodiscard]] Needs needs() const {
    if (yes) return {.secrets = config::Secrets::kRead};
    return {.state = StateUse::kRead, .secrets = config::Secrets::kOfSinks};
  }
};

struct TeardownRequest : Selection {
  static constexpr std::string_view kName = "teardown";
  bool yes = false;
  bool force = false;

  static void arguments(auto& self, auto& argument) {
    argument("yes", self.yes);
    argument("force", self.force);
  }
  [[nodiscard]] Needs needs() const {
    return {.state = yes ? StateUse::kCreate : StateUse::kRead, .secrets = config::Secrets::kOfSources};
  }
};

struct BackupRequest {
  static constexpr std::string_view kName = "backup";
  std::string folder;  // Absolute, as the daemon has another working directory.

  static void arguments(auto& self, auto& argument) { argument("folder", self.folder); }
  [[nodiscard]] static Needs needs() { return {.suits_topics = true}; }
};

struct ReloadRequest {
  static constexpr std::string_view kName = "reload";

  [[nodiscard]] static Needs needs() { return {.state = StateUse::kOfDaemon, .suits_topics = true}; }
};

// The name and the role of the caller's token.
struct SessionRequest {
  static constexpr std::string_view kName = "session";

  [[nodiscard]] static Needs needs() { return {.state = StateUse::kOfDaemon, .suits_topics = true}; }
};

struct JobListRequest {
  static constexpr std::string_view kName = "jobs";

  [[nodiscard]] static Needs needs() { return {.state = StateUse::kOfDaemon, .suits_topics = true}; }
};

// For a job or a flow that the configuration names.
struct JobRequest {
  static constexpr std::string_view kName = "job";
  daemon::JobAction action = daemon::JobAction::kHistory;
  std::string job;
  std::string run;
  config::Variables parameters;

  static void arguments(auto& self, auto& argument) {
    argument("action", self.action);
    argument("job", self.job);
    argument("run", self.run);
    argument("parameters", self.parameters);
  }
  [[nodiscard]] static Needs needs() { return {.state = StateUse::kOfDaemon, .suits_topics = true}; }
};

using Command = std::variant<StatusRequest, TableRequest, EventsRequest, TailRequest, CheckpointsRequest,
                             PauseRequest, ResumeRequest, QuarantineRequest, ReplayRequest, ResyncRequest,
                             SyncRequest, VerifyRequest, PurgeRequest, TeardownRequest, BackupRequest,
                             ReloadRequest, SessionRequest, JobListRequest, JobRequest>;

// Who asks over HTTP. It is empty on the socket, which only the owner of the state folder can use.
struct Caller {
  std::string token;       // Its name.
  bool is_viewer = false;  // A viewer must see no value of a row, and errors and parameters may hold some.
};

struct Request {
  Command command;
  bool json = false;  // The form of the output.
  Caller caller;

  [[nodiscard]] std::string encode() const;
  // Throws if it is of another version of the protocol, or names an unknown command.
  static Request decode(std::string_view bytes);
};

// Calls `argument(name, member)` for each argument of a command, starting with those of its selection.
template <typename T>
void each_argument(T& command, auto argument) {
  using Plain = std::remove_const_t<T>;
  if constexpr (std::derived_from<Plain, Selection>) {
    argument("source", command.source);
    argument("sink", command.sink);
    argument("table", command.tables);
  }
  if constexpr (requires { Plain::arguments(command, argument); }) Plain::arguments(command, argument);
}

[[nodiscard]] Needs needs_of(const Command& command);
// Empty for a command that cannot be narrowed.
[[nodiscard]] Selection selection_of(const Command& command);
// Throws if the command names a source or a sink that is not configured, or needs one source and names none
// of several. An only source is filled in.
void resolve_names(Command& command, const config::Config& config);

}  // namespace tailrace::api
