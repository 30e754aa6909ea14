#include "api/http/routes.h"

#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>

#include "base/json_string.h"
#include "base/text.h"

namespace tailrace::api {
namespace {

const std::vector<ApiRoute>& api_routes() {
  const std::vector<std::string> rows = {"source", "sink", "table", "key", "seq", "held"};
  static const std::vector<ApiRoute> routes = {
      {"GET", "/api/session", true, SessionRequest()},
      {"GET", "/api/status", true, StatusRequest(), {"source", "sink", "table", "max_lag", "text"}},
      {"GET", "/api/table", true, TableRequest(), {"source", "table"}, {"table"}},
      {"GET", "/api/events", false, EventsRequest(), {"source", "table", "key", "from", "limit"}, {"table"}},
      {"GET", "/api/checkpoints", true, CheckpointsRequest{.limit = "100"}, {"source", "limit"}, {"source"}},
      {"GET",
       "/api/quarantine",
       false,
       QuarantineRequest{.limit = "100"},
       {"source", "sink", "table", "key", "seq", "held", "limit"}},
      {"POST", "/api/quarantine/retry", false, QuarantineRequest{.action = QuarantineRequest::Action::kRetry},
       rows},
      {"POST", "/api/quarantine/drop", false, QuarantineRequest{.action = QuarantineRequest::Action::kDrop},
       rows},
      {"POST",
       "/api/replay",
       false,
       ReplayRequest(),
       {"source", "sink", "table", "from", "dry_run", "wait"},
       {"source", "sink", "from"}},
      {"POST", "/api/verify", false, VerifyRequest(), {"source", "sink", "table", "repair"}},
      {"POST", "/api/resync", false, ResyncRequest(), {"source", "table", "allow_deletes"}, {"table"}},
      {"POST", "/api/pause", false, PauseRequest(), {"source", "sink", "table"}},
      {"POST", "/api/resume", false, ResumeRequest(), {"source", "sink", "table", "sinks_only"}},
      {"GET", "/api/jobs", true, JobListRequest()},
      {"GET", "/api/jobs/{job}/plan", true, JobRequest{.action = daemon::JobAction::kPlan}},
      {"GET", "/api/jobs/{job}/runs", true, JobRequest{.action = daemon::JobAction::kHistory}, {"text"}},
      {"GET",
       "/api/jobs/{job}/runs/{run}",
       true,
       JobRequest{.action = daemon::JobAction::kHistory},
       {"text"}},
      {"POST", "/api/jobs/{job}/run", false, JobRequest{.action = daemon::JobAction::kRun}, {"parameters"}},
      {"POST",
       "/api/jobs/{job}/resume",
       false,
       JobRequest{.action = daemon::JobAction::kResume},
       {"parameters", "run"}},
      {"POST", "/api/jobs/{job}/cancel", false, JobRequest{.action = daemon::JobAction::kCancel}, {"run"}}};
  return routes;
}

using Given = std::map<std::string, std::string>;

std::optional<Given> match_path(std::string_view pattern, std::string_view path) {
  const std::vector<std::string_view> wanted = split(pattern, '/');
  const std::vector<std::string_view> parts = split(path, '/');
  if (wanted.size() != parts.size()) return std::nullopt;
  Given given;
  for (std::size_t at = 0; at < parts.size(); ++at) {
    if (wanted[at].starts_with('{')) {
      given.emplace(wanted[at].substr(1, wanted[at].size() - 2), parts[at]);
    } else if (wanted[at] != parts[at]) {
      return std::nullopt;
    }
  }
  return given;
}

Error unfit_option(const std::string& name, const char* hint) {
  return {Fault::kConfig, fmt::format("{} has an unfit value", json_string(name)), hint};
}

std::string scalar_of(const simdjson::dom::key_value_pair& member) {
  const simdjson::dom::element value = member.value;
  if (value.is_string()) return std::string(value.get_string().value());
  if (value.is_bool() || value.is_int64() || value.is_uint64()) return simdjson::minify(value);
  throw unfit_option(std::string(member.key), "give a string, a whole number, true or false");
}

struct GivenOptions {
  Given values;
  config::Variables parameters;  // Of a job. They are the one option that is an object.
};

GivenOptions options_in(const std::string& body) {
  simdjson::dom::parser parser;
  simdjson::dom::object object;
  if (parser.parse(simdjson::padded_string(body.empty() ? std::string("{}") : body)).get(object) !=
      simdjson::SUCCESS)
    throw Error(Fault::kConfig, "the body is no JSON object", R"(send one such as {"table": "orders"})");
  GivenOptions given;
  for (const simdjson::dom::key_value_pair member : object) {
    if (member.key != "parameters") {
      given.values[std::string(member.key)] = scalar_of(member);
      continue;
    }
    simdjson::dom::object values;
    if (member.value.get(values) != simdjson::SUCCESS)
      throw unfit_option("parameters", R"(give an object such as {"day": "2026-03-01"})");
    for (const simdjson::dom::key_value_pair each : values)
      given.parameters[std::string(each.key)] = scalar_of(each);
  }
  return given;
}

bool parse_flag(const std::string& name, const std::string& value) {
  if (value != "true" && value != "false") throw unfit_option(name, "give true or false");
  return value == "true";
}

void check_is_option(const ApiRoute& route, const std::string& name) {
  if (std::ranges::count(route.options, name) > 0) return;
  throw Error(Fault::kConfig, fmt::format("this route has no option {}", json_string(name)),
              config::suggest(name, route.options));
}

// An empty value is refused, as it would widen the request to everything.
void set_option(Request& request, const std::string& name, const std::string& value) {
  if (value.empty() || value.find('\0') != std::string::npos || !is_utf8(value))
    throw unfit_option(name, "give it a text, or leave it out");
  if (name == "text") {
    request.json = !parse_flag(name, value);
    return;
  }
  bool is_set = false;
  const auto set = [&]<typename T>(std::string_view argument, T& member) {
    if constexpr (std::same_as<T, bool>) {
      if (argument == name) member = parse_flag(name, value);
    } else if constexpr (std::same_as<T, std::string> || std::same_as<T, std::vector<std::string>>) {
      if (argument == name) member = T{value};
    } else {
      return;
    }
    is_set = is_set || argument == name;
  };
  std::visit([&](auto& command) { each_argument(command, set); }, request.command);
  if (!is_set) throw unfit_option(name, "docs/openapi.yaml describes it");
}

// The route tells the other arguments, such as an action.
template <typename T>
std::string describe_argument(std::string_view name, const T& value) {
  std::string text;
  if constexpr (std::same_as<T, bool>) {
    if (value) text = fmt::format(", {}", name);
  } else if constexpr (std::same_as<T, std::string>) {
    if (!value.empty()) text = fmt::format(", {} {}", name, json_string(value));
  } else if constexpr (std::same_as<T, std::vector<std::string>>) {
    for (const std::string& each : value) text += describe_argument(name, each);
  } else if constexpr (std::same_as<T, config::Variables>) {
    for (const auto& parameter : value) text += ", parameter " + json_string(parameter.first);
  }
  return text;
}

}  // namespace

const ApiRoute* find_route(const HttpRequest& request) {
  const auto found = std::ranges::find_if(api_routes(), [&](const ApiRoute& route) {
    return route.method == (request.only_reads() ? "GET" : request.method) &&
           match_path(route.path, request.path);
  });
  return found == api_routes().end() ? nullptr : &*found;
}

Request request_for(const ApiRoute& route, const HttpRequest& given) {
  if (!given.only_reads() && !given.query.empty())
    throw Error(Fault::kConfig, "an action takes no query", "send its options as a JSON object");
  Request request{.command = route.command, .json = true};
  const GivenOptions options = given.only_reads() ? GivenOptions{given.query} : options_in(given.body);
  for (const auto& [name, value] : options.values) {
    check_is_option(route, name);
    set_option(request, name, value);
  }
  if (!options.parameters.empty()) {
    check_is_option(route, "parameters");
    std::get<JobRequest>(request.command).parameters = options.parameters;
  }
  for (const auto& [name, value] : match_path(route.path, given.path).value_or(Given()))
    set_option(request, name, value);
  for (const std::string& name : route.needed) {
    if (!options.values.contains(name))
      throw Error(Fault::kConfig, "this route needs " + name, "docs/openapi.yaml describes it");
  }
  return request;
}

std::string describe_options(const Command& command) {
  std::string text;
  const auto describe = [&](std::string_view name, const auto& value) {
    text += describe_argument(name, value);
  };
  std::visit([&](const auto& each) { each_argument(each, describe); }, command);
  return text;
}

}  // namespace tailrace::api
