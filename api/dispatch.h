#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "api/commands.h"
#include "base/tagged.h"

// Takes a request to its command, in this process or through the control socket.
namespace tailrace::api {

// Returns the encoded reply. The caller has resolved the request's names.
[[nodiscard]] std::string dispatch(Service& service, const Request& request, const Output& output,
                                   daemon::Scheduler* scheduler = nullptr);

// The same for a request from another process, whose configuration may be newer than ours.
[[nodiscard]] std::string answer(Service& service, Request request, const Output& output,
                                 daemon::Scheduler* scheduler = nullptr);

// The handler of the control socket in a process that has the state folder but is no daemon.
[[nodiscard]] ControlServer::Handler answering(Service& service);

// Nothing if no process listens. Throws as ask_daemon() does.
template <typename T>
[[nodiscard]] std::optional<ReplyTo<T>> ask(const std::filesystem::path& state_dir, const T& command,
                                            const Output& output, const std::stop_token& stop = {}) {
  const std::optional<std::string> reply = ask_daemon(state_dir, Request{command}.encode(), output, stop);
  if (!reply) return std::nullopt;
  return decode_record<ReplyTo<T>>(*reply);
}

}  // namespace tailrace::api
