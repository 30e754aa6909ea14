// The request of a job's sync entry.

#include <fmt/core.h>

#include <algorithm>

#include "api/commands.h"

namespace tailrace::api {
namespace {

bool has_named_table(const Selection& request, const std::vector<SourceSupervisor*>& supervisors) {
  return std::ranges::any_of(daemon::tables_in(supervisors), [&](const SchemaPtr& each) {
    return request.names(each->name, each->in_default_space);
  });
}

// A source that has none of the tables must not fail the request. One that is not known yet may be in any.
std::vector<SourceSupervisor*> supervisors_for(Service& service, const Selection& request) {
  std::vector<SourceSupervisor*> supervisors = service.supervisors(request.source);
  if (!request.tables.empty() &&
      !daemon::failure_of([&] { request.check_tables(daemon::tables_in(supervisors)); }))
    std::erase_if(supervisors,
                  [&](SourceSupervisor* supervisor) { return !has_named_table(request, {supervisor}); });
  return supervisors;
}

void refuse_paused(const SourceSupervisor& supervisor, const Selection& request) {
  const sinks::Pauses pauses = sinks::Pauses::load(supervisor.stream());
  for (const SchemaPtr& table : supervisor.stream().catalog().newest()) {
    const auto holds = [&](const config::Endpoint* sink) {
      return pauses.has_table(table->name, sink->name);
    };
    if (request.names(table->name, table->in_default_space) &&
        (pauses.has_table(table->name) || std::ranges::any_of(supervisor.sinks(), holds)))
      throw Error(Fault::kOperatorAction, fmt::format("table {} is paused", table->name.text()),
                  "run `tailrace resume`");
  }
}

}  // namespace

SyncReply execute(const SyncRequest& request, const Call& call) {
  const std::vector<daemon::TableCounts> before = call.service.counts();
  const std::vector<SourceSupervisor*> supervisors = supervisors_for(call.service, request);
  const SourceSupervisor::Wanted wanted = [request](const TableName& name, bool is_usual) {
    return request.names(name, is_usual);
  };
  SyncReply reply;
  for (SourceSupervisor* supervisor : supervisors) {
    refuse_paused(*supervisor, request);
    reply.fail(supervisor->catch_up(wanted, [&] { call.check_client(); }).error);
  }
  if (reply.status == 0) request.check_tables(daemon::tables_in(supervisors));
  reply.tables = call.service.counts(before, request.source, wanted);
  return reply;
}

}  // namespace tailrace::api
