// The command line.

#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "config/options.h"
#include "daemon/commands.h"
#include "model/text.h"

namespace tailrace::daemon {
namespace {

constexpr const char* kExamples = R"(Examples:
  tailrace demo                       See it work, with no set-up
  tailrace check -c shop.toml         Check a configuration against its databases
  tailrace run -c shop.toml           Keep the targets equal to their sources
  tailrace tail -c shop.toml --follow Watch the changes

Exit status: 0 success, 1 failure, 2 bad usage or configuration.)";

struct Arguments {
  std::string file;
  bool once = false;
  bool json = false;
  bool follow = false;
  std::string from;
  TailRequest tail;
};

void declare_commands(CLI::App& app, Arguments& given) {
  const auto command = [&](const std::string& name, const std::string& purpose, const std::string& examples) {
    CLI::App* const added = app.add_subcommand(name, purpose)->footer("Examples:\n" + examples);
    added->add_option("-c,--config", given.file, "By default tailrace.toml, then /etc/tailrace/tailrace.toml")
        ->type_name("FILE");
    return added;
  };
  app.add_subcommand("demo", "Show the product on SQLite, with no server and no configuration")
      ->footer("Examples:\n  tailrace demo");
  command("check", "Check the file, connections, privileges, keys and targets; change nothing",
          "  tailrace check -c shop.toml");

  CLI::App* const run = command("run", "Capture changes and load them, until SIGTERM",
                                "  tailrace run -c shop.toml\n  tailrace run --once --json");
  CLI::Option* const once =
      run->add_flag("--once", given.once, "Load everything up to the present, then exit");
  run->add_flag("--json", given.json, "Print the counts as JSON")->needs(once);

  CLI::App* const tail =
      command("tail", "Print stored events as JSON Lines",
              "  tailrace tail --from 41 --follow\n  tailrace tail --table orders --key '{\"id\": 7}'");
  tail->add_option("--from", given.from, "Start after this event")->type_name("SEQ");
  tail->add_option("--source", given.tail.source, "Needed if there are several")->type_name("NAME");
  tail->add_option("--table", given.tail.table, "Only this table; * is a wildcard")->type_name("NAME");
  tail->add_option("--key", given.tail.key, "Only rows with these key values")->type_name("JSON");
  tail->add_flag("-f,--follow", given.follow, "Wait for more");
}

int dispatch(int argc, char** argv) {
  CLI::App app("Tailrace keeps warehouse tables equal to their sources by moving only what changed.",
               "tailrace");
  app.set_version_flag("--version", "tailrace " TAILRACE_VERSION);
  app.require_subcommand(0, 1);
  Arguments given;
  declare_commands(app, given);
  app.footer(kExamples);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    if (!app.get_subcommands().empty() || argv[1][0] == '-')
      throw Error(Fault::kConfig, error.what(), "see `tailrace COMMAND --help`");
    std::vector<std::string> names;
    for (const CLI::App* command : app.get_subcommands(nullptr)) names.push_back(command->get_name());
    throw Error(Fault::kConfig, fmt::format("there is no command \"{}\"", argv[1]),
                config::suggest(argv[1], names));
  }

  if (app.got_subcommand("demo")) return demo_command();
  if (app.got_subcommand("check")) return check_command(given.file);
  if (app.got_subcommand("run"))
    return run_command(given.file, given.once ? Mode::kOnce : Mode::kFollow, given.json);
  if (app.got_subcommand("tail")) {
    given.tail.after = parse_number<Seq>(given.from);
    if (given.from.empty() || given.tail.after) return tail_command(given.file, given.tail, given.follow);
    throw Error(Fault::kConfig, fmt::format("--from {} is not an event's number", given.from),
                "give a seq, or 0 for the start");
  }
  fmt::print(stderr, "{}", app.help());
  return exit_status(Fault::kConfig);
}

int status_of(int argc, char** argv) {
  try {
    return dispatch(argc, argv);
  } catch (const Error& error) {
    std::cerr << error.describe() << '\n';
    return exit_status(error.fault());
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}

}  // namespace
}  // namespace tailrace::daemon

// A library call that was left behind may still be running, so static objects must not be destroyed.
int main(int argc, char** argv) {
  const int status = tailrace::daemon::status_of(argc, argv);
  std::quick_exit(std::fflush(nullptr) == 0 ? status : 1);
}
