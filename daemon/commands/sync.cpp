// The request of a job's sync entry.

#include <fmt/core.h>

#include <algorithm>

#include "daemon/request.h"

namespace tailrace::daemon {
namespace {

bool has_named_table(const Request& request, const std::vector<SourceSupervisor*>& supervisors) {
  return std::ranges::any_of(tables_in(supervisors), [&](const SchemaPtr& each) {
    return request.names(each->name, each->in_default_space);
  });
}

// A source that has none of the tables must not fail the request. One that is not known yet may be in any.
std::vector<SourceSupervisor*> supervisors_for(Service& service, const Request& request) {
  std::vector<SourceSupervisor*> supervisors = service.supervisors(request.source);
  if (!request.table.empty() && !failure_of([&] { request.check_table(tables_in(supervisors)); }))
    std::erase_if(supervisors,
                  [&](SourceSupervisor* supervisor) { return !has_named_table(request, {supervisor}); });
  return supervisors;
}

void refuse_paused(const SourceSupervisor& supervisor, const Request& request) {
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

Reply sync_tables(Service& service, const Request& request, const Output& output) {
  const std::vector<TableCounts> before = service.counts();
  const std::vector<SourceSupervisor*> supervisors = supervisors_for(service, request);
  const SourceSupervisor::Wanted wanted = [request](const TableName& name, bool is_usual) {
    return request.names(name, is_usual);
  };
  Reply reply;
  for (SourceSupervisor* supervisor : supervisors) {
    refuse_paused(*supervisor, request);
    reply.fail(supervisor->catch_up(wanted, [&] { output({}); }).error);
  }
  if (reply.status == 0) request.check_table(tables_in(supervisors));
  for (const TableCounts& table : service.counts(before, request.source, wanted))
    reply.tables.emplace_back(table, "");
  return reply;
}

}  // namespace tailrace::daemon
