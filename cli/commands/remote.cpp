// `tailrace status`, `flow` and `job` with --remote.

#include <curl/curl.h>
#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>

#include "base/bundle.h"
#include "base/json_builder.h"
#include "cli/commands.h"
#include "cli/jobs/job_environment.h"
#include "config/endpoint.h"
#include "daemon/listen_address.h"
#include "daemon/signals.h"

namespace tailrace::cli {
namespace {

// Empty if there is nothing there.
std::string text_at(const std::string& json, const std::string& pointer) {
  simdjson::dom::parser parser;
  simdjson::dom::element value;
  if (parser.parse(json).at_pointer(pointer).get(value) != simdjson::SUCCESS) return {};
  return value.is_string() ? std::string(value.get_string().value()) : simdjson::minify(value);
}

std::string url_part(CURLU* url, CURLUPart part) {
  char* text = nullptr;
  curl_url_get(url, part, &text, 0);
  const std::unique_ptr<char, void (*)(void*)> owner(text, curl_free);
  return text == nullptr ? "" : text;
}

std::string in_url(std::string_view text) {
  const std::unique_ptr<char, void (*)(void*)> escaped(
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  return escaped.get();
}

class Remote {
 public:
  explicit Remote(const RemoteOptions& options)
      : base_(options.url.substr(0, options.url.find_last_not_of('/') + 1)),
        token_(trimmed(options.token_file.empty() ? variable("TAILRACE_TOKEN")
                                                  : config::read_password(options.token_file))),
        authority_(options.ca_file) {
    const std::unique_ptr<CURLU, void (*)(CURLU*)> url(curl_url(), curl_url_cleanup);
    curl_url_set(url.get(), CURLUPART_URL, base_.c_str(), 0);
    const std::string scheme = url_part(url.get(), CURLUPART_SCHEME);
    if ((scheme != "http" && scheme != "https") || base_.find_first_of("@?#") != std::string::npos)
      throw Error(Fault::kConfig, "--remote is no address of a console", "write it like https://HOST:9465");
    is_local_ = daemon::is_loopback(url_part(url.get(), CURLUPART_HOST));
    if (scheme == "http" && !is_local_)
      throw Error(Fault::kConfig, "the token would cross the network in the clear",
                  "use https://, or a tunnel to localhost");
    if (!config::is_variable_name(token_))
      throw Error(Fault::kConfig, "there is no token",
                  "put it in TAILRACE_TOKEN, or name a file with --token-file");
  }

  // With a body, it is a POST.
  // NOLINTNEXTLINE(modernize-use-nodiscard): the answer to some actions says nothing.
  std::string ask(const std::string& route, const std::string& body = {}) const {
    constexpr std::int64_t kPatienceSeconds = 120;
    const std::unique_ptr<CURL, void (*)(CURL*)> owner(curl_easy_init(), curl_easy_cleanup);
    CURL* const curl = owner.get();
    std::string answer;
    using Write = std::size_t (*)(char*, std::size_t, std::size_t, std::string*);
    const Write write = [](char* bytes, std::size_t /*one*/, std::size_t size, std::string* into) {
      into->append(bytes, size);
      return size;
    };
    curl_easy_setopt(curl, CURLOPT_URL, (base_ + route).c_str());
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, token_.c_str());
    if (is_local_) curl_easy_setopt(curl, CURLOPT_PROXY, "");
    if (const std::string file = authorities_file(authority_); !file.empty())
      curl_easy_setopt(curl, CURLOPT_CAINFO, file.c_str());
    if (!body.empty()) curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.c_str());
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, kPatienceSeconds);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, write);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &answer);
    if (const CURLcode result = curl_easy_perform(curl); result != CURLE_OK)
      throw Error(Fault::kTransient, fmt::format("{}: {}", base_, curl_easy_strerror(result)),
                  "check that its configuration has [console]; name a private authority with --ca-file");
    std::int64_t status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    if (status == 200) return answer;
    const std::string error = text_at(answer, "/error");
    const Fault lasting = status == 400 ? Fault::kConfig : Fault::kOperatorAction;
    throw Error(
        status >= 502 ? Fault::kTransient : lasting,
        fmt::format("{}: {}", base_, error.empty() ? fmt::format("the answer has status {}", status) : error),
        text_at(answer, "/hint"));
  }

 private:
  std::string base_;
  std::string token_;
  std::string authority_;
  bool is_local_ = false;
};

void await_end(const Remote& remote, const std::string& run, const std::stop_token& stop) {
  constexpr std::chrono::minutes kPatience(1);
  for (Clock::time_point heard_at = Clock::now();; pause_for(Duration(500), stop)) {
    try {
      if (text_at(remote.ask(run), "/state") != "running") return;
      heard_at = Clock::now();
    } catch (const Error& error) {
      if (error.fault() != Fault::kTransient || Clock::now() - heard_at > kPatience)
        throw Error(error.fault(), error.what(), "the run may still be going on; see `tailrace job history`");
    }
  }
}

// SIGINT cancels the run. After any other signal it goes on there.
int follow_run(const Remote& remote, const std::string& job, const JobOptions& options, bool json) {
  JsonObject parameters;
  for (const auto& [name, value] : given_parameters(options.settings, options.values))
    parameters.add(name, value);
  const daemon::Signals signals(false);
  const std::string started = remote.ask(job + "/" + daemon::job_action_name(options.action),
                                         JsonObject{{"parameters", parameters}}.line());
  fmt::print(stderr, "{}\n", text_at(started, "/messages"));
  const std::string number = text_at(started, "/result/run");
  const std::string run = job + "/runs/" + number;
  try {
    await_end(remote, run, signals.token());
  } catch (const Interrupted&) {
    if (!signals.is_interrupt())
      throw Error(Fault::kOperatorAction, "stopped waiting", "the run goes on there");
    remote.ask(job + "/cancel", JsonObject{{"run", number}}.line());
  }
  const std::string ended = remote.ask(run);
  print_result(json ? ended : remote.ask(run + "?text=true"));
  return text_at(ended, "/state") == "succeeded" ? 0 : 1;
}

}  // namespace

int remote_status_command(const CommonOptions& common, const api::StatusRequest& request) {
  const Remote remote(common.remote);
  std::string route = "/api/status?";
  for (const auto& [name, value] : {std::pair{"source", request.source},
                                    {"sink", request.sink},
                                    {"table", join(request.tables)},
                                    {"max_lag", request.max_lag}}) {
    if (!value.empty()) route += fmt::format("{}={}&", name, in_url(value));
  }
  const std::string json = remote.ask(route + "text=false");
  print_result(common.json ? json : remote.ask(route + "text=true"));
  int count = 0;
  for (; !request.max_lag.empty(); ++count) {
    const std::string complaint = text_at(json, fmt::format("/complaints/{}", count));
    if (complaint.empty()) break;
    fmt::print(stderr, "unhealthy: {}\n", complaint);
  }
  return count == 0 ? 0 : 1;
}

int remote_job_command(const CommonOptions& common, const JobOptions& options) {
  if (!config::is_variable_name(options.job) || options.job.find('.') != std::string::npos ||
      !options.mode.empty())
    throw Error(Fault::kConfig, "--remote takes no file and no --mode",
                "give the name that the daemon's configuration has");
  const Remote remote(common.remote);
  const std::string job = "/api/jobs/" + options.job;
  if (options.action == daemon::JobAction::kCancel) remote.ask(job + "/cancel", "{}");
  if (options.action == daemon::JobAction::kHistory)
    print_result(remote.ask(fmt::format("{}/runs{}?text={}", job,
                                        options.run.empty() ? "" : "/" + in_url(options.run), !common.json)));
  return options.action == daemon::JobAction::kCancel || options.action == daemon::JobAction::kHistory
             ? 0
             : follow_run(remote, job, options, common.json);
}

}  // namespace tailrace::cli
