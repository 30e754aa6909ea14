#include "api/dispatch.h"

#include <fmt/core.h>

#include "base/json_builder.h"

namespace tailrace::api {
namespace {

void refuse_topics(const config::Config& config, const Selection& selection) {
  for (const config::Endpoint& source : config.sources) {
    if (!source.reads_topics() || !selection.names_source(source)) continue;
    throw Error(
        Fault::kConfig,
        fmt::format(R"(source "{}" reads topics, for which this command cannot be used)", source.name),
        "use it where the tables are captured, or narrow it with --source");
  }
}

}  // namespace

std::string dispatch(Service& service, const Request& request, const Output& output,
                     daemon::Scheduler* scheduler) {
  if (!needs_of(request.command).suits_topics) refuse_topics(service.config(), selection_of(request.command));
  const Call call{service, output, request.json, request.caller, scheduler};
  return std::visit([&](const auto& command) { return encode_record(execute(command, call)); },
                    request.command);
}

std::string answer(Service& service, Request request, const Output& output, daemon::Scheduler* scheduler) {
  try {
    resolve_names(request.command, service.config());
  } catch (const Error& error) {
    if (!request.caller.token.empty()) throw;
    // The command line has found the names in the file, so the daemon's configuration is out of date.
    throw Error(Fault::kOperatorAction, error.within("in the running daemon").what(),
                "run `tailrace reload`");
  }
  try {
    return dispatch(service, request, output, scheduler);
  } catch (const std::filesystem::filesystem_error& error) {
    throw Error(Fault::kOperatorAction, error.what(), "check that the daemon's user may use the path");
  }
}

ControlServer::Handler answering(Service& service) {
  return [&service](std::string_view request, const Output& output, const std::stop_source&) {
    return answer(service, Request::decode(request), output);
  };
}

// A daemon takes this request before it is dispatched, since a reload waits for every command to end.
Reply execute(const ReloadRequest& /*request*/, const Call& /*call*/) {
  throw Error(Fault::kOperatorAction, "`tailrace run --once` does not reload, and nor does a job",
              "the next run reads the file");
}

Reply execute(const SessionRequest& /*request*/, const Call& call) {
  call.output(JsonObject{{"name", call.caller.token}, {"role", call.caller.is_viewer ? "viewer" : "operator"}}
                  .line());
  return {};
}

std::size_t parse_limit(const std::string& text, std::size_t usual) {
  constexpr std::size_t kMost = 1000;
  if (text.empty()) return usual;
  const std::size_t number = parse_number<std::size_t>(text).value_or(0);
  if (number > 0 && number <= kMost) return number;
  throw Error(Fault::kConfig, "limit is no fit number", fmt::format("give one from 1 to {}", kMost));
}

}  // namespace tailrace::api
