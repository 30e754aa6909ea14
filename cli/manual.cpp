#include "cli/manual.h"

#include <fmt/core.h>

#include "base/text.h"

namespace tailrace::cli {
namespace {

constexpr std::string_view kManStart = R"(.TH TAILRACE 1 "" "Tailrace" "User Commands"
.SH NAME
tailrace \- keep warehouse tables equal to their sources
.SH SYNOPSIS
.B tailrace
.I COMMAND
.RI [ OPTION ...]
.SH DESCRIPTION
Tailrace captures changes from PostgreSQL, MySQL, MariaDB and SQLite, stores them in a checkpointed log,
and loads them into any of those, Kafka or JSON Lines files.
Commands work whether or not the daemon runs.
Results go to standard output and messages to standard error.
.SH COMMANDS
)";

constexpr std::string_view kManEnd = R"(.SH SIGNALS
SIGTERM and SIGINT stop the daemon.
SIGHUP makes it read its configuration again.
.SH EXIT STATUS
0 for success, 1 for a failure, 2 for bad usage or configuration, and 3 for differences that were not repaired.
.SH FILES
.TP
.I /etc/tailrace/NAME.toml
The configuration of the unit tailrace@NAME; that of the unit tailrace is tailrace.toml.
.TP
.I /etc/tailrace/secrets/
Password files, which only root may read.
.TP
.I /var/lib/tailrace/NAME/
The state folder of each configuration.
.TP
.I /usr/share/doc/tailrace/
The tutorials, and the description of every option in configuration.md.
)";

std::string roff(std::string_view text) {
  std::string out = "\\&";
  for (const char each : text) {
    if (each == '\\' || each == '-') out += '\\';
    out += each == '\'' ? std::string("\\(aq") : std::string(1, each == '\\' ? 'e' : each);
  }
  return out;
}

}  // namespace

std::string man_page(const std::vector<CommandHelp>& commands) {
  std::string page(kManStart);
  for (const CommandHelp& command : commands) {
    page += fmt::format(".SS {}\n{}.\n", command.name, roff(command.purpose));
    for (const CommandHelp::Option& option : command.options)
      page += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}.\n", roff(join(option.names)), roff(option.value),
                          roff(option.help));
    page += fmt::format(".PP\n.EX\n{}\n.EE\n", roff(command.examples));
  }
  return page.append(kManEnd);
}

std::string bash_completion(const std::vector<CommandHelp>& commands) {
  std::string names;
  std::string cases;
  for (const CommandHelp& command : commands) {
    std::string words;
    for (const CommandHelp::Option& option : command.options) {
      for (const std::string& name : option.names) words += name + " ";
      if (!option.names.empty() || option.value.find('|') == std::string::npos) continue;
      for (const std::string_view choice : split(option.value, '|')) words.append(choice) += " ";
    }
    names += command.name + " ";
    cases += fmt::format("    {}) words='{}--help' ;;\n", command.name, words);
  }
  return fmt::format(R"(# Where it offers nothing, the shell offers file names.
_tailrace() {{
  local words='{}--help --version'
  ((COMP_CWORD == 1)) || case ${{COMP_WORDS[1]}} in
{}    *) words= ;;
  esac
  case ${{COMP_WORDS[COMP_CWORD - 1]}} in
    -c | --config | backup) words= ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "${{COMP_WORDS[COMP_CWORD]}}")
}}
complete -o default -F _tailrace tailrace
)",
                     names, cases);
}

}  // namespace tailrace::cli
