// The command line.

#include <fmt/core.h>
#include <malloc.h>

#include <CLI/CLI.hpp>

#include "base/log.h"
#include "config/options.h"
#include "daemon/commands.h"
#include "daemon/manual.h"

namespace tailrace::daemon {
namespace {

constexpr const char* kExamples = R"(Examples:
  tailrace demo                       See it work, with no set-up
  tailrace init --source URL --sink URL
                                      Write a configuration, with a strategy for each table
  tailrace check -c shop.toml         Check a configuration against its databases
  tailrace run -c shop.toml           Keep the targets equal to their sources
  tailrace tail -c shop.toml --follow Watch the changes

Exit status: 0 success, 1 failure, 2 bad usage or configuration, 3 differences found and not repaired.)";

struct Arguments {
  std::string file;
  bool once = false;
  bool follow = false;
  bool all = false;
  bool sql = false;
  bool types = false;
  std::string document;
  std::string rows = "5";
  InitOptions init;
  FlowOptions flow;
  JobOptions job;
  TokenOptions token;
  RemoteOptions remote;
  bool console = false;
  std::string port;
  Request request;
};

// Declares a command and its options.
class Command {
 public:
  Command(CLI::App& app, Arguments& given, const std::string& name, const std::string& purpose,
          const std::string& examples)
      : command_(app.add_subcommand(name, purpose)->footer("Examples:\n" + examples)),
        request_(given.request),
        remote_(given.remote) {
    text("-c,--config", "FILE", given.file, "By default tailrace.toml, then /etc/tailrace/tailrace.toml");
  }

  CLI::Option* text(const std::string& name, const std::string& kind, std::string& value,
                    const std::string& help) {
    const auto is_given = [](const std::string& each) {
      return std::string(each.empty() ? "its value is empty" : "");
    };
    return command_->add_option(name, value, help)->type_name(kind)->check(is_given);
  }
  CLI::Option* texts(const std::string& name, const std::string& kind, std::vector<std::string>& values,
                     const std::string& help) {
    return command_->add_option(name, values, help)->type_name(kind);
  }
  CLI::Option* flag(const std::string& name, bool& value, const std::string& help) {
    return command_->add_flag(name, value, help);
  }

  CLI::Option* source(const std::string& help) { return text("--source", "NAME", request_.source, help); }
  CLI::Option* table() { return text("--table", "NAME", request_.table, "Only this table; * is a wildcard"); }
  CLI::Option* sink() { return text("--sink", "NAME", request_.sink, "Only this sink"); }
  CLI::Option* key() { return text("--key", "JSON", request_.key, "Only rows with these key values"); }
  CLI::Option* json() { return flag("--json", request_.json, "Print the result as JSON"); }
  void remote() {
    CLI::Option* const url = text("--remote", "URL", remote_.url,
                                  "Ask the daemon with this console, with the token in TAILRACE_TOKEN");
    text("--token-file", "FILE", remote_.token_file, "Or with the token in this file")->needs(url);
    text("--ca-file", "FILE", remote_.ca_file, "The authority of its certificate")->needs(url);
  }

 private:
  CLI::App* command_;
  Request& request_;
  RemoteOptions& remote_;
};

void declare_commands(CLI::App& app, Arguments& given) {
  Request& request = given.request;
  CLI::App* const demo =
      app.add_subcommand("demo", "Show the product on SQLite, with no server and no configuration")
          ->footer("Examples:\n  tailrace demo\n  tailrace demo --console");
  CLI::Option* const console =
      demo->add_flag("--console", given.console, "Serve the console, with live traffic, until Ctrl-C");
  demo->add_option("--port", given.port, "For the console; 9465 by default")
      ->type_name("PORT")
      ->needs(console);
  Command init(app, given, "init", "Write a configuration, with the best strategy for each table",
               "  tailrace init --source postgresql://cdc@db1/shop --sink postgresql://loader@dw/analytics "
               "--ask-passwords\n"
               "  tailrace init --source sqlite:shop.db --sink jsonl:events --table 'order*' -c shop.toml");
  init.text("--source", "URL", given.init.source, "The database to capture")->required();
  init.text("--sink", "URL", given.init.sink, "Where its tables go")->required();
  init.text("--table", "NAME", given.init.tables, "Only these tables; * is a wildcard");
  init.flag("--ask-passwords", given.init.asks_passwords,
            "Read each server's password from the terminal or standard input");
  init.flag("--force", given.init.force, "Replace the file");

  Command check(app, given, "check",
                "Check the file, connections, privileges, keys, types and targets; change nothing",
                "  tailrace check -c shop.toml\n  tailrace check --sql > set-up.sql");
  CLI::Option* const sql =
      check.flag("--sql", given.sql, "Print the set-up for an administrator, for create_objects = false");
  check.flag("--types", given.types, "List each column's type in each target")->excludes(sql);
  check.source("Only this source; needed for --sql if there are several");
  check.sink()->excludes(sql);
  check.table()->excludes(sql);

  Command preview(app, given, "preview", "Show sample rows before and after their transform; write nothing",
                  "  tailrace preview --table orders\n  tailrace preview --rows 100 --json");
  preview.text("--rows", "COUNT", given.rows, "How many of each table; 5 by default");
  preview.source("Only this source");
  preview.table();
  preview.json();

  Command quality(app, given, "quality",
                  "Profile the tables, and report what is wrong in their schemas and rows",
                  "  tailrace quality\n  tailrace quality --table 'customer*' --json");
  quality.source("Only this source");
  quality.table();
  quality.json();

  Command run(app, given, "run", "Capture changes and load them, until SIGTERM",
              "  tailrace run -c shop.toml\n  tailrace run --once --json");
  CLI::Option* const once = run.flag("--once", given.once, "Load everything up to the present, then exit");
  run.json()->needs(once);

  Command tail(app, given, "tail", "Print stored events as JSON Lines",
               "  tailrace tail --from 41 --follow\n  tailrace tail --table orders --key '{\"id\": 7}'");
  tail.text("--from", "SEQ", request.from, "Start after this event");
  tail.source("Needed if there are several");
  tail.table();
  tail.key();
  tail.flag("-f,--follow", given.follow, "Wait for more");
}

void declare_service_commands(CLI::App& app, Arguments& given) {
  Request& request = given.request;
  const auto narrow = [](Command command) {
    command.source("Only this source");
    command.sink();
    command.table();
  };
  Command status(app, given, "status", "Show the state, lag, counts and last error of each table and sink",
                 "  tailrace status\n  tailrace status --max-lag 5m --json");
  status.text("--max-lag", "DURATION", request.max_lag,
              "Fail if anything is stopped, has an error, or lags by more");
  narrow(status);
  status.json();
  status.remote();

  Command token(
      app, given, "token", "Make, list or revoke the tokens for the console and its API",
      "  tailrace token add on-call --role operator\n  tailrace token list\n  tailrace token remove on-call");
  token.text("action", "add|list|remove", given.token.verb, "A change counts at once")->required();
  token.text("name", "NAME", given.token.name, "It stands in the log with each action");
  token.text("--role", "viewer|operator", given.token.role,
             "For add: an operator may act, and sees rows; by default viewer");

  const Command reload(app, given, "reload",
                       "Make the daemon read its configuration again; an unfit one is refused",
                       "  tailrace reload");
  narrow(Command(app, given, "pause", "Hold a table or a sink, or else all sinks; nothing is lost",
                 "  tailrace pause --sink warehouse\n  tailrace pause --table orders"));
  Command resume(app, given, "resume", "Release a table or a sink, or else everything that is paused",
                 "  tailrace resume --table orders\n  tailrace resume");
  narrow(resume);
  resume.flag("--sinks-only", request.sinks_only, "Release every sink, and leave the tables paused");

  Command quarantine(
      app, given, "quarantine",
      "List the rows that break rules or that targets have rejected, try them again, or give them up",
      "  tailrace quarantine\n  tailrace quarantine retry --table orders\n  tailrace "
      "quarantine drop --key '{\"id\": 7}'");
  quarantine.text("action", "retry|drop", request.action, "Without one, the rows are listed");
  narrow(quarantine);
  quarantine.key();
  quarantine.text("--seq", "N", request.seq, "Only the rejected version with this number");
  quarantine.flag("--held", request.held, "Only the rows that rules hold");
  quarantine.json();

  Command teardown(app, given, "teardown", "Remove everything that Tailrace created in the sources",
                   "  tailrace teardown --yes");
  CLI::Option* const yes =
      teardown.flag("--yes", request.yes, "Do it; without this, the SQL is only printed");
  teardown.flag("--force", request.force, "Also if the objects belong to a state folder that is lost")
      ->needs(yes);
  teardown.source("Only this source");

  // For the build.
  app.add_subcommand("manual")
      ->group("")
      ->add_option("document", given.document)
      ->check(CLI::IsMember({"man", "bash"}))
      ->required();
}

void declare_flow_command(CLI::App& app, Arguments& given) {
  FlowOptions& options = given.flow;
  Command flow(app, given, "flow", "Run a batch flow, list its fields, show a step's rows, or show its plan",
               "  tailrace flow check sales.toml\n  tailrace flow preview sales.toml --step totals\n"
               "  tailrace flow explain sales.toml --dot | dot -Tsvg > plan.svg\n"
               "  tailrace flow run sales.toml --set day=2026-03-01");
  flow.text("action", "run|check|preview|explain", options.verb, "Only run writes anything")->required();
  flow.text("file", "FILE", options.file, "The flow")->required();
  flow.texts("values", "VALUE", options.values, "The parameters ${1}, ${2} and so on");
  flow.texts("--set", "NAME=VALUE", options.settings, "A named parameter")->allow_extra_args(false);
  flow.text("--step", "NAME", options.step, "For preview: STEP or STEP.OUTLET; by default the last step");
  flow.text("--rows", "COUNT", options.rows, "For preview: how many; 10 by default");
  flow.flag("--dot", options.dot, "For explain: print a graph for Graphviz");
  flow.flag("--as-written", options.as_written, "Do not optimise the flow, and hand no step to a database");
  flow.flag("--json", options.json, "Print the result as JSON");
  flow.remote();
}

void declare_job_command(CLI::App& app, Arguments& given) {
  JobOptions& options = given.job;
  Command job(app, given, "job", "Run a job, show its plan or its history, resume it, or cancel it",
              "  tailrace job plan nightly.toml --dot | dot -Tsvg > plan.svg\n"
              "  tailrace job run nightly.toml --set day=2026-03-01\n"
              "  tailrace job history nightly.toml --run last\n  tailrace job resume nightly.toml");
  job.text("action", "run|plan|history|resume|cancel", options.verb, "Only the last run can be resumed")
      ->required();
  job.text("job", "FILE", options.job, "The job's file, or its name in the configuration")->required();
  job.texts("values", "VALUE", options.values, "The parameters ${1}, ${2} and so on");
  job.texts("--set", "NAME=VALUE", options.settings, "A named parameter")->allow_extra_args(false);
  job.text("--mode", "queue|stages|serial", options.mode, "In place of the one in the file");
  job.text("--run", "NUMBER|last", options.run, "For history: show the entries of this run");
  job.text("--cause", "TEXT", options.cause, "For the daemon, which also lowers the priority")->group("");
  job.flag("--dot", options.dot, "For plan: print a graph for Graphviz");
  job.flag("--json", options.json, "Print the result as JSON");
  job.remote();
}

std::vector<CommandHelp> describe_commands(CLI::App& app) {
  std::vector<CommandHelp> commands;
  for (const CLI::App* command : app.get_subcommands(nullptr)) {
    if (command->get_group().empty()) continue;
    CommandHelp& help = commands.emplace_back(
        CommandHelp{command->get_name(), command->get_description(), {}, command->get_footer()});
    for (const CLI::Option* option : command->get_options()) {
      if (option == command->get_help_ptr() || option->get_group().empty()) continue;
      CommandHelp::Option& each = help.options.emplace_back(
          CommandHelp::Option{{}, option->get_type_name(), option->get_description()});
      for (const std::string& name : option->get_snames()) each.names.push_back("-" + name);
      for (const std::string& name : option->get_lnames()) each.names.push_back("--" + name);
    }
  }
  return commands;
}

// A mistyped command line is quoted, and may have a URL.
std::string without_passwords(std::string message) {
  const std::size_t start = message.find("://");
  const std::size_t colon = start == std::string::npos ? start : message.find_first_of(":?", start + 3);
  return colon == std::string::npos ? message : message.replace(colon + 1, std::string::npos, "...");
}

void declare_recovery_commands(CLI::App& app, Arguments& given) {
  Request& request = given.request;
  Command verify(app, given, "verify", "Compare targets with their sources, row by row",
                 "  tailrace verify\n  tailrace verify --table orders --repair");
  verify.flag("--repair", request.repair, "Mend what differs");
  verify.source("Only this source");
  verify.sink();
  verify.table();
  verify.json();

  Command checkpoints(app, given, "checkpoints", "List the retained checkpoints, oldest first",
                      "  tailrace checkpoints --json");
  checkpoints.source("Needed if there are several");
  checkpoints.json();

  Command replay(app, given, "replay", "Make a sink load everything after a point again",
                 "  tailrace replay --sink warehouse --from 41 --wait\n  tailrace replay --sink "
                 "warehouse --table orders --from 2026-03-01T09:30:00Z --dry-run");
  replay.text("--sink", "NAME", request.sink, "The sink to load")->required();
  replay.text("--from", "SEQ|TIME", request.from, "An event's number, or a capture time with its zone")
      ->required();
  replay.source("Only this source; needed for a SEQ if there are several");
  replay.table();
  CLI::Option* const dry_run =
      replay.flag("--dry-run", request.dry_run, "Count the events, and change nothing");
  replay.flag("--wait", request.wait, "Return once they are loaded");
  replay.json()->needs(dry_run);

  Command resync(app, given, "resync", "Read the source again, and emit only the differences",
                 "  tailrace resync --table orders\n  tailrace resync --all");
  CLI::Option* const all = resync.flag(
      "--all", given.all, "Every table, and compare the targets too; also after losing the state folder");
  resync.table()->excludes(all);
  resync.source("Only this source");
  resync.flag("--allow-deletes", request.allow_deletes, "Delete more rows than max_deletes allows");
  resync.json();

  Command purge(
      app, given, "purge", "Erase a hidden or dropped column's values from the state folder and the targets",
      "  tailrace purge --table users --column ssn\n  tailrace purge --table users --column ssn --yes");
  purge.text("--table", "NAME", request.table, "The source's table; * is a wildcard")->required();
  purge.text("--column", "NAME", request.column, "The column, or one NAME_dropped_N copy of it")->required();
  purge.flag("--views-only", request.views_only,
             "Only move the views that read that copy to the column NAME");
  purge.flag("--yes", request.yes, "Do it; without this, the values are only counted");
  purge.source("Only this source");
  purge.json();

  Command backup(app, given, "backup", "Copy the state folder, also while the daemon runs",
                 "  tailrace backup /var/backups/tailrace/monday");
  backup.text("folder", "FOLDER", request.folder, "A new or empty folder")->required();
}

int run_remotely(const Arguments& given) {
  if (given.request.verb == "status") return remote_status_command(given.remote, given.request);
  const FlowOptions& flow = given.flow;
  return remote_job_command(
      given.remote,
      given.request.verb == "job"
          ? given.job
          : JobOptions{flow.verb, flow.file, flow.values, flow.settings, {}, {}, {}, flow.json});
}

int run_verb(Arguments& given) {
  Request& request = given.request;
  if (!given.remote.url.empty()) return run_remotely(given);
  if (request.verb == "demo") return given.console ? console_demo_command(given.port) : demo_command();
  if (request.verb == "token") return token_command(given.file, given.token);
  if (request.verb == "flow") return flow_command(given.file, given.flow);
  if (request.verb == "job") return job_command(given.file, given.job);
  if (request.verb == "init") return init_command(given.file, given.init);
  if (request.verb == "check" && given.sql) return check_command(given.file, request, CheckFor::kSql);
  if (request.verb == "check")
    return check_command(given.file, request, given.types ? CheckFor::kTypes : CheckFor::kProblems);
  if (request.verb == "preview") return preview_command(given.file, request, given.rows);
  if (request.verb == "quality") return quality_command(given.file, request);
  if (!request.action.empty()) check_verb("quarantine", request.action, {"retry", "drop"});
  if (request.verb == "run")
    return run_command(given.file, given.once ? Mode::kOnce : Mode::kFollow, request.json);
  if (request.verb == "tail") return tail_command(given.file, request, given.follow);
  if (request.verb == "resync" && !given.all && request.table.empty())
    throw Error(Fault::kConfig, "resync needs to know which tables", "add --table NAME, or --all");
  if (!request.folder.empty())
    request.folder = std::filesystem::absolute(request.folder);  // The daemon works elsewhere.
  return request_command(given.file, request);
}

int dispatch(int argc, char** argv) {
  CLI::App app("Tailrace keeps warehouse tables equal to their sources by moving only what changed.",
               "tailrace");
  app.set_version_flag("--version", "tailrace " TAILRACE_VERSION);
  app.require_subcommand(0, 1);
  Arguments given;
  declare_commands(app, given);
  declare_service_commands(app, given);
  declare_recovery_commands(app, given);
  declare_flow_command(app, given);
  declare_job_command(app, given);
  app.footer(kExamples);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    if (!app.get_subcommands().empty() || argv[1][0] == '-')
      throw Error(Fault::kConfig, without_passwords(error.what()), "see `tailrace COMMAND --help`");
    std::vector<std::string> names;
    for (const CommandHelp& command : describe_commands(app)) names.push_back(command.name);
    throw Error(Fault::kConfig, fmt::format("there is no command \"{}\"", without_passwords(argv[1])),
                config::suggest(argv[1], names));
  }

  if (app.get_subcommands().empty()) {
    fmt::print(stderr, "{}", app.help());
    return exit_status(Fault::kConfig);
  }
  given.request.verb = app.get_subcommands()[0]->get_name();
  if (given.document.empty()) return run_verb(given);
  print_result((given.document == "man" ? man_page : bash_completion)(describe_commands(app)));
  return 0;
}

int status_of(int argc, char** argv) {
  try {
    return dispatch(argc, argv);
  } catch (const Error& error) {
    log::fatal(error.describe());
    return exit_status(error.fault());
  } catch (const std::exception& error) {
    log::fatal(error.what());
    return 1;
  }
}

}  // namespace
}  // namespace tailrace::daemon

// A library call that was left behind may still be running, so static objects must not be destroyed.
int main(int argc, char** argv) {
  // Batches come and go by the megabyte, and fresh pages cost more than filling them. So all threads share
  // one heap, which keeps what is freed until a merge thread trims it.
  for (const auto& [option, value] :
       {std::pair{M_ARENA_MAX, 1}, {M_MMAP_THRESHOLD, 32 << 20}, {M_TRIM_THRESHOLD, 128 << 20}})
    mallopt(option, value);  // NOLINT(concurrency-mt-unsafe): there is no other thread yet.
  const int status = tailrace::daemon::status_of(argc, argv);
  std::quick_exit(std::fflush(nullptr) == 0 ? status : 1);
}
