#include "api/http/console.h"

#include <fmt/core.h>

#include "api/commands.h"
#include "api/http/page.h"
#include "base/json_builder.h"
#include "base/log.h"
#include "base/tagged.h"
#include "base/text.h"
#include "daemon/repeat.h"
#include "daemon/retry.h"

namespace tailrace::api {
namespace {

constexpr const char* kJsonType = "application/json";

HttpResponse refusal(unsigned status, std::string_view error, std::string_view hint) {
  HttpResponse response{status, JsonObject{{"error", error}, {"hint", hint}}.line(), kJsonType};
  if (status == 401) response.headers = {{"WWW-Authenticate", "Bearer"}};
  return response;
}

unsigned status_for(Fault fault) {
  if (fault == Fault::kConfig) return 400;
  return fault == Fault::kTransient ? 503 : 409;
}

std::string_view bearer_of(const std::string& header) {
  constexpr std::string_view kScheme = "bearer ";
  return lower_case(header).starts_with(kScheme) ? trimmed(std::string_view(header).substr(kScheme.size()))
                                                 : "";
}

}  // namespace

Console::Console(const daemon::ListenAddress& place, const std::filesystem::path& state_dir,
                 ControlServer::Handler handler, const daemon::WithService& with_service)
    : tokens_(state_dir),
      handler_(std::move(handler)),
      server_(place, std::bind_front(&Console::serve, this)) {
  sampler_ = daemon::repeat(daemon::Activity::kEvery, [with_service](const std::stop_token&) {
    with_service([](Service& service) {
      for (SourceSupervisor* supervisor : service.supervisors())
        supervisor->activity().sample(supervisor->stream().catalog());
    });
  });
  log::info(fmt::format("serving the console on {} port {}{}", place.address, place.port,
                        place.certificate.empty() ? "" : ", with TLS"));
  bool has_tokens = true;  // A file that cannot be read is reported to each request.
  static_cast<void>(daemon::failure_of([&] { has_tokens = !tokens_.list().empty(); }));
  if (!has_tokens)
    log::warn("nobody can use the console yet\n  hint: run `tailrace token add NAME --role operator`");
}

// There is no cookie, so another site's requests carry no token; and no header lets one read an answer.
HttpResponse Console::serve(const HttpRequest& request) {
  HttpResponse response{405};
  try {
    if (request.path.starts_with("/api/")) {
      response = serve_api(request);
    } else if (request.only_reads()) {
      response = page_file(request.path);
    }
  } catch (const Error& error) {
    response = refusal(status_for(error.fault()), error.what(), error.hint());
  } catch (const Interrupted&) {
    response = refusal(503, "the daemon is stopping or reloading", "try again");
  } catch (const std::exception& error) {
    log::error(fmt::format("console: {}", error.what()));
    response = refusal(500, "the request has failed", "the daemon's log says why");
  }
  response.headers.insert(
      response.headers.end(),
      {{"Content-Security-Policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
       {"Cross-Origin-Opener-Policy", "same-origin"},
       {"Cross-Origin-Resource-Policy", "same-origin"},
       {"X-Content-Type-Options", "nosniff"},
       {"Referrer-Policy", "no-referrer"},
       {"Cache-Control", "no-store"}});
  return response;
}

HttpResponse Console::serve_api(const HttpRequest& request) {
  const std::string site = request.header("sec-fetch-site");
  if (!site.empty() && site != "same-origin" && site != "none")
    return refusal(403, "the request comes from another site", "open the console itself");
  const std::optional<Token> token = tokens_.find(bearer_of(request.header("authorization")));
  if (!token) return refusal(401, "the token is missing or unknown", "`tailrace token add NAME` makes one");
  const ApiRoute* const route = find_route(request);
  if (route == nullptr)
    return refusal(404, "there is no such route", "docs/openapi.yaml lists them, each with its method");
  const std::string who = fmt::format(R"(console: token "{}")", token->name);
  if (!route->is_for_viewers && !token->is_operator) {
    if (!request.only_reads()) log::audit(fmt::format("{} is refused {}", who, route->path));
    return refusal(403, "a viewer may not act, or see the values of rows", "use an operator's token");
  }
  Request asked = request_for(*route, request);
  asked.caller = {token->name, !token->is_operator};
  if (!request.only_reads())
    log::audit(fmt::format("{} asks for {}{}", who, route->path, describe_options(asked.command)));
  return run(asked, !request.only_reads());
}

// The answer is whole before any of it is sent, so a slow client holds nothing that capture needs.
HttpResponse Console::run(const Request& request, bool is_action) {
  constexpr std::size_t kMostBytes = std::size_t{64} << 20U;
  std::string text;
  const auto gather = [&](std::string_view part) {
    check_stop(closing_.get_token());
    text += part;
    if (text.size() > kMostBytes)
      throw Error(Fault::kOperatorAction,
                  fmt::format("the answer would have more than {} MiB", kMostBytes >> 20U),
                  "narrow the request, or use the command line");
  };
  const auto reply = decode_record<Reply>(handler_(request.encode(), gather, std::stop_source()));
  if (!request.json) return {200, text};
  if (!is_action) return {200, text, kJsonType};
  JsonObject body{{"status", reply.status}};
  if (reply.is_partial) body.add("partial", true);
  body.add({{"messages", trimmed(reply.logged + reply.messages)},
            {"result", text.empty() ? Json() : Json::verbatim(text)}});
  return {200, body.line(), kJsonType};
}

}  // namespace tailrace::api
