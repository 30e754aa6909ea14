#include "cli/command_table.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/file_schema.h"
#include "config/options.h"

namespace tailrace::cli {
namespace {

constexpr const char* kKeyHelp = "Only rows with these key values";
constexpr const char* kValuesHelp = "The parameters ${1}, ${2} and so on";

template <typename Enum>
Enum parse_action(std::string_view command, const std::string& word,
                  const std::vector<std::pair<std::string, Enum>>& actions) {
  std::vector<std::string> words;
  for (const auto& [name, action] : actions) {
    if (name == word) return action;
    words.push_back(name);
  }
  throw Error(Fault::kConfig, fmt::format(R"({} cannot "{}")", command, word), config::suggest(word, words));
}

daemon::JobAction parse_job_action(std::string_view command, const std::string& word,
                                   const std::vector<daemon::JobAction>& allowed) {
  std::vector<std::pair<std::string, daemon::JobAction>> actions;
  actions.reserve(allowed.size());
  for (const daemon::JobAction action : allowed)
    actions.emplace_back(daemon::job_action_name(action), action);
  return parse_action(command, word, actions);
}

int run_remotely(const CommonOptions& common, const std::string& word, JobOptions options) {
  using enum daemon::JobAction;
  options.action = parse_job_action("--remote", word, {kRun, kResume, kCancel, kHistory});
  return remote_job_command(common, options);
}

template <typename T>
Action sending(const Arguments& args, const T& request) {
  return [&] { return request_command(args.common(), request); };
}

Action declare_demo(Arguments& args) {
  auto& serves_console = args.make<bool>();
  auto& port = args.make<std::string>();
  const Option console =
      args.flag("--console", serves_console, "Serve the console, with live traffic, until Ctrl-C");
  args.text("--port", "PORT", port, "For the console; 9465 by default").needs(console);
  return [&] { return serves_console ? console_demo_command(port) : demo_command(); };
}

Action declare_init(Arguments& args) {
  auto& options = args.make<InitOptions>();
  const Option sources =
      args.texts("--source", "[NAME=]URL", options.sources, "A database to capture; repeat it for several");
  sources.one_at_a_time();
  sources.required();
  args.text("--sink", "URL", options.sink, "Where the tables go").required();
  args.texts("--sink-option", "NAME=VALUE", options.sink_options,
             "An option of the sink, such as on_existing=adopt")
      .one_at_a_time();
  args.text("--table", "NAME", options.tables, "Only these tables; * is a wildcard");
  args.texts("--skip", "NAME", options.skipped, "Not these tables; * is a wildcard").one_at_a_time();
  args.flag("--ask-passwords", options.asks_passwords,
            "Read each server's password from the terminal or standard input");
  args.flag("--force", options.force, "Replace the file");
  return [&] { return init_command(args.common(), options); };
}

Action declare_check(Arguments& args) {
  auto& selection = args.make<Selection>();
  auto& prints_sql = args.make<bool>();
  auto& lists_types = args.make<bool>();
  auto& is_verbose = args.make<bool>();
  const Option sql =
      args.flag("--sql", prints_sql, "Print the set-up for an administrator, for create_objects = false");
  args.flag("--types", lists_types, "List each column's type in each target").excludes(sql);
  args.flag("--verbose", is_verbose, "Give a message for each table, also where many have the same")
      .excludes(sql);
  args.source(selection, "Only this source; needed for --sql if there are several");
  args.sink(selection).excludes(sql);
  args.table(selection).excludes(sql);
  return [&] {
    if (prints_sql) return check_command(args.common(), selection, CheckFor::kSql, is_verbose);
    return check_command(args.common(), selection, lists_types ? CheckFor::kTypes : CheckFor::kProblems,
                         is_verbose);
  };
}

Action declare_preview(Arguments& args) {
  auto& selection = args.make<Selection>();
  auto& rows = args.make<std::string>();
  args.text("--rows", "COUNT", rows, "How many of each table; 5 by default");
  args.source(selection);
  args.table(selection);
  args.json();
  return [&] { return preview_command(args.common(), selection, rows.empty() ? "5" : rows); };
}

Action declare_quality(Arguments& args) {
  auto& selection = args.make<Selection>();
  args.source(selection);
  args.table(selection);
  args.json();
  return [&] { return quality_command(args.common(), selection); };
}

Action declare_run(Arguments& args) {
  auto& runs_once = args.make<bool>();
  const Option once = args.flag("--once", runs_once, "Load everything up to the present, then exit");
  args.json().needs(once);
  return [&] { return run_command(args.common(), runs_once ? daemon::Mode::kOnce : daemon::Mode::kFollow); };
}

Action declare_tail(Arguments& args) {
  auto& request = args.make<api::TailRequest>();
  auto& from = args.make<std::string>();
  auto& follows = args.make<bool>();
  args.text("--from", "SEQ", from, "Start after this event");
  args.source(request, "Needed if there are several");
  args.table(request);
  args.text("--key", "JSON", request.key, kKeyHelp);
  args.flag("-f,--follow", follows, "Wait for more");
  return [&] { return tail_command(args.common(), request, from, follows); };
}

Action declare_status(Arguments& args) {
  auto& request = args.make<api::StatusRequest>();
  args.text("--max-lag", "DURATION", request.max_lag,
            "Fail if anything is stopped, has an error, or lags by more");
  args.narrow(request);
  args.json();
  args.remote();
  return [&] {
    const CommonOptions& common = args.common();
    return common.remote.url.empty() ? request_command(common, request)
                                     : remote_status_command(common, request);
  };
}

Action declare_token(Arguments& args) {
  auto& options = args.make<TokenOptions>();
  auto& action = args.make<std::string>();
  args.text("action", "add|list|remove", action, "A change counts at once").required();
  args.text("name", "NAME", options.name, "It stands in the log with each action");
  args.text("--role", "viewer|operator", options.role,
            "For add: an operator may act, and sees rows; by default viewer");
  return [&] {
    using enum TokenAction;
    options.action =
        parse_action<TokenAction>("token", action, {{"add", kAdd}, {"list", kList}, {"remove", kRemove}});
    return token_command(args.common(), options);
  };
}

Action declare_schema(Arguments& args) {
  auto& kind = args.make<std::string>();
  args.text("kind", "config|flow|job", kind, "The kind of file").required();
  return [&] {
    print_result(file_schema(kind));
    return 0;
  };
}

Action declare_reload(Arguments& args) { return sending(args, args.make<api::ReloadRequest>()); }

Action declare_pause(Arguments& args) {
  auto& request = args.make<api::PauseRequest>();
  args.narrow(request);
  return sending(args, request);
}

Action declare_resume(Arguments& args) {
  auto& request = args.make<api::ResumeRequest>();
  args.narrow(request);
  args.flag("--sinks-only", request.sinks_only, "Release every sink, and leave the tables paused");
  return sending(args, request);
}

Action declare_quarantine(Arguments& args) {
  auto& request = args.make<api::QuarantineRequest>();
  auto& action = args.make<std::string>();
  args.text("action", "retry|drop", action, "Without one, the rows are listed");
  args.narrow(request);
  args.text("--key", "JSON", request.key, kKeyHelp);
  args.text("--seq", "N", request.seq, "Only the rejected version with this number");
  args.flag("--held", request.held, "Only the rows that rules hold");
  args.json();
  return [&] {
    using Choice = api::QuarantineRequest::Action;
    if (!action.empty())
      request.action =
          parse_action<Choice>("quarantine", action, {{"retry", Choice::kRetry}, {"drop", Choice::kDrop}});
    return request_command(args.common(), request);
  };
}

Action declare_teardown(Arguments& args) {
  auto& request = args.make<api::TeardownRequest>();
  const Option yes = args.flag("--yes", request.yes, "Do it; without this, the SQL is only printed");
  args.flag("--force", request.force, "Also if the objects belong to a state folder that is lost").needs(yes);
  args.source(request);
  return sending(args, request);
}

Action declare_verify(Arguments& args) {
  auto& request = args.make<api::VerifyRequest>();
  args.flag("--repair", request.repair, "Mend what differs");
  args.narrow(request);
  args.json();
  return sending(args, request);
}

Action declare_checkpoints(Arguments& args) {
  auto& request = args.make<api::CheckpointsRequest>();
  args.source(request, "Needed if there are several");
  args.json();
  return sending(args, request);
}

Action declare_replay(Arguments& args) {
  auto& request = args.make<api::ReplayRequest>();
  args.sink(request, "The sink to load").required();
  args.text("--from", "SEQ|TIME", request.from, "An event's number, or a capture time with its zone")
      .required();
  args.source(request, "Only this source; needed for a SEQ if there are several");
  args.table(request);
  const Option dry_run = args.flag("--dry-run", request.dry_run, "Count the events, and change nothing");
  args.flag("--wait", request.wait, "Return once they are loaded");
  args.json().needs(dry_run);
  return sending(args, request);
}

Action declare_resync(Arguments& args) {
  auto& request = args.make<api::ResyncRequest>();
  auto& takes_all = args.make<bool>();
  const Option all = args.flag(
      "--all", takes_all, "Every table, and compare the targets too; also after losing the state folder");
  args.table(request).excludes(all);
  args.source(request);
  args.flag("--allow-deletes", request.allow_deletes, "Delete more rows than max_deletes allows");
  args.json();
  return [&] {
    if (!takes_all && request.tables.empty())
      throw Error(Fault::kConfig, "resync needs to know which tables", "add --table NAME, or --all");
    return request_command(args.common(), request);
  };
}

Action declare_purge(Arguments& args) {
  auto& request = args.make<api::PurgeRequest>();
  args.table(request, "The source's table; * is a wildcard").required();
  args.text("--column", "NAME", request.column, "The column, or one NAME_dropped_N copy of it").required();
  args.flag("--views-only", request.views_only, "Only move the views that read that copy to the column NAME");
  args.flag("--yes", request.yes, "Do it; without this, the values are only counted");
  args.source(request);
  args.json();
  return sending(args, request);
}

Action declare_backup(Arguments& args) {
  auto& folder = args.make<std::string>();
  args.text("folder", "FOLDER", folder, "A new or empty folder").required();
  return
      [&] { return request_command(args.common(), api::BackupRequest{std::filesystem::absolute(folder)}); };
}

Action declare_flow(Arguments& args) {
  auto& options = args.make<FlowOptions>();
  auto& action = args.make<std::string>();
  args.text("action", "run|check|preview|explain", action, "Only run writes anything").required();
  args.text("file", "FILE", options.file, "The flow").required();
  args.texts("values", "VALUE", options.values, kValuesHelp);
  args.texts("--set", "NAME=VALUE", options.settings, "A named parameter").one_at_a_time();
  args.text("--step", "NAME", options.step, "For preview: STEP or STEP.OUTLET; by default the last step");
  args.text("--rows", "COUNT", options.rows, "For preview: how many; 10 by default");
  args.flag("--dot", options.dot, "For explain: print a graph for Graphviz");
  args.flag("--as-written", options.as_written, "Do not optimise the flow, and hand no step to a database");
  args.json();
  args.remote();
  return [&] {
    using enum FlowAction;
    if (!args.common().remote.url.empty())
      return run_remotely(args.common(), action,
                          {.job = options.file, .values = options.values, .settings = options.settings});
    options.action = parse_action<FlowAction>(
        "flow", action, {{"run", kRun}, {"check", kCheck}, {"preview", kPreview}, {"explain", kExplain}});
    return flow_command(args.common(), options);
  };
}

Action declare_job(Arguments& args) {
  auto& options = args.make<JobOptions>();
  auto& action = args.make<std::string>();
  args.text("action", "run|plan|history|resume|cancel", action, "Only the last run can be resumed")
      .required();
  args.text("job", "FILE", options.job, "The job's file, or its name in the configuration").required();
  args.texts("values", "VALUE", options.values, kValuesHelp);
  args.texts("--set", "NAME=VALUE", options.settings, "A named parameter").one_at_a_time();
  args.text("--mode", "queue|stages|serial", options.mode, "In place of the one in the file");
  args.text("--run", "NUMBER|last", options.run, "For history: show the entries of this run");
  args.text("--cause", "TEXT", options.cause, "For the daemon, which also lowers the priority").hidden();
  args.flag("--dot", options.dot, "For plan: print a graph for Graphviz");
  args.json();
  args.remote();
  return [&] {
    using enum daemon::JobAction;
    if (!args.common().remote.url.empty()) return run_remotely(args.common(), action, options);
    options.action = parse_job_action("job", action, {kRun, kPlan, kHistory, kResume, kCancel});
    return job_command(args.common(), options);
  };
}

}  // namespace

std::vector<CommandSpec> command_table() {
  return {
      {.name = "demo",
       .purpose = "Show the product on SQLite, with no server and no configuration",
       .examples = "  tailrace demo\n  tailrace demo --console",
       .declare = declare_demo,
       .takes_config = false},
      {.name = "init",
       .purpose = "Write a configuration that captures the sources' present and later tables",
       .examples =
           "  tailrace init --source postgresql://cdc@db1/shop --sink postgresql://loader@dw/analytics "
           "--ask-passwords\n"
           "  tailrace init --source eu=mysql://cdc@db2/crm --source us=mysql://cdc@db3/crm --sink "
           "sqlite:crm.db\n"
           "  tailrace init --source sqlite:shop.db --sink jsonl:events --table 'order*' -c shop.toml",
       .declare = declare_init},
      {.name = "check",
       .purpose = "Check the file, connections, privileges, keys, types and targets; change nothing",
       .examples = "  tailrace check -c shop.toml\n  tailrace check --sql > set-up.sql",
       .declare = declare_check},
      {.name = "preview",
       .purpose = "Show sample rows before and after their transform; write nothing",
       .examples = "  tailrace preview --table orders\n  tailrace preview --rows 100 --json",
       .declare = declare_preview},
      {.name = "quality",
       .purpose = "Profile the tables, and report what is wrong in their schemas and rows",
       .examples = "  tailrace quality\n  tailrace quality --table 'customer*' --json",
       .declare = declare_quality},
      {.name = "run",
       .purpose = "Capture changes and load them, until SIGTERM",
       .examples = "  tailrace run -c shop.toml\n  tailrace run --once --json",
       .declare = declare_run},
      {.name = "tail",
       .purpose = "Print stored events as JSON Lines",
       .examples = "  tailrace tail --from 41 --follow\n  tailrace tail --table orders --key '{\"id\": 7}'",
       .declare = declare_tail},
      {.name = "status",
       .purpose = "Show the state, lag, counts and last error of each table and sink",
       .examples = "  tailrace status\n  tailrace status --max-lag 5m --json",
       .declare = declare_status},
      {.name = "schema",
       .purpose = "Print the JSON Schema of a kind of file, so that an editor can complete and check it",
       .examples = "  tailrace schema config > tailrace.schema.json\n  tailrace schema flow",
       .declare = declare_schema,
       .takes_config = false},
      {.name = "token",
       .purpose = "Make, list or revoke the tokens for the console and its API",
       .examples = "  tailrace token add on-call --role operator\n  tailrace token list\n  tailrace token "
                   "remove on-call",
       .declare = declare_token},
      {.name = "reload",
       .purpose = "Make the daemon read its configuration again; an unfit one is refused",
       .examples = "  tailrace reload",
       .declare = declare_reload},
      {.name = "pause",
       .purpose = "Hold a table or a sink, or else all sinks; nothing is lost",
       .examples = "  tailrace pause --sink warehouse\n  tailrace pause --table orders",
       .declare = declare_pause},
      {.name = "resume",
       .purpose = "Release a table or a sink, or else everything that is paused",
       .examples = "  tailrace resume --table orders\n  tailrace resume",
       .declare = declare_resume},
      {.name = "quarantine",
       .purpose =
           "List the rows that break rules or that targets have rejected, try them again, or give them up",
       .examples = "  tailrace quarantine\n  tailrace quarantine retry --table orders\n  tailrace "
                   "quarantine drop --key '{\"id\": 7}'",
       .declare = declare_quarantine},
      {.name = "teardown",
       .purpose = "Remove everything that Tailrace created in the sources",
       .examples = "  tailrace teardown --yes",
       .declare = declare_teardown},
      {.name = "verify",
       .purpose = "Compare targets with their sources, row by row",
       .examples = "  tailrace verify\n  tailrace verify --table orders --repair",
       .declare = declare_verify},
      {.name = "checkpoints",
       .purpose = "List the retained checkpoints, oldest first",
       .examples = "  tailrace checkpoints --json",
       .declare = declare_checkpoints},
      {.name = "replay",
       .purpose = "Make a sink load everything after a point again",
       .examples = "  tailrace replay --sink warehouse --from 41 --wait\n  tailrace replay --sink "
                   "warehouse --table orders --from 2026-03-01T09:30:00Z --dry-run",
       .declare = declare_replay},
      {.name = "resync",
       .purpose = "Read the source again, and emit only the differences",
       .examples = "  tailrace resync --table orders\n  tailrace resync --all",
       .declare = declare_resync},
      {.name = "purge",
       .purpose = "Erase a hidden or dropped column's values from the state folder and the targets",
       .examples =
           "  tailrace purge --table users --column ssn\n  tailrace purge --table users --column ssn --yes",
       .declare = declare_purge},
      {.name = "backup",
       .purpose = "Copy the state folder, also while the daemon runs",
       .examples = "  tailrace backup /var/backups/tailrace/monday",
       .declare = declare_backup},
      {.name = "flow",
       .purpose = "Run a batch flow, list its fields, show a step's rows, or show its plan",
       .examples = "  tailrace flow check sales.toml\n  tailrace flow preview sales.toml --step totals\n"
                   "  tailrace flow explain sales.toml --dot | dot -Tsvg > plan.svg\n"
                   "  tailrace flow run sales.toml --set day=2026-03-01",
       .declare = declare_flow},
      {.name = "job",
       .purpose = "Run a job, show its plan or its history, resume it, or cancel it",
       .examples = "  tailrace job plan nightly.toml --dot | dot -Tsvg > plan.svg\n"
                   "  tailrace job run nightly.toml --set day=2026-03-01\n"
                   "  tailrace job history nightly.toml --run last\n  tailrace job resume nightly.toml",
       .declare = declare_job},
  };
}

}  // namespace tailrace::cli
