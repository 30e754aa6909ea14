#include "daemon/console/routes.h"

#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "model/json.h"

namespace tailrace::daemon {
namespace {

const std::vector<ApiRoute>& api_routes() {
  const std::vector<std::string> rows = {"source", "sink", "table", "key", "seq", "held"};
  static const std::vector<ApiRoute> routes = {
      {"GET", "/api/session", true, {.verb = "session"}},
      {"GET", "/api/status", true, {.verb = "status"}, {"source", "sink", "table", "max_lag", "text"}},
      {"GET", "/api/table", true, {.verb = "table"}, {"source", "table"}, {"table"}},
      {"GET",
       "/api/events",
       false,
       {.verb = "events"},
       {"source", "table", "key", "from", "limit"},
       {"table"}},
      {"GET",
       "/api/checkpoints",
       true,
       {.verb = "checkpoints", .limit = "100"},
       {"source", "limit"},
       {"source"}},
      {"GET",
       "/api/quarantine",
       false,
       {.verb = "quarantine", .limit = "100"},
       {"source", "sink", "table", "key", "seq", "held", "limit"}},
      {"POST", "/api/quarantine/retry", false, {.verb = "quarantine", .action = "retry"}, rows},
      {"POST", "/api/quarantine/drop", false, {.verb = "quarantine", .action = "drop"}, rows},
      {"POST",
       "/api/replay",
       false,
       {.verb = "replay"},
       {"source", "sink", "table", "from", "dry_run", "wait"},
       {"source", "sink", "from"}},
      {"POST", "/api/verify", false, {.verb = "verify"}, {"source", "sink", "table", "repair"}},
      {"POST", "/api/resync", false, {.verb = "resync"}, {"source", "table", "allow_deletes"}, {"table"}},
      {"POST", "/api/pause", false, {.verb = "pause"}, {"source", "sink", "table"}},
      {"POST", "/api/resume", false, {.verb = "resume"}, {"source", "sink", "table", "sinks_only"}},
      {"GET", "/api/jobs", true, {.verb = "job", .action = "list"}},
      {"GET", "/api/jobs/{job}/plan", true, {.verb = "job", .action = "plan"}},
      {"GET", "/api/jobs/{job}/runs", true, {.verb = "job", .action = "history"}, {"text"}},
      {"GET", "/api/jobs/{job}/runs/{run}", true, {.verb = "job", .action = "history"}, {"text"}},
      {"POST", "/api/jobs/{job}/run", false, {.verb = "job", .action = "run"}, {"parameters"}},
      {"POST", "/api/jobs/{job}/resume", false, {.verb = "job", .action = "resume"}, {"parameters", "run"}},
      {"POST", "/api/jobs/{job}/cancel", false, {.verb = "job", .action = "cancel"}, {"run"}}};
  return routes;
}

constexpr std::array kTextOptions = {
    std::pair{"source", &Request::source}, std::pair{"sink", &Request::sink},
    std::pair{"table", &Request::table},   std::pair{"key", &Request::key},
    std::pair{"from", &Request::from},     std::pair{"max_lag", &Request::max_lag},
    std::pair{"limit", &Request::limit},   std::pair{"job", &Request::job},
    std::pair{"run", &Request::run},       std::pair{"seq", &Request::seq}};
constexpr std::array kFlagOptions = {
    std::pair{"dry_run", &Request::dry_run},       std::pair{"wait", &Request::wait},
    std::pair{"repair", &Request::repair},         std::pair{"allow_deletes", &Request::allow_deletes},
    std::pair{"sinks_only", &Request::sinks_only}, std::pair{"held", &Request::held}};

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

Given options_in(const std::string& body) {
  simdjson::dom::parser parser;
  simdjson::dom::object object;
  if (parser.parse(simdjson::padded_string(body.empty() ? std::string("{}") : body)).get(object) !=
      simdjson::SUCCESS)
    throw Error(Fault::kConfig, "the body is no JSON object", R"(send one such as {"table": "orders"})");
  Given given;
  for (const simdjson::dom::key_value_pair member : object) {
    if (member.key != "parameters") {
      given[std::string(member.key)] = scalar_of(member);
      continue;
    }
    simdjson::dom::object values;
    if (member.value.get(values) != simdjson::SUCCESS)
      throw unfit_option("parameters", R"(give an object such as {"day": "2026-03-01"})");
    config::Variables parameters;
    for (const simdjson::dom::key_value_pair each : values)
      parameters[std::string(each.key)] = scalar_of(each);
    if (!parameters.empty()) given["parameters"] = encode_parameters(parameters);
  }
  return given;
}

// An empty one would widen the request to everything.
void set_option(Request& request, const std::string& name, const std::string& value) {
  if (value.empty() || value.find('\0') != std::string::npos || !is_utf8(value))
    throw unfit_option(name, "give it a text, or leave it out");
  const auto flag = [&] {
    if (value != "true" && value != "false") throw unfit_option(name, "give true or false");
    return value == "true";
  };
  for (const auto& [known, member] : kTextOptions) {
    if (name == known) request.*member = value;
  }
  for (const auto& [known, member] : kFlagOptions) {
    if (name == known) request.*member = flag();
  }
  if (name == "text") request.json = !flag();
  if (name == "parameters") request.parameters = value;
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
  Request request = route.request;
  request.json = true;
  const Given options = given.only_reads() ? given.query : options_in(given.body);
  for (const auto& [name, value] : options) {
    if (std::ranges::count(route.options, name) == 0)
      throw Error(Fault::kConfig, fmt::format("this route has no option {}", json_string(name)),
                  config::suggest(name, route.options));
    set_option(request, name, value);
  }
  for (const auto& [name, value] : match_path(route.path, given.path).value_or(Given()))
    set_option(request, name, value);
  for (const std::string& name : route.needed) {
    if (!options.contains(name))
      throw Error(Fault::kConfig, "this route needs " + name, "docs/openapi.yaml describes it");
  }
  return request;
}

std::string describe_options(const Request& request) {
  std::string text;
  for (const auto& [name, member] : kTextOptions) {
    if (!(request.*member).empty()) text += fmt::format(", {} {}", name, json_string(request.*member));
  }
  for (const auto& [name, member] : kFlagOptions) {
    if (request.*member) text += fmt::format(", {}", name);
  }
  for (const auto& [name, value] : decode_parameters(request.parameters))
    text += ", parameter " + json_string(name);
  return text;
}

}  // namespace tailrace::daemon
