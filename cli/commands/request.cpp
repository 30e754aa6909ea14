// The commands of api/, from the command line.

#include <fmt/core.h>

#include <algorithm>

#include "api/dispatch.h"
#include "cli/commands.h"
#include "transform/options.h"

namespace tailrace::cli {
namespace {

// Loading a target may need the source too: for a backfill if the index holds no rows, and to read held rows
// again.
config::Config load_config_for(const std::string& file, const api::Needs& needs) {
  config::Config config = daemon::load_config(file, needs.secrets);
  const auto needs_source = [&](const config::TableEntry& entry) {
    return entry.options.text("remember") == "fingerprints" ||
           (needs.rereads_held_rows && transform::is_transformed(entry.options));
  };
  if (needs.secrets == config::Secrets::kOfSinks && std::ranges::any_of(config.tables, needs_source))
    return daemon::load_config(file, config::Secrets::kRead);
  return config;
}

api::Reply without_daemon(const std::string& file, const api::Request& request) {
  const api::Needs needs = api::needs_of(request.command);
  if (needs.state == api::StateUse::kOfDaemon)
    throw Error(Fault::kOperatorAction, "Tailrace is not running",
                "it reads its configuration when it starts");
  const config::Config config = load_config_for(file, needs);
  if (needs.state == api::StateUse::kWrite &&
      !std::filesystem::exists(daemon::streams_folder(config.state_dir))) {
    throw Error(Fault::kOperatorAction, fmt::format("there is no state in {}", config.state_dir.string()),
                "check state_dir, or use `tailrace run` first");
  }
  const bool only_reads = needs.state == api::StateUse::kRead;
  const Descriptor lock = only_reads ? Descriptor() : daemon::lock_state_folder(config.state_dir);
  daemon::Service service(config, only_reads ? stream::Access::kRead : stream::Access::kWrite, {});
  auto reply = decode_record<api::Reply>(api::dispatch(service, request, print_result));
  reply.logged.clear();
  return reply;
}

}  // namespace

int request_command(const CommonOptions& common, const api::Command& command) {
  const config::Config config = daemon::load_config(common.file, config::Secrets::kSkip);
  api::Request request{.command = command, .json = common.json};
  api::resolve_names(request.command, config);
  daemon::check_access(config.state_dir);
  const std::optional<std::string> answered =
      api::ask_daemon(config.state_dir, request.encode(), print_result);
  const api::Reply reply =
      answered ? decode_record<api::Reply>(*answered) : without_daemon(common.file, request);
  fmt::print(stderr, "{}{}", reply.logged, reply.messages);
  return reply.status;
}

}  // namespace tailrace::cli
