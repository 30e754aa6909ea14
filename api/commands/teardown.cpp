// `tailrace teardown`.

#include <fmt/core.h>

#include "api/commands.h"
#include "capture/setup/scripts.h"
#include "daemon/scoped_metadata.h"

namespace tailrace::api {
namespace {

std::string sql_to_remove(const Service& service, const config::Endpoint& source) {
  try {
    const std::unique_ptr<db::Database> database = db::connect(source, db::Purpose::kSource, service.stop());
    const std::string sql = capture::tear_down_sql({service.config(), source, *database, service.stop()});
    return sql.empty() ? "" : fmt::format("-- In the source \"{}\"\n{}", source.name, sql);
  } catch (const Error& error) {
    throw error.within(fmt::format("source \"{}\"", source.name));
  }
}

}  // namespace

Reply execute(const TeardownRequest& request, const Call& call) {
  Reply reply;
  if (!request.yes) {
    for (const config::Endpoint& source : call.service.config().sources) {
      if (request.names_source(source)) call.output(sql_to_remove(call.service, source));
    }
    throw Error(Fault::kConfig, "nothing was removed",
                "add --yes to remove Tailrace's objects from the sources; the targets stay");
  }
  for (SourceSupervisor* supervisor : call.service.supervisors(request.source)) {
    const SourceSupervisor::Turn turn(*supervisor);
    const daemon::ScopedMetadata to_take_over(turn.stream(), capture::kTakeOverKey, request.force);
    if (const std::optional<Error> error = turn.tear_down()) {
      reply.fail(error);
      continue;
    }
    const std::string rest = sql_to_remove(call.service, supervisor->source());
    call.output(rest);
    reply.say(fmt::format("source \"{}\": {}", supervisor->source().name,
                          rest.empty()
                              ? "nothing of Tailrace is left in it"
                              : "have an administrator remove the rest, with the SQL that was printed"));
    if (!rest.empty()) reply.status = std::max(reply.status, 1);
  }
  if (call.service.is_following())
    reply.say("stop Tailrace now: a reload or a restart sets the sources up again");
  return reply;
}

}  // namespace tailrace::api
