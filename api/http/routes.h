#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/http/server.h"
#include "api/request.h"

// How the routes of docs/openapi.yaml become the requests that the control socket has too.
namespace tailrace::api {

struct ApiRoute {
  std::string_view method;
  std::string_view path;  // A part in braces is an option.
  bool is_for_viewers = false;
  Command command;                   // With the values of the arguments that are not given.
  std::vector<std::string> options;  // From the query of a GET, or the JSON body of a POST.
  std::vector<std::string> needed;
};

// Null if no route has that path and method.
[[nodiscard]] const ApiRoute* find_route(const HttpRequest& request);
// Throws if an option is unknown, unfit or missing.
[[nodiscard]] Request request_for(const ApiRoute& route, const HttpRequest& given);
// What it names, for the log. That has no parameter's value.
[[nodiscard]] std::string describe_options(const Command& command);

}  // namespace tailrace::api
