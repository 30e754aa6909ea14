#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/values.h"
#include "daemon/control.h"
#include "daemon/service.h"

// Commands that are carried out by the running daemon, or by their own process if there is none.
namespace tailrace::daemon {

// A command line. What was not given is empty.
struct Request {
  std::string verb;
  std::string source;
  std::string sink;
  std::string table;  // A name or a wildcard, or several with a zero byte between them.
  std::string key;
  std::string seq;  // Of one quarantined version.
  std::string column;
  std::string from;
  std::string folder;
  std::string action;
  std::string max_lag;
  std::string limit;
  std::string job;
  std::string run;
  std::string parameters;  // By encode_parameters().
  std::string who;         // The name of a token.
  bool json = false;
  bool repair = false;
  bool dry_run = false;
  bool wait = false;
  bool allow_deletes = false;
  bool yes = false;
  bool force = false;
  bool views_only = false;
  bool sinks_only = false;    // Resume leaves the pauses of tables.
  bool held = false;          // Only the rows that rules hold.
  bool hides_values = false;  // For a viewer. Errors and parameters may hold some.

  [[nodiscard]] bool names(const TableName& name, bool in_default_space) const;
  [[nodiscard]] bool names(const config::Endpoint& sink_endpoint) const {
    return sink.empty() || sink == sink_endpoint.name;
  }
  // Throws if `table` is set and names none of these: that is most likely a slip.
  void check_table(const std::vector<SchemaPtr>& known) const;
  // Throws if it names a source or a sink that is not there. With `needs_one`, `source` is then set.
  void check_names(const config::Config& config, bool needs_one);

  // Throws if `limit` is no number from 1 to 1,000.
  [[nodiscard]] std::size_t limit_or(std::size_t usual) const;

  [[nodiscard]] std::string encode() const;
  static Request decode(std::string_view bytes);
};

constexpr std::string_view kHiddenError = "only an operator may read this error";

// Without a zero byte.
[[nodiscard]] std::string encode_parameters(const config::Variables& parameters);
[[nodiscard]] config::Variables decode_parameters(std::string_view text);

struct Reply {
  int status = 0;
  std::string messages;  // For standard error.
  std::string logged;    // The same, but the process that did the work has logged it already.
  std::vector<std::pair<TableCounts, std::string>> tables;  // Of sync, and of verify with each one's sink.
  bool is_partial = false;  // Nothing has failed, but less has happened than was asked for.

  void say(std::string_view line) { (messages += line) += '\n'; }
  // Says what has not happened, and why.
  void qualify(std::string_view line) {
    say(line);
    is_partial = true;
  }
  // The same where that is a failure.
  void refuse(std::string_view line) {
    say(line);
    status = std::max(status, 1);
  }
  void fail(const std::optional<Error>& logged_error);

  [[nodiscard]] std::string encode() const;
  static Reply decode(std::string_view bytes);
};

// `output` gets what belongs on standard output. Each may throw Error.
Reply list_checkpoints(Service& service, const Request& request, const Output& output);
Reply replay(Service& service, const Request& request, const Output& output);
Reply resync(Service& service, const Request& request, const Output& output);
Reply sync_tables(Service& service, const Request& request, const Output& output);
Reply verify(Service& service, const Request& request, const Output& output);
Reply purge(Service& service, const Request& request, const Output& output);
Reply back_up(Service& service, const Request& request, const Output& output);

Reply show_status(Service& service, const Request& request, const Output& output);
Reply show_table(Service& service, const Request& request, const Output& output);
Reply list_events(Service& service, const Request& request, const Output& output);
Reply pause_or_resume(Service& service, const Request& request, const Output& output);
Reply handle_quarantine(Service& service, const Request& request, const Output& output);
Reply tear_down(Service& service, const Request& request, const Output& output);

[[nodiscard]] Reply carry_out(Service& service, const Request& request, const Output& output);

// The daemon's side of the control socket.
[[nodiscard]] std::string answer(Service& service, Request request, const Output& output);
// The same for a process that has the state folder for a while.
[[nodiscard]] ControlServer::Handler answering(Service& service);

}  // namespace tailrace::daemon
