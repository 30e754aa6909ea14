#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cli/commands.h"

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace tailrace::cli {

// An option that has been declared.
class Option {
 public:
  explicit Option(CLI::Option* option) : option_(option) {}

  void required() const;
  void needs(Option other) const;
  void excludes(Option other) const;
  void hidden() const;

  // For a list: each use of the option adds one value.
  void one_at_a_time() const;

 private:
  CLI::Option* option_;
};

// Declares the options of one command. A name without dashes is that of a positional argument.
class Arguments {
 public:
  explicit Arguments(CLI::App& command) : command_(command) {}

  // A value for options to be parsed into. It lasts until the command has run.
  template <typename T>
  T& make() {
    return *static_cast<T*>(values_.emplace_back(std::make_shared<T>()).get());
  }
  [[nodiscard]] const CommonOptions& common() const { return common_; }

  Option text(const std::string& name, const std::string& kind, std::string& value, const std::string& help);
  Option texts(const std::string& name, const std::string& kind, std::vector<std::string>& values,
               const std::string& help);
  Option flag(const std::string& name, bool& value, const std::string& help);

  Option source(Selection& selection, const std::string& help = "Only this source");
  Option sink(Selection& selection, const std::string& help = "Only this sink");
  Option table(Selection& selection, const std::string& help = "Only this table; * is a wildcard");
  // Those three.
  void narrow(Selection& selection);

  // These set the common options.
  void config();
  Option json();
  void remote();

 private:
  CLI::App& command_;
  CommonOptions common_;
  std::vector<std::shared_ptr<void>> values_;
};

// Runs a command with its parsed options, and returns the exit status.
using Action = std::function<int()>;

struct CommandSpec {
  std::string name;
  std::string purpose;
  std::string examples;
  Action (*declare)(Arguments&) = nullptr;
  bool takes_config = true;
};

// Every command, in the order of the help. The man page and the shell's completion are made from it too.
[[nodiscard]] std::vector<CommandSpec> command_table();

}  // namespace tailrace::cli
