#include "api/http/server.h"

#include <fmt/core.h>
#include <microhttpd.h>
#include <netdb.h>

#include "base/error.h"
#include "base/text.h"

namespace tailrace::api {
namespace {

MHD_Result take_pair(void* into, MHD_ValueKind kind, const char* name, std::size_t name_size,
                     const char* value, std::size_t value_size) {
  auto& request = *static_cast<HttpRequest*>(into);
  const std::string text = value == nullptr ? "" : std::string(value, value_size);
  if (kind == MHD_HEADER_KIND) request.headers[lower_case({name, name_size})] = text;
  if (kind == MHD_GET_ARGUMENT_KIND) request.query[{name, name_size}] = text;
  return MHD_YES;
}

MHD_Result respond(MHD_Connection* connection, HttpResponse response) {
  MHD_Response* const made =
      MHD_create_response_from_buffer(response.body.size(), response.body.data(), MHD_RESPMEM_MUST_COPY);
  if (made == nullptr) return MHD_NO;
  response.headers.emplace_back("Content-Type", response.type);
  for (const auto& [name, value] : response.headers)
    MHD_add_response_header(made, name.c_str(), value.c_str());
  const MHD_Result result = MHD_queue_response(connection, response.status, made);
  MHD_destroy_response(made);
  return result;
}

// It is called for the headers, for each piece of the body, and then once more. MHD_NO closes the connection.
MHD_Result on_request(void* handler, MHD_Connection* connection, const char* path, const char* method,
                      const char* /*version*/, const char* piece, std::size_t* piece_size, void** kept) {
  try {
    if (*kept == nullptr) {
      auto* const request = new HttpRequest{method, path};
      *kept = request;
      for (const MHD_ValueKind kind : {MHD_HEADER_KIND, MHD_GET_ARGUMENT_KIND})
        MHD_get_connection_values_n(connection, kind, take_pair, request);
      if (parse_number<std::uint64_t>(request->header("content-length")) <= HttpServer::kMostBodyBytes)
        return MHD_YES;
      return respond(connection,
                     {MHD_HTTP_CONTENT_TOO_LARGE,
                      fmt::format("a request's body may have {} KiB\n", HttpServer::kMostBodyBytes >> 10U)});
    }
    auto& request = *static_cast<HttpRequest*>(*kept);
    if (*piece_size == 0) return respond(connection, (*static_cast<HttpServer::Handler*>(handler))(request));
    return request.body.append(piece, std::exchange(*piece_size, 0)).size() <= HttpServer::kMostBodyBytes
               ? MHD_YES
               : MHD_NO;
  } catch (const std::exception&) {
    return MHD_NO;
  }
}

void on_end(void* /*nothing*/, MHD_Connection* /*connection*/, void** kept,
            MHD_RequestTerminationCode /*why*/) {
  delete static_cast<HttpRequest*>(std::exchange(*kept, nullptr));
}

MHD_Daemon* start_server(daemon::ListenAddress& place, HttpServer::Handler& handler) {
  const addrinfo wanted{.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(place.address.c_str(), std::to_string(place.port).c_str(), &wanted, &found) != 0)
    return nullptr;
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> addresses(found, freeaddrinfo);
  unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC;
  if (found->ai_family == AF_INET6) flags |= MHD_USE_DUAL_STACK;
  std::vector<MHD_OptionItem> options = {
      {MHD_OPTION_SOCK_ADDR, 0, found->ai_addr},
      {MHD_OPTION_CONNECTION_LIMIT, HttpServer::kMostConnections, nullptr},
      {MHD_OPTION_CONNECTION_MEMORY_LIMIT, HttpServer::kMostHeaderBytes, nullptr},
      {MHD_OPTION_CONNECTION_TIMEOUT, HttpServer::kIdleSeconds, nullptr}};
  std::string versions = "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1";
  if (!place.certificate.empty()) {
    flags |= MHD_USE_TLS;
    options.insert(options.end(), {{MHD_OPTION_HTTPS_MEM_CERT, 0, place.certificate.data()},
                                   {MHD_OPTION_HTTPS_MEM_KEY, 0, place.key.data()},
                                   {MHD_OPTION_HTTPS_PRIORITIES, 0, versions.data()}});
  }
  options.push_back({MHD_OPTION_END, 0, nullptr});
  errno = 0;
  return MHD_start_daemon(flags, static_cast<std::uint16_t>(place.port), nullptr, nullptr, on_request,
                          &handler, MHD_OPTION_NOTIFY_COMPLETED, on_end, nullptr, MHD_OPTION_ARRAY,
                          options.data(), MHD_OPTION_END);
}

}  // namespace

HttpServer::HttpServer(daemon::ListenAddress place, Handler handler)
    : place_(std::move(place)), handler_(std::move(handler)), server_(start_server(place_, handler_)) {
  if (server_ != nullptr) return;
  throw Error(
      Fault::kOperatorAction, fmt::format("cannot listen on {} port {}", place_.address, place_.port),
      fmt::format("under [{}], give a port that is free, and an address of this machine{}", place_.section,
                  place_.certificate.empty()
                      ? ""
                      : "; and a certificate with its own key, both in PEM and without a password"));
}

HttpServer::~HttpServer() { MHD_stop_daemon(server_); }

}  // namespace tailrace::api
