// `tailrace token`.

#include <fmt/core.h>

#include "api/http/tokens.h"
#include "cli/commands.h"
#include "config/values.h"

namespace tailrace::cli {

int token_command(const CommonOptions& common, const TokenOptions& options) {
  if (options.name.empty() != (options.action == TokenAction::kList) ||
      (!options.role.empty() && options.action != TokenAction::kAdd))
    throw Error(Fault::kConfig, "these arguments do not fit",
                "write token add NAME [--role ROLE], token list, or token remove NAME");
  const config::OptionSpec roles{"--role", config::OptionType::kChoice, {"viewer", "operator"}};
  const bool is_operator =
      !options.role.empty() && config::parse_setting(roles, options.role).text == "operator";
  const config::Config config = daemon::load_config(common.file, config::Secrets::kSkip);
  daemon::enter_state_folder(config.state_dir);
  const api::Tokens tokens(config.state_dir);
  if (options.action == TokenAction::kAdd) {
    print_result(tokens.add(options.name, is_operator) + "\n");
    fmt::print(stderr, "this is the only time that the token is shown\n");
  } else if (options.action == TokenAction::kRemove) {
    tokens.remove(options.name);
  } else {
    std::vector<std::vector<std::string>> rows = {{"name", "role", "made"}};
    for (const api::Token& each : tokens.list())
      rows.push_back({each.name, std::string(each.role()), instant_text(each.made_at)});
    print_result(format_table(rows));
    if (const std::size_t count = tokens.copied(); count > 0) {
      fmt::print(stderr,
                 "{} token(s) came with a copy of the state folder, and do not count\n"
                 "  hint: make new ones with `tailrace token add NAME`\n",
                 count);
    }
  }
  return 0;
}

}  // namespace tailrace::cli
