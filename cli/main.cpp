// Parses the command line. No other file includes CLI11, which is slow to compile.

#include <fmt/core.h>
#include <malloc.h>

#include <CLI/CLI.hpp>
#include <deque>
#include <map>

#include "base/bundle.h"
#include "base/log.h"
#include "cli/command_table.h"
#include "cli/manual.h"
#include "config/options.h"

namespace tailrace::cli {
namespace {

constexpr const char* kExamples = R"(Examples:
  tailrace demo                       See it work, with no set-up
  tailrace init --source URL --sink URL
                                      Write a configuration, with a strategy for each table
  tailrace check -c shop.toml         Check a configuration against its databases
  tailrace run -c shop.toml           Keep the targets equal to their sources
  tailrace tail -c shop.toml --follow Watch the changes

Exit status: 0 success, 1 failure, 2 bad usage or configuration, 3 differences found and not repaired.)";

std::string check_not_empty(const std::string& value) { return value.empty() ? "its value is empty" : ""; }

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

int dispatch(int argc, char** argv) {
  CLI::App app("Tailrace keeps warehouse tables equal to their sources by moving only what changed.",
               "tailrace");
  app.set_version_flag("--version", "tailrace " TAILRACE_VERSION);
  app.require_subcommand(0, 1);
  std::deque<Arguments> arguments;
  std::map<std::string, Action> actions;
  for (const CommandSpec& spec : command_table()) {
    Arguments& own = arguments.emplace_back(
        *app.add_subcommand(spec.name, spec.purpose)->footer("Examples:\n" + spec.examples));
    if (spec.takes_config) own.config();
    actions[spec.name] = spec.declare(own);
  }
  // The build makes the man page and the shell's completion with this hidden command.
  std::string document;
  app.add_subcommand("manual")
      ->group("")
      ->add_option("document", document)
      ->check(CLI::IsMember({"man", "bash"}))
      ->required();
  actions["manual"] = [&] {
    print_result((document == "man" ? man_page : bash_completion)(describe_commands(app)));
    return 0;
  };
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
    return daemon::exit_status(Fault::kConfig);
  }
  return actions.at(app.get_subcommands()[0]->get_name())();
}

int status_of(int argc, char** argv) {
  try {
    return dispatch(argc, argv);
  } catch (const Error& error) {
    log::fatal(error.describe());
    return daemon::exit_status(error.fault());
  } catch (const std::exception& error) {
    log::fatal(error.what());
    return 1;
  }
}

}  // namespace

void Option::required() const { option_->required(); }
void Option::needs(Option other) const { option_->needs(other.option_); }
void Option::excludes(Option other) const { option_->excludes(other.option_); }
void Option::hidden() const { option_->group(""); }
void Option::one_at_a_time() const { option_->allow_extra_args(false); }

Option Arguments::text(const std::string& name, const std::string& kind, std::string& value,
                       const std::string& help) {
  return Option(command_.add_option(name, value, help)->type_name(kind)->check(check_not_empty));
}

Option Arguments::texts(const std::string& name, const std::string& kind, std::vector<std::string>& values,
                        const std::string& help) {
  return Option(command_.add_option(name, values, help)->type_name(kind));
}

Option Arguments::flag(const std::string& name, bool& value, const std::string& help) {
  return Option(command_.add_flag(name, value, help));
}

Option Arguments::source(Selection& selection, const std::string& help) {
  return text("--source", "NAME", selection.source, help);
}

Option Arguments::sink(Selection& selection, const std::string& help) {
  return text("--sink", "NAME", selection.sink, help);
}

Option Arguments::table(Selection& selection, const std::string& help) {
  const auto set = [&selection](const std::string& name) { selection.tables = {name}; };
  return Option(command_.add_option_function<std::string>("--table", set, help)
                    ->type_name("NAME")
                    ->check(check_not_empty));
}

void Arguments::narrow(Selection& selection) {
  source(selection);
  sink(selection);
  table(selection);
}

void Arguments::config() {
  text("-c,--config", "FILE", common_.file, "By default tailrace.toml, then /etc/tailrace/tailrace.toml");
}

Option Arguments::json() { return flag("--json", common_.json, "Print the result as JSON"); }

void Arguments::remote() {
  RemoteOptions& options = common_.remote;
  const Option url = text("--remote", "URL", options.url,
                          "Ask the daemon with this console, with the token in TAILRACE_TOKEN");
  text("--token-file", "FILE", options.token_file, "Or with the token in this file").needs(url);
  text("--ca-file", "FILE", options.ca_file, "The authority of its certificate").needs(url);
}

}  // namespace tailrace::cli

// A library call that was left behind may still be running, so static objects must not be destroyed.
int main(int argc, char** argv) {
  // Batches come and go by the megabyte, and fresh pages cost more than filling them. So all threads share
  // one heap, which keeps what is freed until a merge thread trims it.
  for (const auto& [option, value] :
       {std::pair{M_ARENA_MAX, 1}, {M_MMAP_THRESHOLD, 32 << 20}, {M_TRIM_THRESHOLD, 128 << 20}})
    mallopt(option, value);  // NOLINT(concurrency-mt-unsafe): there is no other thread yet.
  tailrace::use_bundled_files();
  const int status = tailrace::cli::status_of(argc, argv);
  std::quick_exit(std::fflush(nullptr) == 0 ? status : 1);
}
