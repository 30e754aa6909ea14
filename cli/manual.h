#pragma once

#include <string>
#include <vector>

// The man page and the shell's completion, made from the declarations of the command line.
namespace tailrace::cli {

struct CommandHelp {
  struct Option {
    std::vector<std::string> names;  // With their dashes. Empty for an argument.
    std::string value;               // Empty for a flag.
    std::string help;
  };

  std::string name;
  std::string purpose;
  std::vector<Option> options;
  std::string examples;
};

[[nodiscard]] std::string man_page(const std::vector<CommandHelp>& commands);
[[nodiscard]] std::string bash_completion(const std::vector<CommandHelp>& commands);

}  // namespace tailrace::cli
